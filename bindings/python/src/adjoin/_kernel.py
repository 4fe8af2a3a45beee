"""A loaded library: what each of its entries takes, and how to call it on NumPy arrays."""

import ctypes
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import CompileError, ExecutionError, Refusal
from ._parameter import ACTIVE, Parameter, Role
from ._signature import Shape, Signature, Sizes, as_array, as_size, wrong_shape


class Mode(StrEnum):
    PRIMAL = "primal"
    REVERSE = "reverse"
    FORWARD = "forward"


@dataclass(frozen=True)
class Slot:
    """One address that an entry takes."""

    parameter: Parameter
    operand: int | None
    """The operand that it holds at first. With none, it holds its size, or zeros."""
    is_written: bool


class Entry:
    """Its operands are the arguments and then the seeds, which are cotangents or tangents by the mode."""

    def __init__(self, signature: Signature, mode: Mode) -> None:
        ends: dict[Mode, tuple[Sequence[Parameter], Sequence[Parameter]]] = {
            Mode.PRIMAL: ([], []),
            Mode.REVERSE: (signature.float_outputs, signature.inputs),
            Mode.FORWARD: (signature.inputs, signature.float_outputs),
        }
        self.seeded, self.derived = ends[mode]
        self.slots: list[Slot] = []
        values, derivatives = {}, {}

        def add_value(parameter: Parameter) -> None:
            is_given = parameter.role != Role.SIZE and parameter in signature.arguments
            operand = signature.arguments.index(parameter) if is_given else None
            values[parameter] = len(self.slots)
            self.slots.append(Slot(parameter, operand, parameter.is_written or parameter in signature.outputs))

        def add_derivative(parameter: Parameter) -> None:
            operand = len(signature.arguments) + self.seeded.index(parameter) if parameter in self.seeded else None
            derivatives[parameter] = len(self.slots)
            is_written = mode == Mode.REVERSE or parameter.is_written or parameter in self.derived
            self.slots.append(Slot(parameter, operand, is_written))

        for parameter in signature.parameters:
            add_value(parameter)
            if mode != Mode.PRIMAL and parameter.role in ACTIVE:
                add_derivative(parameter)
        if signature.result:
            if mode != Mode.PRIMAL and signature.result.is_float:
                add_derivative(signature.result)
            add_value(signature.result)
        self.outputs = [values[output] for output in signature.outputs]
        self.derivatives = [derivatives[parameter] for parameter in self.derived]
        self.answers = self.derivatives or self.outputs
        """The slots that a framework wants: it has the outputs already when it asks for derivatives."""


class Kernel:
    def __init__(self, name: str, signature: Signature, library: Path, refusal: str | None) -> None:
        self.name, self.signature, self.library, self._refusal = name, signature, library, refusal
        self.entries = {mode: Entry(signature, mode) for mode in Mode}
        # A training loop calls with the same few shapes.
        self._measure = functools.lru_cache(maxsize=32)(self._measure_anew)
        try:
            # Unlike PyDLL, this releases the GIL for each call.
            loaded = ctypes.CDLL(str(library))
        except OSError as error:
            cause = str(error).removeprefix(f"{library}: ")
            raise CompileError(
                f"cannot load `{name}`: {cause}; name the libraries that it needs in link_flags"
            ) from error
        self._code = {mode: code for mode in Mode if (code := getattr(loaded, f"adjoin_call_{mode}", None))}
        for code in self._code.values():
            code.restype = ctypes.c_bool

    def require(self, mode: Mode) -> None:
        if mode not in self._code:
            raise Refusal(self._refusal)

    def run(self, mode: Mode, values: Sequence[Any], seeds: Sequence[Any] = ()) -> list[NDArray[Any]]:
        """Converts and checks the operands, calls the entry, and gives what each slot holds afterwards."""
        self.require(mode)
        entry, order = self.entries[mode], self.signature.order
        operands: list[Any] = [
            as_size(argument, value)
            if argument.role == Role.SIZE
            else as_array(f"`{argument.name}`", argument, value, order)
            for argument, value in zip(self.signature.arguments, values, strict=True)
        ]
        sizes, shapes = self._measure(self.signature.outline(operands))
        for parameter, seed in zip(entry.seeded, seeds, strict=True):
            if seed is not None:
                what = f"the {'cotangent' if mode == Mode.REVERSE else 'tangent'} of {parameter.label}"
                seed = as_array(what, parameter, seed, order)
                if seed.shape != shapes[parameter]:
                    raise wrong_shape(what, parameter, seed.shape, sizes)
            operands.append(seed)

        buffers = []
        for slot in entry.slots:
            if slot.parameter.role == Role.SIZE:
                # On a little-endian machine this serves for every width.
                buffers.append(np.array(sizes[slot.parameter.name], np.int64))
            elif slot.operand is None or (operand := operands[slot.operand]) is None:
                buffers.append(np.zeros(shapes[slot.parameter], slot.parameter.dtype, order))
            else:
                buffers.append(operand.copy(order) if slot.is_written else operand)
        addresses = (ctypes.c_void_p * len(buffers))(*[buffer.ctypes.data for buffer in buffers])
        if not self._code[mode](addresses):
            raise ExecutionError(f"`{self.name}` threw an exception or panicked")
        return buffers

    def _measure_anew(self, outline: tuple[Any, ...]) -> tuple[Sizes, dict[Parameter, Shape]]:
        sizes = self.signature.measure(outline)
        return sizes, {array: array.shape_at(sizes) for array in (*self.signature.parameters, *self.signature.outputs)}
