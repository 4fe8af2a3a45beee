"""The PyTorch operator."""

import copy
import re
from typing import Any

import adjoin
import models
import numpy as np
import pytest
import torch
from models import GAIN, A, X, assert_close, c


def leaves(*values: Any) -> tuple[torch.Tensor, ...]:
    return tuple(torch.tensor(value, dtype=torch.float64, requires_grad=True) for value in values)


def reference(a: torch.Tensor, x: torch.Tensor, gain: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    y = torch.tanh(a @ x)
    return gain * y.sum(), y


def cases() -> dict[str, tuple[adjoin.Function, tuple[Any, ...]]]:
    return {
        "one output": (c("cubes"), leaves(X)),
        "two outputs": (c("layer"), leaves(A, X, GAIN)),
        "fortran": (models.layer("f90"), leaves(A, X, GAIN)),
        "in place": (c("decay"), (4, torch.tensor(0.1, dtype=torch.float64), *leaves(0.7, X))),
        "indices": (c("sparse_product"), (torch.tensor([0, 2, 3]), torch.tensor([0, 2, 1]), *leaves(A[0], X))),
    }


@pytest.mark.parametrize("case", ["one output", "two outputs", "fortran", "in place", "indices"])
def test_gradcheck_and_opcheck(case: str) -> None:
    function, arguments = cases()[case]
    everything = {"check_forward_ad": True, "check_batched_grad": True, "check_batched_forward_grad": True}
    assert torch.autograd.gradcheck(function.torch, arguments, **everything)
    assert torch.autograd.gradcheck(function.torch.op, arguments)
    assert set(torch.library.opcheck(function.torch.op, arguments).values()) == {"SUCCESS"}


def test_torch_func_agrees_with_the_same_function_in_tensor_operations() -> None:
    layer, arguments = c("layer").torch, leaves(A, X, GAIN)
    for transform in (torch.func.jacrev, torch.func.jacfwd):
        torch.testing.assert_close(*[transform(f, argnums=(0, 1, 2))(*arguments) for f in (layer, reference)])

    def per_sample(f: Any) -> Any:
        gradient = torch.func.grad(lambda *given: f(*given)[0])
        return torch.vmap(gradient, in_dims=(None, 1, None))(arguments[0], torch.tensor(A.T), arguments[2])

    torch.testing.assert_close(per_sample(layer), per_sample(reference))


def test_compiles_as_one_graph_for_every_size() -> None:
    decay = c("decay").torch
    compiled = torch.compile(
        lambda u: decay(3, 0.1, rate=0.7, u=u)[0].sum(), backend="aot_eager", fullgraph=True, dynamic=True
    )
    for n in (2, 5):
        (u,) = leaves(list(range(n)))
        with torch.compiler.set_stance("default" if n == 2 else "fail_on_recompile"):
            gradient = torch.autograd.grad(compiled(u), u)
        torch.testing.assert_close(gradient, torch.autograd.grad(models.decay(3, 0.1, 0.7, u)[0].sum(), u))


@pytest.mark.parametrize("jacobian", [torch.func.jacfwd, torch.func.jacrev])
def test_compiled_jacobians(jacobian: Any) -> None:
    cubes, x = c("cubes").torch, torch.tensor([1.0, 2.0, 3.0], dtype=torch.float64)
    compiled = torch.compile(jacobian(lambda x: cubes(x) + x.sum()), backend="aot_eager")
    torch.testing.assert_close(compiled(x), 3 * x * x + 1)


def test_other_dtypes_and_layouts_are_converted() -> None:
    for dtype in (torch.float32, torch.bfloat16):
        x = torch.tensor([1, 2, 3, 4], dtype=dtype, requires_grad=True)
        (gradient,) = torch.autograd.grad(c("cubes").torch(x[::2]), x)
        assert (gradient.dtype, gradient.tolist()) == (dtype, [3, 0, 27, 0])
    assert_close(c("layer").torch(A.tolist(), X, GAIN), models.layer_vjp(0, 0)[0])


def test_a_contiguous_tensor_is_not_copied() -> None:
    (x,) = leaves(X)
    assert c("locate").torch(x, x.data_ptr()) == x[1]


@pytest.mark.parametrize(
    "x, message",
    [
        (torch.ones(2), "`x` must have the shape [n] with n = 3"),
        (torch.ones(3, dtype=torch.complex64), "`x` must hold float64"),
        (torch.ones(3, device="meta"), "`x` must be a dense tensor on the CPU"),
    ],
)
def test_a_wrong_argument_is_named(x: torch.Tensor, message: str) -> None:
    with pytest.raises(adjoin.ArgumentError, match=re.escape(message)):
        c("layer").torch(A, x, GAIN)


def test_second_derivatives() -> None:
    cubes, (x,) = c("cubes").torch, leaves(X)
    for hessian in (
        torch.autograd.functional.hessian(cubes, x),
        torch.autograd.functional.hessian(cubes.op, x),
        torch.func.hessian(cubes)(x),
        torch.func.jacfwd(torch.func.jacfwd(cubes))(x),
        torch.func.jacrev(torch.func.jacfwd(cubes))(x),
    ):
        assert_close(hessian.detach().numpy(), np.diag(6 * X))
    assert torch.autograd.gradgradcheck(c("layer").torch, leaves(models.A, X, 1.5), check_fwd_over_rev=True)


def test_a_copy_shares_the_operator() -> None:
    assert copy.deepcopy(c("cubes").torch).op is c("cubes").torch.op


SWING = """
#include <math.h>
static int runs;
double swing(int steps, double rate, double *angle) {
  runs++;
  for (int t = 0; t < steps; t++)
    for (int i = 0; i < 3; i++) angle[i] -= rate * sin(angle[(i + 1) % 3]);
  return runs;
}
"""


def swing(folder: Any, **options: Any) -> adjoin.Function:
    (folder / "swing.c").write_text(SWING)
    return adjoin.load(folder / "swing.c", "swing", "size steps, in rate, inout angle[3]", **options)


@pytest.mark.parametrize("budget", ["64M", "1K"])
def test_the_backward_pass_uses_the_tape_of_the_forward_pass(tmp_path: Any, budget: str) -> None:
    function, (rate, start) = swing(tmp_path, tape_budget=budget), leaves(1e-3, [0.3, -0.5, 0.9])
    _, expected = function.vjp((500, 1e-3, [0.3, -0.5, 0.9]), (None, [1.0, 2.0, 3.0]))
    first, angle = function.torch(500, rate, start)
    loss = angle @ torch.tensor([1.0, 2.0, 3.0], dtype=torch.float64)
    function.torch(7, *leaves(0.5, [1.0, 1.0, 1.0]))
    angle.data.zero_()
    for runs in (2, 4):
        for got, wanted in zip(torch.autograd.grad(loss, (rate, start), retain_graph=True), expected):
            assert_close(got, wanted)
        # Only the second backward pass has to run the function.
        assert function(0, 0, [0, 0, 0])[0] - first.item() == runs


def test_a_graph_of_more_calls_than_there_are_tapes(tmp_path: Any) -> None:
    function, (rate, angle) = swing(tmp_path), leaves(1e-2, [0.3, -0.5, 0.9])
    for _ in range(20):
        angle = function.torch(5, rate, angle)[1]
    angle.sum().backward()
    assert_close(rate.grad, function.vjp((100, 1e-2, [0.3, -0.5, 0.9]), (None, [1.0, 1.0, 1.0]))[1][0])
