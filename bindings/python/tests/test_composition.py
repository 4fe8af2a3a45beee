"""Several files, callbacks, implicit functions and complex numbers."""

import subprocess

import adjoin
import jax
import numpy as np
import pytest
import torch
from jax.test_util import check_grads
from models import PROGRAMS, X, assert_close

pytestmark = pytest.mark.usefixtures("doubles")

EULER = "size n, in weights[n], inout u[n]"
SLOPE = "size n, in t, in u[n], in weights[n], out du[n]"


def leaves(*arrays):
    return [torch.tensor(np.asarray(array), requires_grad=True) for array in arrays]


def test_a_function_may_call_into_another_source_or_a_static_library(tmp_path):
    other = tmp_path / "slope.c"
    other.write_text("void slope(int n, double t, double *u, double *w, double *du) { *du = *w * *u; }")
    subprocess.run(
        "clang-22 -flto -O2 -c slope.c && llvm-ar-22 rc libslope.a slope.o", shell=True, cwd=tmp_path, check=True
    )
    for second in other, tmp_path / "libslope.a":
        euler = adjoin.load([PROGRAMS / "euler.c", second], "euler", EULER)
        assert_close(euler.vjp(([2], [1]), [1])[1], (np.array([0.5 * 1.2**4]), np.array([1.2**5])))


def test_a_callback_gives_its_own_derivatives():
    def vjp(inputs, seeds):
        (_, u, weights), (seed,) = inputs, seeds
        return 0, seed * weights, seed * u

    slope = adjoin.Callback(SLOPE, lambda t, u, weights: weights * u, vjp)
    euler = adjoin.load(PROGRAMS / "euler.c", "euler", EULER, callbacks={"slope": slope})
    assert_close(euler.jvp(([2], [1]), ([1], None)), (np.array([1.2**5]), np.array([0.5 * 1.2**4])))
    check_grads(euler.jax, (X, X), order=1)

    network = adjoin.Callback.of_torch(SLOPE, lambda t, u, weights: torch.tanh(weights * u.flip(0) + t))
    neural = adjoin.load(PROGRAMS / "euler.c", "euler", EULER, callbacks={"slope": network})
    assert torch.autograd.gradcheck(neural.torch, leaves(X, X), check_forward_ad=False)
    assert_close(euler([2], [1]), np.array([1.2**5]))


def test_an_exception_in_a_callback_reaches_the_caller():
    slope = adjoin.Callback(SLOPE, lambda t, u, weights: [1 / int(u[0] < 5)], print)
    euler = adjoin.load(PROGRAMS / "euler.c", "euler", EULER, callbacks={"slope": slope})
    with pytest.raises(ZeroDivisionError):
        euler([1], [9])
    with pytest.raises(jax.errors.JaxRuntimeError, match="callback"):
        euler.jax([1], [9]).block_until_ready()
    assert_close(euler([1], [0]), np.array([0.5]))


def test_an_implicit_function_has_two_derivatives():
    def solve(u, load, stiffness):
        for _ in range(50):
            u -= (u + stiffness * u**3 - load) / (1 + 3 * stiffness * u**2)
        return u

    cubic = adjoin.load(PROGRAMS / "more.c", "cubic", "size n, in u[n], in load[n], in stiffness, out r[n]")
    root = adjoin.implicit(cubic, solve)
    assert_close(root.vjp(([0], [2], 1), [1]), (np.array([1]), (np.array([0]), np.array([0.25]), -0.25)))
    assert torch.autograd.gradgradcheck(lambda *given: root.torch(np.zeros(3), *given), leaves(X, 0.7))


def test_complex_arguments():
    signature = "size n, in complex128 z[n], in complex128 by, out complex128 w[n]"
    turn, z, by = adjoin.load(PROGRAMS / "more.c", "turn", signature), X + 1j * X[::-1], 0.3 - 0.8j
    assert_close(turn.jvp((z, by), (None, 1j)), (abs(z) ** 2 * np.conj(by) + by**2, -1j * abs(z) ** 2 + 2j * by))
    assert torch.autograd.gradcheck(turn.torch, leaves(z, by), check_forward_ad=True)
    check_grads(turn.jax, (z, by), order=1)
