"""The JAX function."""

import re
from typing import Any

import adjoin
import jax
import jax.numpy as jnp
import models
import numpy as np
import pytest
from jax.test_util import check_grads
from models import GAIN, A, X, assert_close, c

pytestmark = pytest.mark.usefixtures("doubles")


def reference(a: Any, x: Any, gain: Any) -> tuple[Any, Any]:
    y = jnp.tanh(a @ x)
    return gain * y.sum(), y


def loss_of(layer: Any) -> Any:
    return lambda a, x, gain: jnp.sin(layer(a, x, gain)[0]) + (layer(a, 2 * x, gain)[1] ** 2).sum()


TRANSFORMS = {
    "call": lambda f: f(A, X, GAIN),
    "grad": lambda f: jax.grad(loss_of(f), (0, 1, 2))(A, X, GAIN),
    "jit of grad": lambda f: jax.jit(jax.value_and_grad(loss_of(f), 1))(A, X, GAIN),
    "vmap": lambda f: jax.jit(jax.vmap(f, (None, 1, 0)))(A, A.T, X[:2]),
    "vmap of grad": lambda f: jax.jit(jax.vmap(jax.grad(loss_of(f)), (None, 0, None)))(A, A, GAIN),
    "grad of vmap": lambda f: jax.jit(jax.grad(lambda a: jax.vmap(loss_of(f), (None, 0, None))(a, A, GAIN).sum()))(A),
    "jacfwd": lambda f: jax.jit(jax.jacfwd(f, (0, 2)))(A, X, GAIN),
    "jacrev": lambda f: jax.jit(jax.jacrev(f, (0, 2)))(A, X, GAIN),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_agrees_with_the_same_function_in_jax(transform: str) -> None:
    expected = TRANSFORMS[transform](reference)
    for language in ("c", "f90"):
        assert_close(TRANSFORMS[transform](models.layer(language).jax), expected)


def test_a_solver_in_place_inside_a_scan() -> None:
    def loss(solve: Any, rate: Any, u: Any) -> Any:
        last, firsts = jax.lax.scan(lambda u, _: solve(3, 0.1, rate, u)[:2], u, length=2)
        return (last * u).sum() + jnp.sin(jnp.asarray(firsts)).sum()

    u, gradient = jnp.asarray(X), jax.jit(jax.value_and_grad(loss, (1, 2)), static_argnums=0)
    assert_close(gradient(c("decay").jax, 0.7, u), gradient(models.decay, 0.7, u))
    assert u.tolist() == X.tolist()


def test_indices_and_empty_arrays() -> None:
    gradient = jax.grad(
        lambda x, columns: c("sparse_product").jax([0, 2, 3], columns, [1, 2, 3], x) @ np.array([1, 10])
    )
    assert jax.jit(gradient)(X, np.array([0, 2, 1])).tolist() == [1, 30, 2]
    assert_close(jax.value_and_grad(c("cubes").jax)(jnp.zeros(0)), (0, np.zeros(0)))


def test_an_array_is_not_copied() -> None:
    x = jnp.arange(1000.0)
    assert c("locate").jax(x, x.unsafe_buffer_pointer()) == 1


def test_without_doubles_floats_work_and_doubles_are_refused() -> None:
    jax.config.update("jax_enable_x64", False)
    assert_close(jax.grad(c("gaussian").jax)(X, 2), -X * np.exp(-(X**2) / 2), 1e-6)
    with pytest.raises(adjoin.ArgumentError, match="`x` is float64, which needs .*jax_enable_x64"):
        c("cubes").jax(X)


def test_a_wrong_argument_is_named() -> None:
    for function, arguments, message in [
        ("layer", (A, X[:2], 1), "`x` must have the shape [n] with n = 3"),
        ("cubes", (X + 1j,), "`x` must hold float64"),
        ("decay", (3, 0.1, 0.7, X), "the size `steps` must not be traced"),
    ]:
        with pytest.raises(adjoin.ArgumentError, match=re.escape(message)):
            jax.jit(c(function).jax)(*arguments)


def test_an_exception_reaches_python() -> None:
    with pytest.raises(jax.errors.JaxRuntimeError, match="threw an exception"):
        models.layer("cpp").jax(A, X, -1)[0].block_until_ready()


def test_a_gradient_does_not_need_forward_mode() -> None:
    f = adjoin.load(models.PROGRAMS / "reverse_only.c", "f", "in x").jax
    assert jax.grad(f)(2.25) == 4.25
    with pytest.raises(adjoin.Refusal, match="`quantise`"):
        jax.jacfwd(f)(2.25)


def test_second_derivatives_come_in_each_order_of_the_modes() -> None:
    def plain(x: Any) -> Any:
        return (jnp.tanh(models.A @ x) ** 2).sum()

    def compiled(x: Any) -> Any:
        return (c("layer").jax(models.A, x, 1.5)[1] ** 2).sum()

    for outer in jax.jacfwd, jax.jacrev:
        for inner in jax.jacfwd, jax.jacrev:
            assert_close(jax.jit(outer(inner(compiled)))(X), jax.hessian(plain)(X))
    check_grads(lambda rate, u: c("decay").jax(3, 0.1, rate, u)[0], (0.7, X), order=2)


def test_shard_map_splits_rows_and_sums_the_gradient_of_what_they_share() -> None:
    mesh, rows = jax.sharding.Mesh(jax.devices(), "rows"), jax.sharding.PartitionSpec("rows")
    assert mesh.size == 2

    @jax.shard_map(mesh=mesh, in_specs=(rows, jax.sharding.PartitionSpec()), out_specs=rows)
    def split(a: Any, x: Any) -> Any:
        return c("layer").jax(a, x, 1.5)[1]

    gradient = jax.jit(jax.grad(lambda a, x: split(a, x).sum(), (0, 1)))(models.A, X)
    assert_close(gradient, models.layer_vjp(0, np.ones(2))[1][:2])


def test_independent_calls_do_not_share_static_scratch() -> None:
    relaxed = c("relaxed")
    starts = [np.linspace(0, 1 + k, 2000) for k in range(24)]
    energies = jax.jit(lambda starts: [relaxed.jax(start) for start in starts])
    for _ in range(3):
        assert_close(np.array(energies(starts)), np.array([relaxed(start) for start in starts]))
