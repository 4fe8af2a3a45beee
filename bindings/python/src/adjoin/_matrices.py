"""Jacobians and Hessians on NumPy arrays, dense and sparse."""

import ctypes
import math
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._callbacks import view
from ._errors import ArgumentError
from ._kernel import Kernel, Mode
from ._parameter import Parameter

Blocks = list[list[NDArray[Any]]]


def require_scalar(kernel: Kernel, what: str) -> Parameter:
    first, *others = kernel.signature.float_outputs
    if others or first.shape:
        raise ArgumentError(f"`{kernel.name}` gives more than one scalar, so it has no {what}")
    return first


def _answers(kernel: Kernel, mode: Mode, values: Sequence[Any], seeds: Sequence[Any]) -> list[NDArray[Any]]:
    buffers = kernel.run(mode, values, seeds)
    return [buffers[place] for place in kernel.entries[mode].answers]


def _shapes(kernel: Kernel, values: Sequence[Any], parameters: Sequence[Parameter]) -> list[tuple[int, ...]]:
    _, sizes = kernel.fill(Mode.PRIMAL, values, (), copies=False)
    return [parameter.shape_at(sizes) for parameter in parameters]


def _by_axes(seeded: Sequence[tuple[int, ...]], derived: Sequence[tuple[int, ...]], product: Any) -> Blocks:
    """For each pair of a seeded and a derived array, a block with the axes of both."""
    blocks = [[np.zeros(first + second) for second in derived] for first in seeded]
    for place, shape in enumerate(seeded):
        for index in np.ndindex(shape):
            seeds: list[Any] = [None] * len(seeded)
            seeds[place] = np.zeros(shape)
            seeds[place][index] = 1
            for block, line in zip(blocks[place], product(seeds)):
                block[index] = line
    return blocks


def jacobian(kernel: Kernel, values: Sequence[Any]) -> Blocks:
    inputs, outputs = (
        _shapes(kernel, values, side) for side in (kernel.signature.inputs, kernel.signature.float_outputs)
    )
    is_wide = sum(map(math.prod, outputs)) < sum(map(math.prod, inputs))
    if (is_wide and kernel.has(Mode.REVERSE)) or not kernel.has(Mode.FORWARD):
        return _by_axes(outputs, inputs, lambda seeds: _answers(kernel, Mode.REVERSE, values, seeds))
    columns = _by_axes(inputs, outputs, lambda seeds: _answers(kernel, Mode.FORWARD, values, seeds))
    return [
        [np.moveaxis(column[row], range(len(shape)), range(-len(shape), 0)) for column, shape in zip(columns, inputs)]
        for row in range(len(outputs))
    ]


def hvp(kernel: Kernel, values: Sequence[Any], direction: Sequence[Any]) -> list[NDArray[Any]]:
    """The gradient of the slope. In that order the tape keeps to its budget."""
    require_scalar(kernel, "Hessian")
    slope, signature = kernel.derived(Mode.FORWARD), kernel.signature
    shapes = _shapes(kernel, values, signature.inputs)
    direction = [np.zeros(shape) if along is None else along for along, shape in zip(direction, shapes)]
    inner = slope.kernel.signature
    seeds = [1 if output is inner.outputs[slope.answers[0]] else None for output in inner.float_outputs]
    gradient = _answers(slope.kernel, Mode.REVERSE, slope.arguments([*values, *direction]), seeds)
    by_name = {given.name: part for given, part in zip(inner.inputs, gradient)}
    return [by_name[given.name] for given in signature.inputs]


def hessian(kernel: Kernel, values: Sequence[Any]) -> Blocks:
    shapes = _shapes(kernel, values, kernel.signature.inputs)
    return _by_axes(shapes, shapes, lambda direction: hvp(kernel, values, direction))


class _Compressed(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in ("row_start", "column", "colours", "value", "state"))


class Sparse:
    """One sparse matrix of a function, which keeps its pattern from call to call."""

    def __init__(self, kernel: Kernel, is_hessian: bool) -> None:
        self._kernel, self._is_hessian, signature = kernel, is_hessian, kernel.signature
        if is_hessian:
            require_scalar(kernel, "Hessian")
        options = [f"--sparse={'hessian' if is_hessian else 'jacobian'}"]
        for option, side in ("--inputs", signature.inputs), ("--outputs", signature.float_outputs):
            options += [f"{option}={place}" for place, given in enumerate(signature.parameters) if given in side]
        self._code = kernel.load(kernel.job.with_options(*options).fetch().library).adjoin_call_sparse
        self._code.restype = ctypes.c_bool
        self._matrix, self._lock = _Compressed(), threading.Lock()
        weakref.finalize(self, _free, self._code, self._matrix)

    def at(self, values: Sequence[Any]) -> Any:
        import scipy.sparse

        signature = self._kernel.signature
        buffers, sizes = self._kernel.fill(Mode.PRIMAL, values, (), copies=False)
        table, parts, one = np.zeros((len(signature.parameters), 4), np.uintp), list[NDArray[Any]](), np.ones(1)
        for row, given, buffer in zip(table, signature.parameters, buffers):
            row[:] = buffer.ctypes.data, buffer.size, sum(part.size for part in parts), one.ctypes.data
            parts += [buffer.ravel(signature.order)] if given in signature.inputs else []
        x = np.concatenate(parts, dtype=np.float64)
        rows = x.size if self._is_hessian else sum(math.prod(made.shape_at(sizes)) for made in signature.float_outputs)
        counts = [ctypes.c_size_t(count) for count in (x.size, rows)]
        addresses = [table.ctypes.data, ctypes.addressof(counts[0]), x.ctypes.data, ctypes.addressof(counts[1])]
        with self._lock:
            self._kernel.call(self._code, [*addresses, ctypes.addressof(self._matrix)])
            start = view(self._matrix.row_start, np.intp, [rows + 1], "C")
            column = view(self._matrix.column, np.intp, [start[-1]], "C")
            value = view(self._matrix.value, np.float64, [start[-1]], "C")
            return scipy.sparse.csr_array((value, column, start), shape=(rows, x.size), copy=True)


def _free(code: Any, matrix: _Compressed) -> None:
    zero = ctypes.c_size_t(0)
    code((ctypes.c_void_p * 5)(None, ctypes.addressof(zero), None, ctypes.addressof(zero), ctypes.addressof(matrix)))
