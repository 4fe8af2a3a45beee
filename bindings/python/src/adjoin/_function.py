"""Loads a function, and calls it and its derivatives on NumPy arrays."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import _callbacks, _compile, _implicit, _matrices, _parameter
from ._callbacks import Callback
from ._complex import Pairs
from ._device import DeviceKernel
from ._errors import ArgumentError
from ._kernel import Kernel, Mode
from ._launch import Axes, LaunchShape
from ._signature import Order, Signature, packed


def load(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    name: str,
    signature: str,
    *,
    flags: Sequence[str] = (),
    link_flags: Sequence[str] = (),
    order: Order | None = None,
    tape_budget: int | str | None = None,
    vector_math: bool = False,
    callbacks: Mapping[str, Callback] | None = None,
    declare: Sequence[str] = (),
    grid: Axes | None = None,
    block: Axes | None = None,
    shared: int | str = 0,
) -> "Function":
    """Compiles a function and its derivatives, or finds them in the cache.

    Args:
        path: A C, C++, CUDA, Fortran or Rust source, LLVM IR, or a static library that was built with -flto. Or a list
            of those, which may go on with other libraries.
        name: The function's symbol, or as much of its name as tells it from the others.
        signature: A role, a name and a shape for each parameter in order, such as "size n, in x[n], out y[n, 3]".
            The roles are in, out, inout, const, size and work.
        flags: More flags for the compiler, such as "-I" and "-D".
        link_flags: More flags for the linker, such as "-lopenblas".
        order: How the function lays out an array of several axes. The default is "F" for Fortran, and else "C".
        tape_budget: The bytes of tape beyond which loops are checkpointed, as a number or as in "4M".
        vector_math: Whether loops may call glibc's faster and slightly less exact forms of exp, tanh and the like.
        callbacks: For each function that the code declares and Python defines, its symbol and its `Callback`.
        declare: Declarations for code that cannot be edited, such as "inactive step_size".
        grid: For a kernel, the blocks along up to three axes, as numbers or in the sizes: "(n + 255) // 256".
        block: The threads of each block, in the same way.
        shared: The bytes of dynamic shared memory that the kernel needs, in the same way.
    """
    if any(isinstance(given, str) for given in (flags, link_flags, declare)):
        raise ArgumentError("`flags`, `link_flags` and `declare` are lists, with one string for each entry")
    if order not in ("C", "F", None):
        raise ArgumentError(f'`order` must be "C" or "F", but is {order!r}')
    files = [Path(path)] if isinstance(path, (str, os.PathLike)) else list(map(Path, path))
    if not files:
        raise ArgumentError("`path` lists no file")
    declarations = _parameter.parse(signature)
    options = [f"--fn={name}", *(f"--declare={line}" for line in declare)]
    options += [] if tape_budget is None else [f"--tape-budget={tape_budget}"]
    options += [_compile.VECTOR_MATH] if vector_math else []
    job = _compile.Job.of(files, options, list(map(str, flags)), list(map(str, link_flags)))
    if grid is None and block is None:
        order = order or ("F" if any(map(_compile.is_fortran, files)) else "C")
        return Function(job, name, declarations, order, None, callbacks)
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
        callbacks: Mapping[str, Callback] | None = None,
        solved: "tuple[Function, Callable[..., Any]] | None" = None,
    ) -> None:
        """With `solved`, the rest describes that residual, and this is the function that solves it."""
        self._origin = job, name, declarations, order, shape, callbacks, solved
        self._pairs = Pairs.of(declarations, order)
        declarations = list(map(self._pairs.as_real, declarations))
        source, handlers = _callbacks.define(callbacks or {}, order)
        job = dataclasses.replace(job, generated=source and _callbacks.own_source(source))
        if solved:
            source, declarations, handler = _implicit.wrap(solved[0]._signature, solved[1], len(handlers))
            job, name = dataclasses.replace(job, wrapper=_callbacks.own_source(source)), f"solved_{name}"
            handlers.append(handler)
        job = job.with_options(_parameter.activities(declarations))
        product = job.fetch()
        if product.description["is_kernel"] != bool(shape):
            problem = "is no kernel, so it takes no" if shape else "is a kernel, so it needs"
            raise ArgumentError(f"`{name}` {problem} `grid` and `block`")
        parameters = _parameter.resolve(declarations, product.description["parameters"])
        self._signature: Signature = Signature(parameters, product.description["result"], order)
        refusal, connected = product.description["refused_mode"], _callbacks.Callbacks(handlers) if handlers else None
        self._kernel = (
            DeviceKernel(name, self._signature, product, job, shape)
            if shape
            else Kernel(name, self._signature, product.library, refusal, job, connected)
        )
        self._sparse: dict[bool, _matrices.Sparse] = {}

    def __repr__(self) -> str:
        result = f" -> {self._signature.result.dtype}" if self._signature.result else ""
        return f"<adjoin.Function {self._kernel.name}({', '.join(map(str, self._signature.parameters))}){result}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, self._origin

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """The outputs."""
        buffers = self._kernel.run(Mode.PRIMAL, self._bind(args, kwargs))
        return self._gathered(
            self._signature.outputs, [buffers[at] for at in self._kernel.entries[Mode.PRIMAL].outputs]
        )

    def grad(self, /, *args: Any, **kwargs: Any) -> Any:
        """The gradient by each input, of a function whose only float output is a scalar."""
        return self.value_and_grad(*args, **kwargs)[1]

    def value_and_grad(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        """The outputs and the gradient, from one run."""
        _matrices.require_scalar(self._kernel, "gradient: use vjp")
        return self._differentiate(Mode.REVERSE, self._bind(args, kwargs), [1])

    def vjp(self, args: Any, cotangents: Any) -> tuple[Any, Any]:
        """The outputs, and for each input the gradient of the outputs' dot product with the cotangents.

        There is a cotangent for each output that holds floats, and None stands for zeros.
        """
        seeds = self._unpacked("cotangents", cotangents, self._signature.float_outputs)
        return self._differentiate(Mode.REVERSE, self._unpacked("args", args, self._signature.arguments), seeds)

    def jvp(self, args: Any, tangents: Any) -> tuple[Any, Any]:
        """The outputs, and for each that holds floats its derivative along the tangents.

        There is a tangent for each input, and None stands for zeros.
        """
        seeds = self._unpacked("tangents", tangents, self._signature.inputs)
        return self._differentiate(Mode.FORWARD, self._unpacked("args", args, self._signature.arguments), seeds)

    def jacobian(self, /, *args: Any, **kwargs: Any) -> Any:
        """For each output of floats, its derivative by each input. That has the output's axes, and then the input's."""
        return packed(list(map(packed, _matrices.jacobian(self._kernel, self._bind(args, kwargs)))))

    def hvp(self, args: Any, direction: Any) -> Any:
        """The Hessian of a scalar times a direction, which has a part for each input, as the product has."""
        inputs = self._signature.inputs
        values, along = (
            self._unpacked("args", args, self._signature.arguments),
            self._unpacked("direction", direction, inputs),
        )
        return self._gathered(inputs, _matrices.hvp(self._kernel, values, along))

    def hessian(self, /, *args: Any, **kwargs: Any) -> Any:
        """For each input, the derivative by each input of the gradient by that one."""
        return packed(list(map(packed, _matrices.hessian(self._kernel, self._bind(args, kwargs)))))

    def sparse_jacobian(self, /, *args: Any, **kwargs: Any) -> Any:
        """A `scipy.sparse.csr_array`. Its rows are all the float outputs, and its columns all the inputs, flattened."""
        return self._sparse_matrix(False, self._bind(args, kwargs))

    def sparse_hessian(self, /, *args: Any, **kwargs: Any) -> Any:
        """The same for the Hessian of a scalar, with both of its triangles."""
        return self._sparse_matrix(True, self._bind(args, kwargs))

    @functools.cached_property
    def torch(self) -> Any:
        """The same function on PyTorch's tensors."""
        with _needing("torch"):
            from . import _torch
        return self._pairs.around(_torch.Operator(self, self._kernel), self._signature, _torch.split, _torch.join)

    @functools.cached_property
    def jax(self) -> Any:
        """The same function on JAX's arrays."""
        with _needing("jax"):
            from . import _jax
        return self._pairs.around(_jax.wrap(self._kernel), self._signature, _jax.split, _jax.join)

    @functools.cached_property
    def tensorflow(self) -> Any:
        """The same function on TensorFlow's tensors."""
        with _needing("tensorflow"):
            from . import _tensorflow
        return self._pairs.around(_tensorflow.wrap(self._kernel), self._signature, _tensorflow.split, _tensorflow.join)

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        return self._pairs.split(self._signature.arguments, self._signature.bind(args, kwargs))

    def _sparse_matrix(self, is_hessian: bool, values: Sequence[Any]) -> Any:
        with _needing("scipy"):
            import scipy.sparse  # noqa: F401
        if is_hessian not in self._sparse:
            self._sparse[is_hessian] = _matrices.Sparse(self._kernel, is_hessian)
        return self._sparse[is_hessian].at(values)

    def _differentiate(self, mode: Mode, values: Sequence[Any], seeds: Sequence[Any]) -> tuple[Any, Any]:
        buffers, entry = self._kernel.run(mode, values, seeds), self._kernel.entries[mode]
        outputs, derivatives = ([buffers[place] for place in places] for places in (entry.outputs, entry.derivatives))
        return self._gathered(self._signature.outputs, outputs), self._gathered(entry.derived, derivatives)

    def _gathered(self, parameters: Sequence[_parameter.Parameter], arrays: Sequence[Any]) -> Any:
        return self._pairs.join(parameters, [array if array.ndim else array[()] for array in arrays])

    def _unpacked(self, what: str, given: Any, parameters: Sequence[_parameter.Parameter]) -> Sequence[Any]:
        if not (isinstance(given, tuple) and len(given) == len(parameters)):
            if len(parameters) != 1:
                names = ", ".join(parameter.name for parameter in parameters)
                raise ArgumentError(f"`{what}` must be a tuple of {len(parameters)}, for ({names})")
            given = [given]
        return self._pairs.split(parameters, given)


def implicit(residual: Function, solve: Callable[..., Any]) -> Function:
    """The function that gives the unknowns at which a residual is zero, with the derivatives that this implies.

    Args:
        residual: Its first input is the unknowns, and its only output has their shape.
        solve: Takes the residual's arguments, with a guess for the unknowns, and gives the solution. So does the
            function that is made. No derivative goes through this.
    """
    job, name, declarations, order, shape, callbacks, solved = residual._origin
    if shape or solved or residual._pairs.names:
        raise ArgumentError("a residual must be a function of real numbers that `load` has made, and no kernel")
    return Function(job, name, declarations, order, None, callbacks, (residual, solve))


@contextmanager
def _needing(framework: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        error.add_note(f"adjoin leaves this optional: pip install {framework}")
        raise
