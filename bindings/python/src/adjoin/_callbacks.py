"""Lets compiled code call Python. Each library that does has a variable with the address of one dispatcher."""

import collections
import ctypes
import itertools
import math
import re
import threading
import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _parameter
from ._errors import ArgumentError, SignatureError
from ._parameter import Declaration, Role
from ._signature import Order, packed

Handler = Callable[[Any], None]
"""Takes a C array of addresses."""

_DISPATCHER = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(ctypes.c_void_p))
_COPIES: dict[str, "itertools.count[int]"] = collections.defaultdict(itertools.count)
# A library is never unloaded, and a compiled graph may call it after its function has gone.
_CONNECTED: list[Any] = []

_PRELUDE = """
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
struct adjoin_callbacks { void (*call)(int, void **); int has_failed; long copy; };
"""


class _Variable(ctypes.Structure):
    _fields_ = (("call", _DISPATCHER), ("has_failed", ctypes.c_int))


class Callbacks:
    """The handlers of one function, by number."""

    def __init__(self, handlers: Sequence[Handler]) -> None:
        self.handlers, self._variables = handlers, list[_Variable]()
        self._failure: BaseException | None = None
        self._lock = threading.Lock()

    def connect(self, library: ctypes.CDLL) -> None:
        # The optimiser keeps it.
        variable, dispatcher = _Variable.in_dll(library, "adjoin_callbacks"), _DISPATCHER(self._dispatch)
        variable.call = dispatcher
        self._variables.append(variable)
        _CONNECTED.append(dispatcher)

    def _dispatch(self, number: int, addresses: Any) -> None:
        try:
            self.handlers[number](addresses)
        except BaseException as failure:  # noqa: BLE001, since it cannot pass through the compiled code
            self._failure = self._failure or failure
            for variable in self._variables:
                variable.has_failed = 1

    def raise_failure(self) -> None:
        with self._lock:
            failure, self._failure = self._failure, None
            has_failed = any(variable.has_failed for variable in self._variables)
            for variable in self._variables:
                variable.has_failed = 0
        if failure and has_failed:
            raise failure


def own_source(text: str) -> str:
    """Compiles differently for each function of a process, so that each gets a library and a variable of its own."""
    copy = zlib.crc32(text.encode()) + (next(_COPIES[text]) << 32)
    return f"{_PRELUDE}__attribute__((weak)) struct adjoin_callbacks adjoin_callbacks = {{0, 0, {copy}}};\n{text}"


def c_type(dtype: Any) -> str:
    name = np.dtype(dtype).name
    return {"float16": "_Float16", "float32": "float", "float64": "double", "bool": "_Bool"}.get(name, f"{name}_t")


def view(address: int | None, dtype: Any, shape: Sequence[int], order: Order) -> NDArray[Any]:
    count = math.prod(shape)
    memory = (ctypes.c_char * (count * np.dtype(dtype).itemsize)).from_address(address or 0)
    return np.frombuffer(memory, dtype, count).reshape(shape, order=order) if count else np.zeros(shape, dtype)


def assign(targets: Sequence[NDArray[Any]], given: Any, what: str) -> None:
    values = given if isinstance(given, tuple) and len(targets) != 1 else [given]
    shapes, found = [target.shape for target in targets], [np.shape(value) for value in values]
    if shapes != found:
        raise ArgumentError(f"{what} must give the shapes {shapes}, but gave {found}")
    for target, value in zip(targets, values):
        target[...] = value


class Callback:
    """A Python function that compiled code declares and calls, with its derivatives.

    Args:
        signature: As for `load`, with the roles size, in and out. A size is an int32 and the rest are float64, unless
            they say otherwise. An input with no shape is passed by value, and the function returns nothing.
        call: Takes the inputs, and gives the outputs.
        vjp: Takes a tuple of the inputs and one of cotangents, and gives the gradient by each input.
        jvp: Takes a tuple of the inputs and one of tangents, and gives each output's. By default it calls `vjp` for
            each entry of the outputs.
    """

    __module__ = "adjoin"

    def __init__(
        self, signature: str, call: Callable[..., Any], vjp: Callable[..., Any], jvp: Callable[..., Any] | None = None
    ) -> None:
        self._declarations = _parameter.parse(signature)
        self._call, self._vjp, self._jvp = call, vjp, jvp
        self._sizes, self._inputs, self._outputs = (
            [declared for declared in self._declarations if declared.role == role]
            for role in (Role.SIZE, Role.IN, Role.OUT)
        )
        names = {size.name for size in self._sizes}
        for declared in self._declarations:
            is_real = declared.dtype in (None, "float32", "float64")
            if declared.formula or not (
                declared.role == Role.SIZE or (declared.role in (Role.IN, Role.OUT) and is_real)
            ):
                raise SignatureError(
                    f"`{declared.name}` must be a size, or real floats that go in or out, in a callback"
                )
            if unknown := sorted(_parameter.sizes_in(declared) - names):
                raise SignatureError(f"`{declared.name}` uses `{unknown[0]}`, which is not a size of the callback")

    def source(self, name: str, number: int) -> str:
        """Defines the function. It gathers its inputs into one array, for the rule that Rust's `Rule` has too."""
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise ArgumentError(f"a callback is named by its symbol, and {name!r} is none")

        def parameter(declared: Declaration) -> str:
            dtype = declared.dtype or ("int32" if declared.role == Role.SIZE else "float64")
            return f"{c_type(dtype)} {'*' if declared.shape or declared.role == Role.OUT else ''}p_{declared.name}"

        def count(declared: Declaration) -> str:
            lengths = [
                re.sub(r"[A-Za-z_]\w*", r"(size_t)p_\g<0>", str(axis)).replace("//", "/") for axis in declared.shape
            ]
            return " * ".join(["1", *(f"({length})" for length in lengths)])

        lengths = [" + ".join(["0", *map(count, side)]) for side in (self._inputs, self._outputs)]
        gather = [
            f"for (size_t i = 0; i < {count(given)}; i++) x[at++] = p_{given.name}{'[i]' if given.shape else ''};"
            for given in self._inputs
        ]
        scatter = [f"for (size_t i = 0; i < {count(made)}; i++) p_{made.name}[i] = y[at++];" for made in self._outputs]
        sweep = "const void *sizes, const void *x, void *dx, size_t n, const void *y, void *dy, size_t m"
        passed = "(void *[]){(void *)sizes, (void *)x, (void *)y, dx, dy}"
        return f"""
static void call{number}(const void *sizes, const void *x, size_t n, void *y, size_t m) {{
  void *dx = 0, *dy = 0;
  adjoin_callbacks.call({number}, {passed});
}}
static void tangent{number}({sweep}) {{ adjoin_callbacks.call({number + 1}, {passed}); }}
static void adjoint{number}({sweep}) {{ adjoin_callbacks.call({number + 2}, {passed}); }}
static void *const rule{number}[] = {{call{number}, tangent{number}, adjoint{number}}};
void __adjoin_apply_rule_f64(const void *, const void *, size_t, const void *, size_t, void *, size_t);
void {name}({", ".join(map(parameter, self._declarations))}) {{
  int64_t sizes[] = {{{"".join(f"p_{size.name}, " for size in self._sizes)}0}};
  size_t n = {lengths[0]}, m = {lengths[1]}, at = 0;
  double *x = malloc(n * sizeof *x + 1), *y = calloc(m + 1, sizeof *y);
  {" ".join(gather)}
  __adjoin_apply_rule_f64(rule{number}, sizes, sizeof sizes, x, n * sizeof *x, y, m * sizeof *y);
  at = 0;
  {" ".join(scatter)}
  free(x), free(y);
}}
"""

    def handlers(self, name: str, order: Order) -> list[Handler]:
        def arrays(addresses: Any, place: int) -> list[NDArray[Any]]:
            numbers = view(addresses[0], np.int64, [len(self._sizes)], order)
            sizes, start, parts = (
                dict(zip((size.name for size in self._sizes), map(int, numbers))),
                addresses[place],
                [],
            )
            for declared in self._inputs if place % 2 else self._outputs:
                parts.append(view(start, np.float64, [axis.at(sizes) for axis in declared.shape], order))
                start += parts[-1].nbytes
            return parts

        def copies(addresses: Any, place: int) -> tuple[NDArray[Any], ...]:
            return tuple(array.copy() for array in arrays(addresses, place))

        def gradient(inputs: Sequence[NDArray[Any]], seeds: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
            found = [np.zeros_like(given) for given in inputs]
            assign(found, self._vjp(tuple(inputs), tuple(seeds)), f"the vjp of `{name}`")
            return found

        def call(addresses: Any) -> None:
            assign(arrays(addresses, 2), self._call(*copies(addresses, 1)), f"`{name}`")

        def tangent(addresses: Any) -> None:
            inputs, along, outputs = copies(addresses, 1), copies(addresses, 3), arrays(addresses, 4)
            if self._jvp:
                return assign(outputs, self._jvp(inputs, along), f"the jvp of `{name}`")
            for place, output in enumerate(outputs):
                for index in np.ndindex(output.shape):
                    seeds = [np.zeros_like(other) for other in outputs]
                    seeds[place][index] = 1
                    output[index] = sum(map(np.vdot, gradient(inputs, seeds), along))

        def adjoint(addresses: Any) -> None:
            for total, part in zip(arrays(addresses, 3), gradient(copies(addresses, 1), copies(addresses, 4))):
                total += part

        return [call, tangent, adjoint]

    @classmethod
    def of_torch(cls, signature: str, function: Callable[..., Any]) -> "Callback":
        """A function of tensors, which PyTorch differentiates."""
        import torch

        def apply(*inputs: Any) -> tuple[Any, ...]:
            outputs = function(*inputs)
            return outputs if isinstance(outputs, tuple) else (outputs,)

        def arrays(tensors: Sequence[Any]) -> Any:
            return packed([tensor.numpy(force=True) for tensor in tensors])

        def product(way: Any) -> Callable[..., Any]:
            def take(*pair: Any) -> Any:
                # Inside an operator, PyTorch records nothing on that thread, and would give zeros.
                with ThreadPoolExecutor(1) as fresh:
                    return arrays(
                        fresh.submit(way, apply, *(tuple(map(torch.from_numpy, side)) for side in pair)).result()[1]
                    )

            return take

        vjp, jvp = (product(way) for way in (torch.autograd.functional.vjp, torch.autograd.functional.jvp))
        return cls(signature, lambda *inputs: arrays(apply(*map(torch.from_numpy, inputs))), vjp, jvp)


def define(callbacks: Mapping[str, Callback], order: Order) -> tuple[str, list[Handler]]:
    """C source for all of them, and their handlers."""
    source, handlers = "", list[Handler]()
    for name, callback in callbacks.items():
        source += callback.source(name, len(handlers))
        handlers += callback.handlers(name, order)
    return source, handlers
