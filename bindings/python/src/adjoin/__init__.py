"""Gradients of C, C++, Fortran and Rust, for NumPy, PyTorch, JAX and TensorFlow.

>>> rosenbrock = adjoin.load("rosenbrock.c", "rosenbrock", "size n, in x[n]")
>>> rosenbrock.grad([1, 2, 3])
array([-400., 1002., -200.])
"""

from ._callbacks import Callback
from ._errors import ArgumentError, CompileError, Error, ExecutionError, Refusal, SignatureError
from ._function import Function, implicit, load

__all__ = [
    "ArgumentError",
    "Callback",
    "CompileError",
    "Error",
    "ExecutionError",
    "Function",
    "Refusal",
    "SignatureError",
    "implicit",
    "load",
]
