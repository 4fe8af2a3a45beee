"""Times a sparse Jacobian of 80,000 unknowns, by adjoin and by CasADi's compiled code: its argument is the command."""

import ctypes
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

import casadi
import numpy as np
from scipy import sparse

SIDE = 200
UNKNOWNS = 2 * SIDE * SIDE
COMPILE = ["clang-22", "-O2", "-march=native", "-shared", "-fPIC"]


class Matrix(ctypes.Structure):
    _fields_ = (
        ("row_start", ctypes.POINTER(ctypes.c_size_t)),
        ("column", ctypes.POINTER(ctypes.c_size_t)),
        ("colours", ctypes.c_size_t),
        ("value", ctypes.POINTER(ctypes.c_double)),
        ("state", ctypes.c_void_p),
    )


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def symbolic_jacobian() -> Any:
    """In whole matrices, since a graph of scalars would give a million lines of C."""

    def spread(field: Any) -> Any:
        on, back = [*range(1, SIDE), 0], [SIDE - 1, *range(SIDE - 1)]
        return field[on, :] + field[back, :] + field[:, on] + field[:, back] - 4 * field

    x = casadi.MX.sym("x", UNKNOWNS)
    u, v = (casadi.reshape(half, SIDE, SIDE) for half in casadi.vertsplit(x, SIDE * SIDE))
    reaction = u * u * v - 3.4 * u
    slope = casadi.veccat(1 - u + reaction + 10 * spread(u), -reaction + 10 * spread(v))
    return casadi.Function("jacobian", [x], [casadi.jacobian(slope, x)])


def compiled(function: Any) -> Any:
    subprocess.run([*COMPILE, function.generate("generated.c"), "-o", "generated.so"], check=True)
    return casadi.external("jacobian", "./generated.so")


def main(adjoin: Path, source: Path) -> None:
    x = np.random.default_rng(0).uniform(0.5, 2, UNKNOWNS)
    flags = subprocess.check_output([adjoin, "flags", "clang"], text=True).split()
    _, building = timed(lambda: subprocess.run([*COMPILE, *flags, source, "-o", "own.so"], check=True))
    library, matrix = ctypes.CDLL("./own.so"), Matrix()

    def own() -> None:
        library.jacobian(ctypes.c_void_p(x.ctypes.data), ctypes.byref(matrix))

    _, first = timed(own)
    function, setting_up = timed(symbolic_jacobian)
    function, compiling = timed(lambda: compiled(function))
    values, (buffer, theirs) = np.empty(function.nnz_out(0)), function.buffer()
    buffer.set_arg(0, x.data)
    buffer.set_res(0, values.data)
    rounds = [[timeit.timeit(call, number=5) / 5 for call in (own, theirs)] for _ in range(20)]
    steady = np.min(rounds, axis=0)

    starts = np.ctypeslib.as_array(matrix.row_start, (UNKNOWNS + 1,)).astype(int)
    entries, columns = (np.ctypeslib.as_array(array, (starts[-1],)) for array in (matrix.value, matrix.column))
    column_starts, rows = function.sparsity_out(0).get_ccs()
    difference = sparse.csr_array((entries, columns, starts)) - sparse.csc_array((values, rows, column_starts))
    if abs(difference).max() > 1e-10:
        sys.exit("the two Jacobians differ")
    print(f"{starts[-1]} entries, {matrix.colours} colours")
    print(f"{'':8}{'compile':>10}{'set-up':>10}{'each call':>12}")
    for name, build, start, call in (
        ("adjoin", building, first, steady[0]),
        ("CasADi", compiling, setting_up, steady[1]),
    ):
        print(f"{name:8}{build:9.2f}s{start:9.3f}s{1000 * call:10.2f}ms")


if __name__ == "__main__":
    paths = Path(sys.argv[1]).resolve(), Path(__file__).resolve().with_name("brusselator.c")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main(*paths)
