"""Calls a function and its two derivatives through JAX's foreign function interface."""

import ctypes
import functools
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from . import _cache, _tools
from ._device import DeviceKernel
from ._errors import ArgumentError
from ._kernel import Kernel, Mode, Slot
from ._parameter import Parameter, Role
from ._signature import Sizes, as_array, as_size, check_kind, packed

_HANDLERS = Path(__file__).with_name("xla_handlers.c")
_REGISTERED: set[str] = set()
_REGISTERING = threading.Lock()


def wrap(kernel: Kernel) -> Callable[..., Any]:
    if not isinstance(kernel, DeviceKernel):
        _register(kernel.library)
    signature = kernel.signature

    def call(*args: Any, **kwargs: Any) -> Any:
        for parameter in (*signature.parameters, *signature.outputs):
            if parameter.role != Role.SIZE and jax.dtypes.canonicalize_dtype(parameter.dtype) != parameter.dtype:
                fix = 'jax.config.update("jax_enable_x64", True)'
                raise ArgumentError(f"{parameter.label} is {parameter.dtype}, which needs {fix}")
        values = list(map(_convert, signature.arguments, signature.bind(args, kwargs)))
        sizes = tuple(signature.measure(signature.outline(values)).items())
        arrays = _varying_alike([value for value in values if not isinstance(value, int)])
        return packed(_compiled(_Call(kernel, sizes), *arrays))

    call.__name__ = call.__qualname__ = kernel.name
    return call


def _convert(parameter: Parameter, value: Any) -> Any:
    what = f"`{parameter.name}`"
    if parameter.role == Role.SIZE:
        if isinstance(value, jax.core.Tracer):
            raise ArgumentError(f"the size {what} must not be traced: list it in jit's static_argnames")
        return as_size(parameter, value)
    needs_no_range_check = isinstance(value, jax.Array) and (parameter.is_float or value.dtype == parameter.dtype)
    if needs_no_range_check or isinstance(value, jax.core.Tracer):
        check_kind(what, parameter, "f" if jnp.issubdtype(value.dtype, jnp.floating) else value.dtype.kind, value.dtype)
        return jnp.asarray(value, parameter.dtype)
    return as_array(what, parameter, value, "C")


def _register(library: Path) -> None:
    headers = Path(jax.ffi.include_dir())

    def build(output: Path) -> _cache.Build:
        flags = ["-shared", "-fPIC", "-O1", f"-I{headers}", "-Wl,--no-as-needed"]
        _tools.run([_tools.c_compiler(), *flags, _HANDLERS, library, "-o", output], output.parent)
        return _cache.Build(None, [])

    with _REGISTERING:
        if library.stem not in _REGISTERED:
            recipe = [str(library), *map(_cache.file_digest, (_HANDLERS, headers / "xla/ffi/api/c_api.h"))]
            handlers = ctypes.CDLL(str(_cache.fetch(recipe, library.parent, build).library))
            for mode in Mode:
                capsule = jax.ffi.pycapsule(getattr(handlers, f"adjoin_handle_{mode}"))
                jax.ffi.register_ffi_target(_target(library, mode), capsule, platform="cpu")
            _REGISTERED.add(library.stem)


def _target(library: Path, mode: Mode) -> str:
    return f"adjoin_{library.stem}_{mode}"


@dataclass(frozen=True)
class _Call:
    """The static part of a call. Its arrays are the arguments without the sizes, and then the seeds."""

    kernel: Kernel
    sizes: tuple[tuple[str, int], ...]

    @property
    def given(self) -> list[Parameter]:
        return [argument for argument in self.kernel.signature.arguments if argument.role != Role.SIZE]

    def type_of(self, parameter: Parameter) -> Any:
        return jax.core.ShapedArray(parameter.shape_at(dict(self.sizes)), parameter.dtype)

    def run(self, mode: Mode, *arrays: jax.Array) -> list[jax.Array]:
        self.kernel.require(mode)
        signature, entry, sizes = self.kernel.signature, self.kernel.entries[mode], dict(self.sizes)
        operands = [place for place, argument in enumerate(signature.arguments) if argument.role != Role.SIZE]
        operands += [len(signature.arguments) + place for place in range(len(entry.seeded))]
        if isinstance(self.kernel, DeviceKernel):
            return _launch(self.kernel, mode, sizes, dict(zip(operands, arrays)))
        # XLA's arrays are in C's order, so Fortran's are their transposes.
        step = 1 if signature.order == "C" else -1
        table: list[int] = []
        results: dict[int, jax.ShapeDtypeStruct] = {}
        for place, slot in enumerate(entry.slots):
            shape, dtype = slot.parameter.shape_at(sizes)[::step], slot.parameter.dtype
            operand = -1 if slot.operand is None else operands.index(slot.operand)
            if slot.parameter.role == Role.SIZE:
                table += [-1, -1, sizes[slot.parameter.name]]
            elif slot.is_written or slot.operand is None:
                table += [operand, len(results), math.prod(shape) * dtype.itemsize]
                results[place] = jax.ShapeDtypeStruct(shape, dtype)
            else:
                table += [operand, -1, 0]
        call = jax.ffi.ffi_call(_target(self.kernel.library, mode), list(results.values()), vmap_method="sequential")
        laid_out = [array if step == 1 else array.T for array in arrays]
        written = dict(zip(results, call(*laid_out, slots=np.array(table, np.int64))))
        answers = [written[place] if step == 1 else written[place].T for place in entry.answers]
        return _varying_alike([*answers, *arrays])[: len(answers)]


def _launch(kernel: DeviceKernel, mode: Mode, sizes: Sizes, operands: dict[int, jax.Array]) -> list[jax.Array]:
    """Each slot is an operand of a callback, and each that is written is a result in the same memory."""
    entry = kernel.entries[mode]
    written = [place for place, slot in enumerate(entry.slots) if slot.is_written or place in entry.answers]

    def initial(slot: Slot) -> Any:
        if slot.parameter.role == Role.SIZE:
            # JAX may have no integers of 64 bits.
            return np.array([sizes[slot.parameter.name]], np.int64).view(np.int32)
        shape, dtype = slot.parameter.shape_at(sizes), slot.parameter.dtype
        return jnp.zeros(shape, dtype) if slot.operand is None else operands[slot.operand]

    def on_cpu(_: Any, results: Sequence[Any], *buffers: Any) -> None:
        after = kernel.run_on_cpu(mode, sizes, list(map(np.asarray, buffers)))
        for result, place in zip(results, written):
            np.asarray(result)[...] = after[place]

    def on_gpu(context: Any, _: Sequence[Any], *buffers: Any) -> None:
        addresses = [buffer.__cuda_array_interface__["data"][0] for buffer in buffers]
        lengths = [math.prod(buffer.shape) * buffer.dtype.itemsize for buffer in buffers]
        kernel.run_on_gpu(mode, sizes, list(zip(addresses, lengths)), context.stream)

    buffers = list(map(initial, entry.slots))
    types = [jax.ShapeDtypeStruct(buffers[place].shape, buffers[place].dtype) for place in written]
    aliases = {place: result for result, place in enumerate(written)}
    cpu, cuda = (
        buffer_callback(run, types, vmap_method="sequential", input_output_aliases=aliases) for run in (on_cpu, on_gpu)
    )
    results = dict(zip(written, jax.lax.platform_dependent(*buffers, cpu=cpu, cuda=cuda)))
    return [results[place] for place in entry.answers]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _primal(call: _Call, *arrays: jax.Array) -> list[jax.Array]:
    return call.run(Mode.PRIMAL, *arrays)


_compiled = jax.jit(_primal, static_argnums=0)


@_primal.defjvp
def _jvp(call: _Call, arrays: Sequence[jax.Array], tangents: Sequence[jax.Array]) -> tuple[list[jax.Array], list[Any]]:
    signature, outputs = call.kernel.signature, _primal(call, *arrays)
    seeds = [tangents[call.given.index(parameter)] for parameter in signature.inputs]
    derivatives = iter(_linear.bind(*arrays, *seeds, call=call, mode=Mode.FORWARD))
    no_derivative = functools.partial(np.zeros, dtype=jax.dtypes.float0)
    return outputs, [
        next(derivatives) if parameter.is_float else no_derivative(output.shape)
        for parameter, output in zip(signature.outputs, outputs)
    ]


# A derivative is linear in its seeds, and each mode is the transpose of the other. Unlike custom_vjp, this serves both.
_linear = Primitive("adjoin_derivative")
_linear.multiple_results = True


def _evaluate(*arrays: jax.Array, call: _Call, mode: Mode) -> list[jax.Array]:
    return call.run(mode, *arrays)


def _types(first: Any, *_: Any, call: _Call, mode: Mode) -> list[Any]:
    types = map(call.type_of, call.kernel.entries[mode].derived)
    # Under shard_map, each varies over the mesh as the operands do.
    return [first.update(shape=ty.shape, dtype=ty.dtype, weak_type=False, sharding=_whole(first, ty)) for ty in types]


def _whole(like: Any, ty: Any) -> Any:
    return jax.sharding.NamedSharding(like.sharding.mesh, jax.sharding.PartitionSpec(*[None] * len(ty.shape)))


def _varying_alike(values: Sequence[Any]) -> list[Any]:
    """Under shard_map, makes arrays vary over the same axes of the mesh. A gradient is then summed where it must be."""
    axes = [_varying_axes(value) for value in values]
    lacking = [tuple(frozenset().union(*axes) - own) for own in axes]
    return [jax.lax.pcast(value, more, to="varying") if more else value for value, more in zip(values, lacking)]


def _varying_axes(value: Any) -> frozenset[Any]:
    ty = jax.typeof(value)
    # Versions of JAX differ in its name.
    return frozenset(ty.manual_axis_type.varying if hasattr(ty, "manual_axis_type") else ty.vma)


def _transpose(cotangents: Sequence[Any], *operands: Any, call: _Call, mode: Mode) -> list[jax.Array | None]:
    arrays, seeds = operands[: len(call.given)], operands[len(call.given) :]
    other = Mode.REVERSE if mode == Mode.FORWARD else Mode.FORWARD
    answers = _linear.bind(*arrays, *map(ad.instantiate_zeros, cotangents), call=call, mode=other)
    return [None] * len(arrays) + [
        answer if ad.is_undefined_primal(seed) else None for seed, answer in zip(seeds, answers)
    ]


def _map(operands: Sequence[jax.Array], axes: Sequence[int | None], **static: Any) -> tuple[Any, list[int]]:
    mapped = {place: jnp.moveaxis(operands[place], axis, 0) for place, axis in enumerate(axes) if axis is not None}
    answers = jax.lax.map(lambda row: _linear.bind(*[row.get(*pair) for pair in enumerate(operands)], **static), mapped)
    return answers, [0] * len(answers)


def _second(operands: Sequence[Any], tangents: Sequence[Any], call: _Call, mode: Mode) -> tuple[Any, Any]:
    """A derivative is a function like any other, which is compiled when it is first differentiated."""
    derived, signature, sizes = call.kernel.derived(mode), call.kernel.signature, dict(call.sizes)
    function = wrap(derived.kernel)

    def apply(*arrays: Any) -> list[Any]:
        given = iter(arrays)
        values = [sizes[size.name] if size.role == Role.SIZE else next(given) for size in signature.arguments]
        outputs = function(*derived.arguments([*values, *given]))
        return [(outputs if isinstance(outputs, tuple) else [outputs])[place] for place in derived.answers]

    answers, slopes = jax.jvp(apply, tuple(operands), tuple(map(ad.instantiate_zeros, tangents)))
    return answers, slopes


def split(value: Any, axis: int) -> Any:
    return jnp.stack([jnp.real(jnp.asarray(value)), jnp.imag(jnp.asarray(value))], axis)


def join(value: Any, axis: int) -> Any:
    return jax.lax.complex(*jnp.moveaxis(value, axis, 0))


_linear.def_impl(_evaluate)
_linear.def_abstract_eval(_types)
mlir.register_lowering(_linear, mlir.lower_fun(_evaluate, multiple_results=True))
ad.primitive_transposes[_linear] = _transpose
ad.primitive_jvps[_linear] = _second
batching.primitive_batchers[_linear] = _map
