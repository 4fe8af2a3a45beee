"""Values and derivatives on NumPy arrays."""

import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import adjoin

PARALLEL_SUM = """double t = 0;
#pragma omp parallel for reduction(+: t) num_threads(3)
for (int i = 0; i < n; i++) t += x[i] * x[i];
return t;"""
import models
import numpy as np
import pytest
from models import GAIN, LAYER, PROGRAMS, A, X, assert_close, c


@pytest.mark.parametrize("language", ["c", "cpp", "f90", "rs"])
def test_each_language_gives_the_value_and_both_derivatives(language: str) -> None:
    layer, d_y, tangents = models.layer(language), np.array([2.0, -1.0]), (A[::-1], X**2, 0.25)
    assert_close(layer(A, X, GAIN), models.layer_vjp(0, d_y)[0])
    assert_close(layer.vjp((A, X, GAIN), (0.5, d_y)), models.layer_vjp(0.5, d_y))
    assert_close(layer.jvp((A, X, GAIN), tangents), models.layer_jvp(*tangents))
    assert d_y.tolist() == [2, -1]


@pytest.mark.parametrize("name, flags", [("models.ll", ["-S", "-O0"]), ("models.bc", ["-c", "-O2"])])
def test_ir_loads(tmp_path: Path, name: str, flags: list[str]) -> None:
    subprocess.run(["clang-22", "-emit-llvm", *flags, PROGRAMS / "models.c", "-o", tmp_path / name], check=True)
    layer = adjoin.load(tmp_path / name, "layer", LAYER)
    assert_close(layer.vjp((A, X, GAIN), (1, None)), models.layer_vjp(1, 0))


@pytest.mark.parametrize("n", [0, 1, 7, 100_000])
def test_one_library_serves_every_size(n: int) -> None:
    x = np.linspace(0, 1, n)
    assert_close(c("cubes").value_and_grad(x), ((x**3).sum(), 3 * x**2))


def test_single_precision_stays_single() -> None:
    value, (d_x, d_width) = c("gaussian").value_and_grad(X, width=2)
    bells = np.exp(-(X**2) / 2)
    assert_close((value, d_x, d_width), (bells.sum(), -X * bells, (X**2 / 4 * bells).sum()), 1e-6)
    assert value.dtype == d_x.dtype == d_width.dtype == np.float32


def test_a_solver_in_place_with_a_given_size_and_an_integer_result() -> None:
    u, d_u, d_first = np.array([1.0, 2.0]), np.array([0.5, -1.0]), np.arange(6.0)

    def weighted(rate: complex, u: Any) -> float:
        last, first = models.decay(5, 0.1, rate, u)
        return float((last @ d_u + np.array(first) @ d_first).imag / 1e-30)

    by_complex_steps = weighted(0.7 + 1e-30j, u), [weighted(0.7, u + 1e-30j * axis) for axis in np.eye(2)]
    outputs, gradients = c("decay").vjp((5, 0.1, 0.7, u), (d_u, d_first))
    assert_close(outputs, (*models.decay(5, 0.1, 0.7, u), 5))
    assert_close(gradients, by_complex_steps)
    _, (last, first) = c("decay").jvp((5, 0.1, 0.7, u), (None, d_u))
    assert_close(last @ d_u + first @ d_first, gradients[1] @ d_u)
    assert (u.tolist(), d_u.tolist()) == ([1, 2], [0.5, -1])


def test_a_size_is_solved_from_a_shape_and_indices_are_narrowed() -> None:
    y, (d_values, d_x) = c("sparse_product").vjp(([0, 2, 3], [0, 2, 1], [1, 2, 3], [4, 5, 6]), [1, 10])
    assert_close((y, d_values, d_x), ([16, 15], [4, 6, 50], [1, 30, 2]))


def test_narrow_integers_by_value() -> None:
    assert c("flip").value_and_grad(True, 200, 2) == (-400, -200)
    assert c("flip").value_and_grad(False, 3, 2) == (6, 3)


def test_an_input_that_the_function_overwrites_is_kept() -> None:
    x, tangent = np.array([2.0, 3.0, 5.0]), np.ones(3)
    assert c("destructive")(x) == 30
    assert_close(c("destructive").grad(x), [15, 10, 6])
    assert c("destructive").jvp(x, tangent) == (30, 31)
    assert (x.tolist(), tangent.tolist()) == ([2, 3, 5], [1, 1, 1])


def test_a_contiguous_array_is_not_copied() -> None:
    x = np.arange(4.0)
    x.flags.writeable = False
    locate, arguments = c("locate"), (x, x.ctypes.data)
    assert (locate(*arguments), locate.grad(*arguments)[1], locate.jvp(arguments, x)[1]) == (1, 1, 1)
    assert locate(x.copy(), x.ctypes.data) == 0


@pytest.mark.parametrize("language", ["c", "f90"])
def test_other_layouts_and_dtypes_are_converted(language: str) -> None:
    unaligned = np.frombuffer(b"\0" + A.tobytes(), offset=1).reshape(A.shape)
    strided = np.repeat(A, 2, axis=1)[:, ::2]
    for a in (np.asfortranarray(A), strided, A[::-1].copy()[::-1], A.astype(">f8"), A.tolist(), unaligned):
        assert_close(models.layer(language).vjp((a, X, GAIN), (1, None)), models.layer_vjp(1, 0))
    for dtype in (np.float16, np.float32, np.longdouble, np.int64, np.uint8):
        assert c("cubes")(np.array([1, 2], dtype)) == 9


def test_checkpointing_leaves_read_only_memory_alone(tmp_path: Path) -> None:
    np.save(tmp_path / "x.npy", X)
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    function = adjoin.load(PROGRAMS / "models.c", "logistic_map", "size n, in x[n], const steps", tape_budget="1K")
    assert_close(function.grad(x, 50_000), [function.jvp((x, 50_000), axis)[1] for axis in np.eye(3)])


@pytest.mark.parametrize("flags", [[], ["-march=x86-64"]])
def test_vector_math_agrees_with_the_scalar_functions(flags: list[str]) -> None:
    arguments = (PROGRAMS / "models.c", "waves", "size n, in x[n], in z[n], out y[n], out w[n]")
    scalar, vector = adjoin.load(*arguments), adjoin.load(*arguments, flags=flags, vector_math=True)
    x = np.linspace(0.1, 2, 1001)
    for derivative in (adjoin.Function.vjp, adjoin.Function.jvp):
        for ours, theirs in zip(*[derivative(f, (x, x), (x, x)) for f in (vector, scalar)], strict=True):
            assert_close(ours[0], theirs[0], 1e-13)
            assert_close(ours[1], theirs[1], 1e-5)
    # Some last bit shows which routine ran.
    has_vector_forms = not flags and " avx2 " in Path("/proc/cpuinfo").read_text()
    assert np.array_equal(vector(x, x)[1], scalar(x, x)[1]) != has_vector_forms


def test_vector_math_is_right_in_a_loop_wider_than_the_preferred_vectors() -> None:
    arguments = (PROGRAMS / "models.c", "eight_lanes", "size n, in x[n], out y[n]")
    function = adjoin.load(*arguments, flags=["-mprefer-vector-width=256"], vector_math=True)
    x = np.linspace(-2, 2, 1001)
    assert_close(function(x), np.tanh(x), 1e-13)
    for derivative in (function.vjp, function.jvp):
        assert_close(derivative((x,), x)[1], x / np.cosh(x) ** 2, 1e-13)


@pytest.mark.parametrize(
    "source, options",
    [
        (PARALLEL_SUM, {"flags": ["-fopenmp"]}),
        ("return cblas_ddot(n, x, 1, x, 1);", {"link_flags": ["-lopenblas"]}),
        ("double t = 0; while (n--) t += __adjoin_autodiff((void *)third_of_cube, x[n]); return t;", {}),
    ],
    ids=["openmp", "blas", "a derivative inside"],
)
def test_sums_of_squares_that_need_more_than_the_source(tmp_path: Path, source: str, options: dict[str, Any]) -> None:
    start = "#include <adjoin.h>\n#include <cblas.h>\nstatic double third_of_cube(double x) { return x * x * x / 3; }"
    (tmp_path / "f.c").write_text(f"{start}\ndouble f(int n, const double *x) {{ {source} }}\n")
    f, x = adjoin.load(tmp_path / "f.c", "f", "size n, in x[n]", **options), np.linspace(0, 1, 50)
    assert_close((f(x), f.grad(x), f.jvp(x, x)[1]), (x @ x, 2 * x, 2 * x @ x))


def test_the_gil_is_released() -> None:
    meet = c("meet")
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(meet, [2, 3])) == [4, 9]
        assert list(threads.map(meet.grad, [2, 3])) == [4, 6]


def test_threads_do_not_share_a_tape() -> None:
    decay = c("decay")

    def gradient(rate: float) -> Any:
        return decay.vjp((2000, 0.001, rate, np.ones(50)), (np.ones(50), None))

    rates = np.linspace(0.1, 1, 32)
    with ThreadPoolExecutor(4) as threads:
        assert_close(tuple(threads.map(gradient, rates)), tuple(map(gradient, rates)))


def test_a_function_can_be_pickled() -> None:
    assert pickle.loads(pickle.dumps(c("cubes"))).grad([2.0]).tolist() == [12]
