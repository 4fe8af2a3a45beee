"""The compiled functions that the tests share, and answers worked out by hand."""

import functools
from pathlib import Path
from typing import Any

import adjoin
import numpy as np

ROOT = Path(__file__).parents[3]
PROGRAMS = Path(__file__).with_name("programs")
LAYER = "size m, size n, in a[m, n], in x[n], in gain, out y[m]"
SIGNATURES = {
    "cubes": "size n, in x[n]",
    "gaussian": "size n, in x[n], in width",
    "layer": LAYER,
    "decay": "size n, size steps, const step, in rate, inout u[n], out first[steps + 1], work slope[n]",
    "sparse_product": "size rows, const starts[rows + 1], const columns[k], in values[k], in x[n], out y[rows]",
    "destructive": "size n, in x[n]",
    "locate": "in x[n], const address",
    "flip": "const negate, const count, in x",
    "meet": "in x",
    "relaxed": "size n, in start[n]",
}

random = np.random.default_rng(0)
A, X, GAIN = random.normal(size=(2, 3)), random.normal(size=3), 1.5


@functools.cache
def c(name: str) -> adjoin.Function:
    return adjoin.load(PROGRAMS / "models.c", name, SIGNATURES[name])


@functools.cache
def layer(language: str) -> adjoin.Function:
    if language == "c":
        return c("layer")
    # A slice is a pointer and a length.
    slices = "in a[m, n], size m * n, in x[n], size n, in gain, out y[m], size m"
    return adjoin.load(PROGRAMS / f"layer.{language}", "layer", slices if language == "rs" else LAYER)


def layer_vjp(d_total: float, d_y: Any) -> tuple[Any, Any]:
    y = np.tanh(A @ X)
    d_sums = (d_total * GAIN + d_y) * (1 - y**2)
    return (GAIN * y.sum(), y), (np.outer(d_sums, X), A.T @ d_sums, d_total * y.sum())


def layer_jvp(d_a: Any, d_x: Any, d_gain: float) -> tuple[Any, Any]:
    y = np.tanh(A @ X)
    d_y = (1 - y**2) * (d_a @ X + A @ d_x)
    return (GAIN * y.sum(), y), (d_gain * y.sum() + GAIN * d_y.sum(), d_y)


def decay(steps: int, step: float, rate: Any, u: Any) -> tuple[Any, list[Any]]:
    """On the arrays of any framework."""
    first = [u[0]]
    for _ in range(steps):
        u = u - step * rate * u * u
        first.append(u[0])
    return u, first


def assert_close(actual: Any, expected: Any, tolerance: float = 1e-11) -> None:
    """Compares shapes and numbers, through nested tuples."""
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for pair in zip(actual, expected, strict=True):
            assert_close(pair[0], pair[1], tolerance)
    else:
        assert np.shape(actual) == np.shape(expected)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
