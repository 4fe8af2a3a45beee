"""Gradients of C, C++, Fortran and Rust, for NumPy, PyTorch and JAX.

>>> rosenbrock = adjoin.load("rosenbrock.c", "rosenbrock", "size n, in x[n]")
>>> rosenbrock.grad([1, 2, 3])
array([-400., 1002., -200.])
"""

from ._errors import ArgumentError, CompileError, Error, ExecutionError, Refusal, SignatureError
from ._function import Function, load

__all__ = [
    "ArgumentError",
    "CompileError",
    "Error",
    "ExecutionError",
    "Function",
    "Refusal",
    "SignatureError",
    "load",
]
