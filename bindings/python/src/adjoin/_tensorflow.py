"""Calls a function and its derivatives as operations of TensorFlow, which run Python."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ._errors import ArgumentError
from ._kernel import Kernel, Mode
from ._parameter import Parameter, Role
from ._signature import as_array, check_kind, packed


def wrap(kernel: Kernel) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        signature = kernel.signature
        return packed(
            _apply(kernel, Mode.PRIMAL, list(map(_convert, signature.arguments, signature.bind(args, kwargs))))
        )

    call.__name__ = call.__qualname__ = kernel.name
    return call


def split(value: Any, axis: int) -> Any:
    tensor = tf.convert_to_tensor(value if tf.is_tensor(value) else np.asarray(value, complex))
    return tf.stack([tf.math.real(tensor), tf.math.imag(tensor)], axis)


def join(value: Any, axis: int) -> Any:
    return tf.complex(*tf.unstack(value, 2, axis))


def _convert(parameter: Parameter, value: Any) -> Any:
    what = f"`{parameter.name}`"
    if not tf.is_tensor(value):
        return tf.constant(as_array(what, parameter, value, "C"))
    if not isinstance(value, (tf.Tensor, tf.Variable)):
        raise ArgumentError(f"{what} must be a dense tensor, but is a {type(value).__name__}")
    check_kind(
        what, parameter, "c" if value.dtype.is_complex else "f" if value.dtype.is_floating else "i", value.dtype.name
    )
    # The kernel narrows integers, and checks that they fit.
    return tf.cast(value, parameter.dtype) if parameter.is_float else tf.convert_to_tensor(value)


def _shapes(kernel: Kernel, operands: Sequence[Any], parameters: Sequence[Parameter]) -> list[Any]:
    """As much as is known while a graph is traced."""
    signature, outline = kernel.signature, []
    for argument, operand in zip(signature.arguments, operands):
        known = tf.get_static_value(operand) if argument.role == Role.SIZE else operand.shape
        if known is None or (argument.role != Role.SIZE and not known.is_fully_defined()):
            return [[None] * len(parameter.shape) for parameter in parameters]
        outline.append(int(known) if argument.role == Role.SIZE else tuple(known))
    sizes = signature.measure(outline)
    return [parameter.shape_at(sizes) for parameter in parameters]


def _run(kernel: Kernel, mode: Mode, operands: Sequence[Any]) -> list[Any]:
    entry, count = kernel.entries[mode], len(kernel.signature.arguments)
    made = [entry.slots[place].parameter for place in entry.answers]

    def run(*arrays: Any) -> list[Any]:
        buffers = kernel.run(mode, arrays[:count], arrays[count:])
        return [buffers[place] for place in entry.answers]

    if tf.executing_eagerly():
        return list(map(tf.constant, run(*(operand.numpy() for operand in operands))))
    answers = tf.numpy_function(run, operands, [parameter.dtype for parameter in made], stateful=False, name="adjoin")
    return list(map(tf.ensure_shape, tf.nest.flatten(answers), _shapes(kernel, operands, made)))


def _gradient(kernel: Kernel, values: Sequence[Any], cotangents: dict[Parameter, Any]) -> list[Any]:
    """For each argument. Only the function's result may lack a cotangent."""
    signature = kernel.signature
    seeds = [tf.convert_to_tensor(cotangents.get(made, 0), made.dtype) for made in signature.float_outputs]
    by_input = dict(zip(signature.inputs, _apply(kernel, Mode.REVERSE, [*values, *seeds])))
    return [by_input.get(argument) for argument in signature.arguments]


def _apply(kernel: Kernel, mode: Mode, operands: Sequence[Any]) -> list[Any]:
    @tf.custom_gradient
    def operation(*operands: Any) -> Any:
        def backward(*cotangents: Any) -> list[Any]:
            if mode == Mode.PRIMAL:
                return _gradient(kernel, operands, dict(zip(kernel.signature.outputs, cotangents)))
            # A derivative is a function like any other, which is compiled when it is first differentiated.
            derived = kernel.derived(mode)
            seeds = {derived.kernel.signature.outputs[place]: seed for place, seed in zip(derived.answers, cotangents)}
            gradient = dict(zip(derived.operands, _gradient(derived.kernel, derived.arguments(operands), seeds)))
            return [gradient.get(place) for place in range(len(operands))]

        return _run(kernel, mode, operands), backward

    return list(operation(*operands))
