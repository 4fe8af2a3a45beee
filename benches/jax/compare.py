"""Times the gradients of four workloads in JAX, at the sizes of their C versions.

Run it on one core: taskset -c 0 python benches/jax/compare.py
"""

import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

jax.config.update("jax_enable_x64", True)
random = np.random.default_rng(0)
Workload = tuple[Callable[[Array], Array], Array]


def uniform(low: float, high: float, *shape: int) -> Array:
    return jnp.asarray(random.uniform(low, high, shape))


def gmm(points: int = 2000, dim: int = 32, parts: int = 25) -> Workload:
    data = uniform(-1, 1, points, dim)
    rows, columns = np.tril_indices(dim, -1)

    def loss(p: Array) -> Array:
        mean, log_diagonal = p[:, 1 : 1 + dim], p[:, 1 + dim : 1 + 2 * dim]
        factor = jnp.zeros((parts, dim, dim)).at[:, rows, columns].set(p[:, 1 + 2 * dim :])
        factor += jnp.exp(log_diagonal)[:, :, None] * jnp.eye(dim)
        z = jnp.einsum("cjl,cnl->cnj", factor, data[None] - mean[:, None])
        score = (p[:, 0] + log_diagonal.sum(1))[:, None] - 0.5 * (z * z).sum(2)
        return jax.nn.logsumexp(score, axis=0).sum()

    return loss, uniform(-0.3, 0.3, parts, 1 + 2 * dim + len(rows))


def lstm(steps: int = 1000, width: int = 64) -> Workload:
    sequence = uniform(-1, 1, steps + 1, width)

    def loss(w: Array) -> Array:
        weight, bias = w[: 8 * width * width].reshape(4 * width, 2 * width), w[8 * width * width :]

        def step(state: tuple[Array, Array], given: Array) -> tuple[tuple[Array, Array], Array]:
            forget, admit, new, emit = (weight @ jnp.concatenate([given, state[0]]) + bias).reshape(4, width)
            cell = jax.nn.sigmoid(forget) * state[1] + jax.nn.sigmoid(admit) * jnp.tanh(new)
            hidden = jax.nn.sigmoid(emit) * jnp.tanh(cell)
            return (hidden, cell), hidden

        _, hidden = lax.scan(step, (jnp.zeros(width), jnp.zeros(width)), sequence[:-1])
        return ((hidden - sequence[1:]) ** 2).sum() / steps

    return loss, uniform(-0.15, 0.15, 8 * width * width + 4 * width)


def brusselator(steps: int = 2000, side: int = 32) -> Workload:
    def loss(x: Array) -> Array:
        h = 2.0 / steps

        def slope(y: Array) -> Array:
            turnover = y[0] * y[0] * y[1] - x[1] * y[0]
            spread = sum((jnp.roll(y, by, axis) for by in (1, -1) for axis in (1, 2)), -4 * y)
            return jnp.stack([x[0] - y[0] + turnover, -turnover]) + x[2] * spread

        def step(y: Array, _: None) -> tuple[Array, None]:
            a = slope(y)
            b = slope(y + h / 2 * a)
            c = slope(y + h / 2 * b)
            return y + h / 6 * (a + 2 * b + 2 * c + slope(y + h * c)), None

        y, _ = lax.scan(step, x[3:].reshape(2, side, side), length=steps)
        return (y * y).sum()

    return loss, jnp.concatenate([jnp.array([1, 3, 0.2]), uniform(0.5, 2, 2 * side * side)])


def wave(steps: int = 1500, side: int = 160) -> Workload:
    def loss(speed: Array) -> Array:
        def step(state: tuple[Array, Array], t: Array) -> tuple[tuple[Array, Array], Array]:
            past, now = state
            inner = now[1:-1, 1:-1]
            curvature = now[1:-1, :-2] + now[1:-1, 2:] + now[:-2, 1:-1] + now[2:, 1:-1] - 4 * inner
            new = jnp.pad(1.99 * inner - 0.99 * past[1:-1, 1:-1] + speed[1:-1, 1:-1] ** 2 * curvature, 1)
            new = new.at[side // 2, side // 2].add(jnp.sin(0.15 * t))
            return (now, new), (new[8, 1:-1] ** 2).sum()

        rest = jnp.zeros((side, side))
        _, misfits = lax.scan(step, (rest, rest), jnp.arange(steps))
        return misfits.sum()

    return loss, uniform(0.45, 0.55, side, side)


def best_milliseconds(function: Callable[[Array], object], at: Array) -> float:
    """The first call compiles, and is left out."""
    times = []
    for _ in range(6):
        start = time.perf_counter()
        jax.block_until_ready(function(at))
        times.append(time.perf_counter() - start)
    return 1e3 * min(times[1:])


def main() -> None:
    for name, (loss, at) in {"gmm": gmm(), "lstm": lstm(), "brusselator": brusselator(), "wave": wave()}.items():
        print(f"{name:12} value and gradient {best_milliseconds(jax.jit(jax.value_and_grad(loss)), at):8.1f} ms")


if __name__ == "__main__":
    main()
