"""CUDA kernels, on the CPU executor and through a stand-in for the driver."""

import ctypes
import pickle
import subprocess
from pathlib import Path

import adjoin
import jax
import jax.test_util
import numpy as np
import pytest
import torch
from adjoin import _driver, _tools, _torch
from adjoin._kernel import Mode

PROGRAMS = Path(__file__).with_name("programs")
GATE = (PROGRAMS / "kernels.cu", "gate", "size n, in scale, in x[n], out y[n]")
X = np.linspace(0.2, 1.4, 11)


@pytest.fixture(scope="module")
def gate() -> adjoin.Function:
    return adjoin.load(*GATE, grid="(n + 3) // 4", block=4)


@pytest.fixture(scope="module")
def relax() -> adjoin.Function:
    return adjoin.load(PROGRAMS / "kernels.cu", "relax", "size steps, inout u[n]", grid=1, block=["n"], shared="8 * n")


def test_numpy_gets_the_value_and_both_derivatives(gate: adjoin.Function) -> None:
    y, (d_scale, d_x) = gate.vjp((0.7, X), np.ones(11))
    np.testing.assert_allclose(y, np.sin(0.7 * X) * np.roll(X, -1))
    np.testing.assert_allclose(d_x, 0.7 * np.cos(0.7 * X) * np.roll(X, -1) + np.roll(np.sin(0.7 * X), 1))
    np.testing.assert_allclose(gate.jvp((0.7, X), (1, None))[1].sum(), d_scale)
    assert pickle.loads(pickle.dumps(gate))(0.7, []).shape == (0,)


def test_pytorch_accepts_the_derivatives(gate: adjoin.Function, relax: adjoin.Function) -> None:
    scale, x = (torch.tensor(value, dtype=torch.float64, requires_grad=True) for value in (0.7, X))
    assert torch.autograd.gradcheck(gate.torch, (scale, x), check_forward_ad=True)
    assert torch.autograd.gradcheck(lambda u: relax.torch(600, u), (x,), fast_mode=True)


def test_jax_accepts_the_derivatives(gate: adjoin.Function) -> None:
    with jax.enable_x64(True):
        jax.test_util.check_grads(jax.jit(gate.jax), (0.7, X), order=1)
        rows = jax.vmap(gate.jax, (0, None))(np.array([0.7, 0.1]), X)
    np.testing.assert_allclose(rows, [gate(0.7, X), gate(0.1, X)])


def test_mistakes_are_errors_and_the_next_launch_works() -> None:
    with pytest.raises(adjoin.ArgumentError, match="needs `grid` and `block`"):
        adjoin.load(*GATE)
    with pytest.raises(adjoin.SignatureError, match="`grid` uses `m`"):
        adjoin.load(*GATE, grid="m", block=4)
    short = adjoin.load(GATE[0], "gate", "size n, in scale, in x[m], out y[m]", grid=1, block="n")
    for threads, cause in [(2000, "1024 threads"), (64, "invalid memory access")]:
        with pytest.raises(adjoin.ExecutionError, match=cause):
            short(threads, 0.7, X)
    assert short(11, 0.0, X).tolist() == [0] * 11


def test_the_driver_gets_the_stream_and_a_workspace(
    relax: adjoin.Function, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    library = tmp_path / "driver.so"
    subprocess.run([_tools.c_compiler(), "-shared", "-fPIC", PROGRAMS / "driver.c", "-o", library], check=True)
    monkeypatch.setattr(_driver, "_library", lambda: ctypes.CDLL(str(library)))
    u, seeds = torch.tensor([1.0, 2.0], dtype=torch.float64), torch.tensor([5.0, 7.0], dtype=torch.float64)
    kernel = relax._kernel
    assert isinstance(kernel, _torch.DeviceKernel)
    assert _torch._run_on_stream(kernel, Mode.PRIMAL, [3, u], u.device, 77).tolist() == [3, 6]
    assert _torch._run_on_stream(kernel, Mode.REVERSE, [3, u, seeds], u.device, 77).tolist() == [15, 21]
    assert (u.tolist(), seeds.tolist()) == ([1, 2], [5, 7])
    with pytest.raises(adjoin.ExecutionError, match="cuLaunchKernel failed: CUDA_ERROR_MOCK"):
        _torch._run_on_stream(kernel, Mode.PRIMAL, [3, u], u.device, 78)
