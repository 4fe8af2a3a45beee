"""Loads a function, and calls it and its derivatives on NumPy arrays."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _compile, _parameter
from ._device import DeviceKernel
from ._errors import ArgumentError
from ._kernel import Kernel, Mode
from ._launch import Axes, LaunchShape
from ._signature import Order, Signature, packed

if TYPE_CHECKING:
    from ._torch import Operator


def load(
    path: str | os.PathLike[str],
    name: str,
    signature: str,
    *,
    flags: Sequence[str] = (),
    link_flags: Sequence[str] = (),
    order: Order | None = None,
    tape_budget: int | str | None = None,
    vector_math: bool = False,
    grid: Axes | None = None,
    block: Axes | None = None,
    shared: int | str = 0,
) -> "Function":
    """Compiles a function and its derivatives, or finds them in the cache.

    Args:
        path: A C, C++, CUDA, Fortran or Rust source, or LLVM IR.
        name: The function's symbol, or as much of its name as tells it from the others.
        signature: A role, a name and a shape for each parameter in order, such as "size n, in x[n], out y[n, 3]".
            The roles are in, out, inout, const, size and work.
        flags: More flags for the compiler, such as "-I" and "-D".
        link_flags: More flags for the linker, such as "-lopenblas".
        order: How the function lays out an array of several axes. The default is "F" for Fortran, and else "C".
        tape_budget: The bytes of tape beyond which loops are checkpointed, as a number or as in "4M".
        vector_math: Whether loops may call glibc's faster and slightly less exact forms of exp, tanh and the like.
        grid: For a kernel, the blocks along up to three axes, as numbers or in the sizes: "(n + 255) // 256".
        block: The threads of each block, in the same way.
        shared: The bytes of dynamic shared memory that the kernel needs, in the same way.
    """
    if isinstance(flags, str) or isinstance(link_flags, str):
        raise ArgumentError("`flags` and `link_flags` are lists, with one string for each flag")
    if order not in ("C", "F", None):
        raise ArgumentError(f'`order` must be "C" or "F", but is {order!r}')
    file, declarations = Path(path), _parameter.parse(signature)
    activities = ",".join("dup" if declaration.role in _parameter.ACTIVE else "const" for declaration in declarations)
    options = [f"--fn={name}", f"--args={activities}"]
    options += [] if tape_budget is None else [f"--tape-budget={tape_budget}"]
    options += [_compile.VECTOR_MATH] if vector_math else []
    job = _compile.Job.of(file, options, list(map(str, flags)), list(map(str, link_flags)))
    if grid is None and block is None:
        return Function(job, name, declarations, order or ("F" if _compile.is_fortran(file) else "C"))
    if grid is None or block is None or order == "F":
        raise ArgumentError("a kernel needs both `grid` and `block`, and arrays in C's order")
    shape = LaunchShape.parse(grid, block, shared, declarations)
    return Function(dataclasses.replace(job, suffix=".bc"), name, declarations, "C", shape)


class Function:
    """A compiled function, which `load` makes.

    Its arguments are the in, inout and const parameters, and the sizes that no shape determines. Its outputs are
    the result and then the out and inout parameters, with integers moved to the end. One output or derivative stands
    alone, and several make a tuple.
    """

    __module__ = "adjoin"

    def __init__(
        self,
        job: _compile.Job,
        name: str,
        declarations: Sequence[_parameter.Declaration],
        order: Order,
        shape: LaunchShape | None = None,
    ) -> None:
        self._origin = job, name, declarations, order, shape
        product = job.fetch()
        if product.description["is_kernel"] != bool(shape):
            problem = "is no kernel, so it takes no" if shape else "is a kernel, so it needs"
            raise ArgumentError(f"`{name}` {problem} `grid` and `block`")
        parameters = _parameter.resolve(declarations, product.description["parameters"])
        self._signature = Signature(parameters, product.description["result"], order)
        self._kernel = (
            DeviceKernel(name, self._signature, product, job.options, shape)
            if shape
            else Kernel(name, self._signature, product.library, product.description["refused_mode"])
        )

    def __repr__(self) -> str:
        result = f" -> {self._signature.result.dtype}" if self._signature.result else ""
        return f"<adjoin.Function {self._kernel.name}({', '.join(map(str, self._signature.parameters))}){result}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, self._origin

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """The outputs."""
        buffers = self._kernel.run(Mode.PRIMAL, self._signature.bind(args, kwargs))
        return _gathered(buffers, self._kernel.entries[Mode.PRIMAL].outputs)

    def grad(self, /, *args: Any, **kwargs: Any) -> Any:
        """The gradient by each input, of a function whose only float output is a scalar."""
        return self.value_and_grad(*args, **kwargs)[1]

    def value_and_grad(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        """The outputs and the gradient, from one run."""
        first, *others = self._signature.float_outputs
        if others or first.shape:
            raise ArgumentError(f"`{self._kernel.name}` gives more than one scalar, so it has no gradient: use vjp")
        return self._differentiate(Mode.REVERSE, self._signature.bind(args, kwargs), [1])

    def vjp(self, args: Any, cotangents: Any) -> tuple[Any, Any]:
        """The outputs, and for each input the gradient of the outputs' dot product with the cotangents.

        There is a cotangent for each output that holds floats, and None stands for zeros.
        """
        seeds = _unpacked("cotangents", cotangents, self._signature.float_outputs)
        return self._differentiate(Mode.REVERSE, _unpacked("args", args, self._signature.arguments), seeds)

    def jvp(self, args: Any, tangents: Any) -> tuple[Any, Any]:
        """The outputs, and for each that holds floats its derivative along the tangents.

        There is a tangent for each input, and None stands for zeros.
        """
        seeds = _unpacked("tangents", tangents, self._signature.inputs)
        return self._differentiate(Mode.FORWARD, _unpacked("args", args, self._signature.arguments), seeds)

    @functools.cached_property
    def torch(self) -> "Operator":
        """The same function on PyTorch's tensors."""
        with _needing("torch"):
            from ._torch import Operator
        return Operator(self, self._kernel)

    @functools.cached_property
    def jax(self) -> Callable[..., Any]:
        """The same function on JAX's arrays."""
        with _needing("jax"):
            from ._jax import wrap
        return wrap(self._kernel)

    def _differentiate(self, mode: Mode, values: Sequence[Any], seeds: Sequence[Any]) -> tuple[Any, Any]:
        buffers, entry = self._kernel.run(mode, values, seeds), self._kernel.entries[mode]
        return _gathered(buffers, entry.outputs), _gathered(buffers, entry.derivatives)


def _gathered(buffers: Sequence[Any], places: Sequence[int]) -> Any:
    return packed([buffers[place] if buffers[place].ndim else buffers[place][()] for place in places])


def _unpacked(what: str, given: Any, parameters: Sequence[_parameter.Parameter]) -> Sequence[Any]:
    if isinstance(given, tuple) and len(given) == len(parameters):
        return given
    if len(parameters) == 1:
        return [given]
    names = ", ".join(parameter.name for parameter in parameters)
    raise ArgumentError(f"`{what}` must be a tuple of {len(parameters)}, for ({names})")


@contextmanager
def _needing(framework: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        error.add_note(f"adjoin leaves this optional: pip install {framework}")
        raise
