"""Registers a function and its two derivatives as PyTorch operators."""

import functools
import inspect
import re
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.autograd import forward_ad

from ._cache import digest_of
from ._device import DeviceKernel
from ._errors import ArgumentError
from ._kernel import Kernel, Mode
from ._parameter import Parameter, Role
from ._signature import as_array, as_size, check_kind, packed, wrong_shape

if TYPE_CHECKING:
    from ._function import Function

_LIBRARY = torch.library.Library("adjoin", "FRAGMENT")
# PyTorch keeps an operator for good, so a function that is loaded again shares its first registration.
_REGISTERED: dict[str, "_Family"] = {}
_REGISTERING = threading.Lock()


def _family_of(kernel: Kernel) -> "_Family":
    identity = f"{kernel.library.name} {list(map(str, kernel.signature.parameters))} {kernel.signature.order}"
    identity += f" {kernel.shape}" if isinstance(kernel, DeviceKernel) else ""
    identifier = re.sub(r"^(?=\d)|\W", "_", kernel.name, flags=re.ASCII)
    name = f"{identifier}_{digest_of(identity.encode())[:12]}"
    with _REGISTERING:
        if name not in _REGISTERED:
            _REGISTERED[name] = _Family(name, kernel)
    return _REGISTERED[name]


def split(value: Any, axis: int) -> Any:
    tensor = value if isinstance(value, torch.Tensor) else torch.from_numpy(np.asarray(value, complex))
    return torch.stack([tensor.real, tensor.imag if tensor.is_complex() else torch.zeros_like(tensor)], axis)


def join(value: Any, axis: int) -> Any:
    return torch.complex(*value.unbind(axis))


class Operator:
    """A function on tensors that autograd, torch.func and torch.compile can see through."""

    def __init__(self, function: "Function", kernel: Kernel) -> None:
        self._function, self._signature = function, kernel.signature
        self._devices = ("cpu", "cuda") if isinstance(kernel, DeviceKernel) else ("cpu",)
        self._family = _family_of(kernel)
        self._apply = self._family.functions[Mode.PRIMAL].apply
        self._apply_eagerly = self._family.apply_eagerly
        self._dtypes = [_dtype(argument) for argument in self._signature.arguments]
        self.op: Any = self._family.operators[Mode.PRIMAL]
        """The torch.library operator itself, which takes a tensor for each argument but the sizes."""

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._function, "torch")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        values = self._signature.bind(args, kwargs)
        operands = [self._convert(*row) for row in zip(self._signature.arguments, self._dtypes, values)]
        if not torch.compiler.is_compiling():
            keeps_tape = _will_be_reversed(operands) and self._family.kernel.can_keep_tape()
            return (self._family.taping.apply if keeps_tape else self._apply)(*operands)
        # The bare operator would drop tangents, and torch.func cannot use its backward rule. So both leave the graph.
        is_tracked = any(isinstance(operand, torch.Tensor) and operand.requires_grad for operand in operands)
        if forward_ad._current_level >= 0 or (is_tracked and torch._C._are_functorch_transforms_active()):
            return self._apply_eagerly(*operands)
        return self.op(*operands)

    def _convert(self, parameter: Parameter, dtype: torch.dtype, value: Any) -> Any:
        what = f"`{parameter.name}`"
        if parameter.role == Role.SIZE:
            return value if isinstance(value, (int, torch.SymInt)) else as_size(parameter, value)
        if type(value) is int or (type(value) is float and parameter.is_float):
            return torch.tensor(value, dtype=dtype if parameter.is_float else torch.int64, device="cpu")
        if not isinstance(value, torch.Tensor):
            return torch.from_numpy(as_array(what, parameter, value, "C").copy())
        if value.device.type not in self._devices or value.layout != torch.strided:
            places = " or a CUDA device" if "cuda" in self._devices else ""
            raise ArgumentError(
                f"{what} must be a dense tensor on the CPU{places}, but is {value.layout} on {value.device}"
            )
        kind = "c" if value.is_complex() else "f" if value.is_floating_point() else "i"
        check_kind(what, parameter, kind, value.dtype)
        # The kernel narrows integers, and checks that they fit.
        return value.to(dtype) if parameter.is_float else value


class _Family:
    """The operators of one function, and for each an autograd.Function.

    torch.library gives an operator a backward rule alone, and the tangents of forward mode would be dropped
    silently. So eager calls go through the autograd.Function. torch.compile cannot trace that, and calls the operator.
    """

    def __init__(self, name: str, kernel: Kernel) -> None:
        self.kernel, self.signature = kernel, kernel.signature
        self.operators = {mode: self._define(name if mode == Mode.PRIMAL else f"{name}_{mode}", mode) for mode in Mode}
        self.functions = {mode: self._differentiate(name, mode) for mode in Mode}
        rules = {"forward": staticmethod(self._start), "backward": staticmethod(self._finish)}
        self.taping: Any = type(f"{name}_taping", (torch.autograd.Function,), rules)
        # torch.compiler.disable would import the compiler, which takes seconds.
        self.apply_eagerly: Any = torch._disable_dynamo(self.functions[Mode.PRIMAL].apply)

    def _define(self, name: str, mode: Mode) -> Any:
        entry = self.kernel.entries[mode]
        kinds = ["SymInt" if argument.role == Role.SIZE else "Tensor" for argument in self.signature.arguments]
        operands = [f"{kind} operand{place}" for place, kind in enumerate(kinds + ["Tensor"] * len(entry.seeded))]
        _LIBRARY.define(f"{name}({', '.join(operands)}) -> ({', '.join(['Tensor'] * len(entry.answers))})")
        _LIBRARY.impl(name, functools.partial(self._run, mode), "CPU")
        if isinstance(self.kernel, DeviceKernel):
            _LIBRARY.impl(name, functools.partial(_run_on_current_stream, self.kernel, mode), "CUDA")
        operator = getattr(torch.ops.adjoin, name).default
        torch.library.register_fake(operator, functools.partial(self._fake, mode), lib=_LIBRARY)
        torch.library.register_vmap(operator, functools.partial(self._map, mode), lib=_LIBRARY)
        return operator

    def _run(self, mode: Mode, *operands: Any) -> Any:
        arrays, count = _arrays(operands), len(self.signature.arguments)
        buffers = self.kernel.run(mode, arrays[:count], arrays[count:])
        return packed([torch.from_numpy(buffers[place]) for place in self.kernel.entries[mode].answers])

    def _start(self, ctx: Any, *operands: Any) -> Any:
        outputs, ctx.tape = self.kernel.start(_arrays(operands))
        _save(ctx, operands, None)
        return packed([torch.from_numpy(output) for output in outputs])

    def _finish(self, ctx: Any, *cotangents: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        tape, ctx.tape = ctx.tape, None
        if not tape or tape.thread != threading.get_ident() or torch.is_grad_enabled() or not _are_plain(cotangents):
            return self._backward(ctx, *cotangents)
        entry, outputs = self.kernel.entries[Mode.REVERSE], self.signature.outputs
        gradient = self.kernel.finish(tape, _arrays([cotangents[outputs.index(output)] for output in entry.seeded]))
        by_input = dict(zip(entry.derived, map(torch.from_numpy, gradient)))
        return tuple(by_input.get(argument) for argument in self.signature.arguments)

    def _fake(self, mode: Mode, *operands: Any) -> Any:
        entry = self.kernel.entries[mode]
        sizes = self.signature.measure(self.signature.outline(operands[: len(self.signature.arguments)]))
        answers, device = [], _device_of(operands)
        for parameter in (entry.slots[place].parameter for place in entry.answers):
            axes = range(len(parameter.shape))
            layout = list(axes if self.signature.order == "C" else reversed(axes))
            answers.append(
                torch.empty_permuted(parameter.shape_at(sizes), layout, dtype=_dtype(parameter), device=device)
            )
        return packed(answers)

    def _map(self, mode: Mode, batch: Any, axes: Sequence[int | None], *operands: Any) -> tuple[Any, Any]:
        rows = []
        for index in range(batch.batch_size):
            row = [operand if axis is None else operand.select(axis, index) for operand, axis in zip(operands, axes)]
            rows.append(_unpacked(self.operators[mode](*row)))
        answers = [torch.stack(column) for column in zip(*rows)]
        return packed(answers), packed([0] * len(answers))

    def _differentiate(self, name: str, mode: Mode) -> Any:
        operator = self.operators[mode]
        backward, jvp = (
            (self._backward, self._jvp)
            if mode == Mode.PRIMAL
            else (
                lambda *given: self._second(mode, Mode.REVERSE, *given),
                lambda *given: self._second(mode, Mode.FORWARD, *given),
            )
        )
        torch.library.register_autograd(operator, backward, setup_context=_save, lib=_LIBRARY)
        forward: Any = lambda *operands: operator(*operands)
        # PyTorch asks for this in every call.
        forward.__signature__ = inspect.signature(forward)
        rules: dict[str, Any] = {"forward": forward, "setup_context": _save, "backward": backward, "jvp": jvp}
        members = {rule: staticmethod(code) for rule, code in rules.items()}
        return type(f"{name}_{mode}", (torch.autograd.Function,), {**members, "generate_vmap_rule": True})

    def _backward(self, ctx: Any, *cotangents: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return self._propagate(Mode.REVERSE, _saved(ctx), self.signature.outputs, cotangents, self.signature.arguments)

    def _jvp(self, ctx: Any, *tangents: torch.Tensor) -> Any:
        return packed(
            self._propagate(Mode.FORWARD, _saved(ctx), self.signature.arguments, tangents, self.signature.outputs)
        )

    def _propagate(
        self,
        mode: Mode,
        values: Sequence[Any],
        sources: Sequence[Parameter],
        seeds: Sequence[torch.Tensor],
        targets: Sequence[Parameter],
    ) -> tuple[torch.Tensor | None, ...]:
        entry = self.kernel.entries[mode]
        answers = self.functions[mode].apply(*values, *[seeds[sources.index(parameter)] for parameter in entry.seeded])
        derivatives = dict(zip(entry.derived, _unpacked(answers)))
        # A number may be on the CPU while the arrays are on a GPU.
        for argument, value in zip(self.signature.arguments, values):
            if mode == Mode.REVERSE and argument in derivatives:
                derivatives[argument] = derivatives[argument].to(value.device)
        return tuple(derivatives.get(target) for target in targets)

    def _second(self, inner: Mode, outer: Mode, ctx: Any, *seeds: Any) -> Any:
        """A derivative is a function like any other, which is compiled when it is first differentiated."""
        derived, operands = self.kernel.derived(inner), _saved(ctx)
        family, signature, values = _family_of(derived.kernel), derived.kernel.signature, derived.arguments(operands)
        if outer == Mode.FORWARD:
            slopes = family._propagate(outer, values, signature.arguments, derived.arguments(seeds), signature.outputs)
            return packed([slopes[place] for place in derived.answers])
        given = dict(zip(derived.answers, seeds))
        # Its one other output is the function's result.
        all_seeds = [
            given[at] if at in given else torch.zeros((), dtype=_dtype(made))
            for at, made in enumerate(signature.outputs)
        ]
        gradient = dict(
            zip(derived.operands, family._propagate(outer, values, signature.outputs, all_seeds, signature.arguments))
        )
        return tuple(gradient.get(place) for place in range(len(operands)))


def _device_of(operands: Sequence[Any]) -> torch.device:
    devices = [operand.device for operand in operands if isinstance(operand, torch.Tensor)]
    return next((device for device in devices if device.type == "cuda"), torch.device("cpu"))


def _run_on_current_stream(kernel: DeviceKernel, mode: Mode, *operands: Any) -> Any:
    device = _device_of(operands)
    return _run_on_stream(kernel, mode, operands, device, torch.cuda.current_stream(device).cuda_stream)


def _run_on_stream(kernel: DeviceKernel, mode: Mode, operands: Sequence[Any], device: torch.device, stream: int) -> Any:
    kernel.require(mode)
    signature, entry, buffers = kernel.signature, kernel.entries[mode], []
    sizes = signature.measure(signature.outline(operands[: len(signature.arguments)]))
    for slot in entry.slots:
        parameter, dtype = slot.parameter, _dtype(slot.parameter)
        if parameter.role == Role.SIZE:
            buffers.append(torch.full((), sizes[parameter.name], dtype=torch.int64, device=device))
        elif slot.operand is None:
            buffers.append(torch.zeros(parameter.shape_at(sizes), dtype=dtype, device=device))
        else:
            given = operands[slot.operand]
            if given.shape != parameter.shape_at(sizes):
                raise wrong_shape(f"the derivative of {parameter.label}", parameter, tuple(given.shape), sizes)
            # A kernel may load 16 bytes at once.
            copies = slot.is_written or given.data_ptr() % 16 != 0
            buffers.append(given.to(device, dtype, copy=copies).contiguous())
    kernel.run_on_gpu(mode, sizes, [(buffer.data_ptr(), buffer.nbytes) for buffer in buffers], stream)
    return packed([buffers[place] for place in entry.answers])


def _arrays(operands: Sequence[Any]) -> list[Any]:
    return [operand.numpy(force=True) if isinstance(operand, torch.Tensor) else operand for operand in operands]


def _are_plain(operands: Sequence[Any]) -> bool:
    """Whether tensors hold their own numbers, and nothing traces or transforms what is done with them."""
    tensors = [operand for operand in operands if isinstance(operand, torch.Tensor)]
    return not (
        torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._get_tracing_state()
        or forward_ad._current_level >= 0
        or any(type(tensor) not in (torch.Tensor, torch.nn.Parameter) for tensor in tensors)
        or any(map(torch._C._functorch.is_legacy_batchedtensor, tensors))
    )


def _will_be_reversed(operands: Sequence[Any]) -> bool:
    is_tracked = any(isinstance(operand, torch.Tensor) and operand.requires_grad for operand in operands)
    # With hooks, as under torch.utils.checkpoint, the user has chosen what is kept.
    has_hooks = torch._C._autograd._top_saved_tensors_default_hooks(True) is not None
    return is_tracked and torch.is_grad_enabled() and not has_hooks and _are_plain(operands)


def _save(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    tensors = [value if isinstance(value, torch.Tensor) else None for value in inputs]
    ctx.sizes = [None if isinstance(value, torch.Tensor) else value for value in inputs]
    ctx.save_for_backward(*tensors)
    ctx.save_for_forward(*tensors)


def _saved(ctx: Any) -> list[Any]:
    return [size if tensor is None else tensor for tensor, size in zip(ctx.saved_tensors, ctx.sizes)]


def _dtype(parameter: Parameter) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, parameter.dtype.name)
    return dtype


def _unpacked(answers: Any) -> Sequence[torch.Tensor]:
    return [answers] if isinstance(answers, torch.Tensor) else list(answers)
