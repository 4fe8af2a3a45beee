"""A loaded library: what each of its entries takes, and how to call it on NumPy arrays."""

import ctypes
import functools
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._callbacks import Callbacks
from ._compile import Job
from ._errors import CompileError, ExecutionError, Refusal
from ._parameter import ACTIVE, Parameter, Role
from ._signature import Shape, Signature, Sizes, as_array, as_size, wrong_shape

if TYPE_CHECKING:
    from ._derived import Derived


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
        self.places = derivatives
        """The slot of each derivative, in order."""
        by_value = {place for parameter, place in derivatives.items() if not parameter.is_pointer}
        self.started = [place for place in range(len(self.slots)) if place not in by_value]
        """The slots that the forward half of a gradient takes."""
        self.outputs = [values[output] for output in signature.outputs]
        self.derivatives = [derivatives[parameter] for parameter in self.derived]
        self.answers = self.derivatives or self.outputs
        """The slots that a framework wants: it has the outputs already when it asks for derivatives."""


# Each may take the budget, so a graph with more calls than this runs the later ones again instead.
MOST_TAPES = 8


class Tape:
    """What the forward half of a gradient leaves for the reverse half, with the arrays that it ran on."""

    def __init__(self, handle: ctypes.c_void_p, buffers: list[NDArray[Any]], free: Any) -> None:
        self.handle, self.buffers = handle, buffers
        self.free = weakref.finalize(self, free, handle)
        # The function may have thread-local variables.
        self.thread = threading.get_ident()


class Kernel:
    def __init__(
        self,
        name: str,
        signature: Signature,
        library: Path,
        refusal: Sequence[str] | None,
        job: Job,
        callbacks: Callbacks | None = None,
    ) -> None:
        """`refusal` is the mode that has no entry, and why. `job` has made the library."""
        self.name, self.signature, self.library, self._refusal = name, signature, library, refusal
        self.job, self.callbacks = job, callbacks
        self._derived: dict[Mode, Derived] = {}
        self.entries = {mode: Entry(signature, mode) for mode in Mode}
        # A training loop calls with the same few shapes.
        self._measure = functools.lru_cache(maxsize=32)(self._measure_anew)
        self._open()

    def _open(self) -> None:
        loaded = self.load(self.library)
        self._code = {mode: code for mode in Mode if (code := getattr(loaded, f"adjoin_call_{mode}", None))}
        self._halves = [code for half in ("start", "finish") if (code := getattr(loaded, f"adjoin_call_{half}", None))]
        for code in (*self._code.values(), *self._halves):
            code.restype = ctypes.c_bool
        self._free_tape = getattr(loaded, "__adjoin_free_tape", None)
        self._tapes: weakref.WeakSet[Tape] = weakref.WeakSet()

    def load(self, library: Path) -> ctypes.CDLL:
        try:
            # Unlike PyDLL, this releases the GIL for each call.
            loaded = ctypes.CDLL(str(library))
        except OSError as error:
            cause = str(error).removeprefix(f"{library}: ")
            raise CompileError(
                f"cannot load `{self.name}`: {cause}; name the libraries that it needs in link_flags"
            ) from error
        if self.callbacks:
            self.callbacks.connect(loaded)
        return loaded

    def derived(self, mode: Mode) -> "Derived":
        """Compiles it when it is first wanted."""
        from ._derived import derive

        if mode not in self._derived:
            self._derived.setdefault(mode, derive(self, self.job, mode))
        return self._derived[mode]

    def has(self, mode: Mode) -> bool:
        return not self._refusal or self._refusal[0] != mode

    def require(self, mode: Mode) -> None:
        if self._refusal and not self.has(mode):
            raise Refusal(self._refusal[1])

    def run(self, mode: Mode, values: Sequence[Any], seeds: Sequence[Any] = ()) -> list[NDArray[Any]]:
        """Converts and checks the operands, calls the entry, and gives what each slot holds afterwards."""
        self.require(mode)
        buffers, _ = self.fill(mode, values, seeds, copies=False)
        self.call(self._code[mode], [buffer.ctypes.data for buffer in buffers])
        return buffers

    def can_keep_tape(self) -> bool:
        return bool(self._halves) and len(self._tapes) < MOST_TAPES

    def start(self, values: Sequence[Any]) -> tuple[list[NDArray[Any]], Tape]:
        """Gives the outputs, and a tape for `finish`."""
        entry, handle = self.entries[Mode.REVERSE], ctypes.c_void_p()
        buffers, _ = self.fill(Mode.REVERSE, values, [None] * len(entry.seeded), copies=True)
        addresses = [buffers[place].ctypes.data for place in entry.started]
        addresses.insert(len(addresses) - bool(self.signature.result), ctypes.addressof(handle))
        self.call(self._halves[0], addresses)
        assert self._free_tape is not None
        tape = Tape(handle, buffers, self._free_tape)
        self._tapes.add(tape)
        # The reverse sweep reads them, and the user may write to them.
        return [buffers[place].copy(self.signature.order) for place in entry.outputs], tape

    def finish(self, tape: Tape, seeds: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        """Gives the gradient by each input, and uses the tape up."""
        entry, keeps_tape = self.entries[Mode.REVERSE], ctypes.c_int(0)
        for parameter, seed in zip(entry.seeded, seeds, strict=True):
            tape.buffers[entry.places[parameter]][...] = seed
        tape.free.detach()
        derivatives = [tape.buffers[place].ctypes.data for place in entry.places.values()]
        self.call(self._halves[1], [tape.handle.value, *derivatives, ctypes.addressof(keeps_tape)])
        return [tape.buffers[place] for place in entry.derivatives]

    def call(self, code: Any, addresses: Sequence[int | None]) -> None:
        has_returned = code((ctypes.c_void_p * len(addresses))(*addresses))
        if self.callbacks:
            self.callbacks.raise_failure()
        if not has_returned:
            raise ExecutionError(f"`{self.name}` threw an exception or panicked")

    def fill(
        self, mode: Mode, values: Sequence[Any], seeds: Sequence[Any], copies: bool
    ) -> tuple[list[NDArray[Any]], Sizes]:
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
                buffers.append(operand.copy(order) if slot.is_written or copies else operand)
        return buffers, sizes

    def _measure_anew(self, outline: tuple[Any, ...]) -> tuple[Sizes, dict[Parameter, Shape]]:
        sizes = self.signature.measure(outline)
        return sizes, {array: array.shape_at(sizes) for array in (*self.signature.parameters, *self.signature.outputs)}
