"""Times one gradient through an ODE solver in adjoin, torchdiffeq and diffrax, and checks that they agree.

Every tool takes the same 100 steps of the 3/8 rule in double precision, on one core. Each measurement has a new
process, and adjoin starts from an empty cache. Run it with `make python-bench`.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import adjoin
import numpy as np

ROOT = Path(__file__).parents[2]
STEPS, STEP, WIDTH = 100, 0.08, 32

Gradient = Callable[[], Sequence[Any]]
"""Gives the loss, and then its gradient by the starts and by each parameter."""


@dataclass
class Problem:
    source: str
    signature: str
    inputs: list[Any]
    """The starts, and then the parameters."""
    slope: Callable[..., Any]
    """Takes the array library, the batch of states and the parameters."""

    def load(self) -> adjoin.Function:
        return adjoin.load(
            ROOT / self.source, "solve", f"{self.signature}, out paths[steps + 1, batch, 2]", vector_math=True
        )


def predator_prey(batch: int) -> Problem:
    def slope(library: Any, u: Any, rates: Any) -> Any:
        prey, predators = u[:, 0], u[:, 1]
        changes = [prey * (rates[:, 0] - rates[:, 1] * predators), predators * (rates[:, 2] * prey - rates[:, 3])]
        return library.stack(changes, 1)

    random = np.random.default_rng(0)
    inputs = [random.uniform(1, 2, (batch, 2)), random.uniform(0.4, 1.1, (batch, 4))]
    signature = "size batch, size steps, const step, in starts[batch, 2], in rates[batch, 4]"
    return Problem("examples/pytorch/predator_prey.c", signature, inputs, slope)


def neural(batch: int) -> Problem:
    def slope(library: Any, u: Any, inner: Any, bias: Any, outer: Any) -> Any:
        return library.tanh(u @ inner + bias) @ outer

    random = np.random.default_rng(0)
    inputs = [random.normal(0, 0.3, shape) for shape in [(batch, 2), (2, WIDTH), (WIDTH,), (WIDTH, 2)]]
    signature = (
        "size batch, size w, size steps, const step, in starts[batch, 2], in inner[2, w], in bias[w], in outer[w, 2]"
    )
    return Problem("benches/python/neural.c", signature, inputs, slope)


def in_torch(problem: Problem, solve: Callable[..., Any]) -> Gradient:
    import torch

    inputs = [torch.tensor(array, requires_grad=True) for array in problem.inputs]

    def gradient() -> Sequence[Any]:
        loss = solve(*inputs).square().mean()
        return [loss.detach(), *torch.autograd.grad(loss, inputs)]

    return gradient


def in_jax(problem: Problem, solve: Callable[..., Any]) -> Gradient:
    import jax

    jax.config.update("jax_enable_x64", True)
    inputs = jax.device_put(problem.inputs)
    compiled = jax.jit(jax.value_and_grad(lambda inputs: (solve(*inputs) ** 2).mean()))

    def gradient() -> Sequence[Any]:
        loss, gradients = jax.block_until_ready(compiled(inputs))
        return [loss, *gradients]

    return gradient


def adjoin_in_torch(problem: Problem) -> Gradient:
    solve = problem.load().torch
    return in_torch(problem, lambda *inputs: solve(STEPS, STEP, *inputs))


def adjoin_in_jax(problem: Problem) -> Gradient:
    solve = problem.load().jax
    return in_jax(problem, lambda *inputs: solve(STEPS, STEP, *inputs))


def with_torchdiffeq(problem: Problem) -> Gradient:
    import torch
    import torchdiffeq

    times = STEP * torch.arange(STEPS + 1, dtype=torch.float64)

    def solve(starts: Any, *parameters: Any) -> Any:
        # Its rk4 is the 3/8 rule. Backpropagation through it is exact, and faster than odeint_adjoint.
        return torchdiffeq.odeint(lambda _, u: problem.slope(torch, u, *parameters), starts, times, method="rk4")

    return in_torch(problem, solve)


def with_diffrax(problem: Problem) -> Gradient:
    import diffrax
    import jax.numpy as jnp

    class ThreeEighths(diffrax.AbstractERK):
        interpolation_cls = diffrax.ThirdOrderHermitePolynomialInterpolation.from_k
        tableau = diffrax.ButcherTableau(
            a_lower=(np.array([1 / 3]), np.array([-1 / 3, 1]), np.array([1.0, -1, 1])),
            b_sol=np.array([1, 3, 3, 1]) / 8,
            b_error=np.zeros(4),
            c=np.array([1 / 3, 2 / 3, 1]),
        )

        def order(self, terms: Any) -> int:
            return 4

    def solve(starts: Any, *parameters: Any) -> Any:
        term = diffrax.ODETerm(lambda _, u, parameters: problem.slope(jnp, u, *parameters))
        # With a checkpoint for each step, none is run again to reach another.
        adjoint = diffrax.RecursiveCheckpointAdjoint(checkpoints=STEPS)
        settings = {"saveat": diffrax.SaveAt(t0=True, steps=True), "adjoint": adjoint, "max_steps": STEPS}
        return diffrax.diffeqsolve(term, ThreeEighths(), 0, STEPS * STEP, STEP, starts, parameters, **settings).ys

    return in_jax(problem, solve)


PROBLEMS = {"predator-prey": predator_prey, "neural": neural}
TOOLS = {
    "adjoin in PyTorch": ("torch", adjoin_in_torch),
    "torchdiffeq": ("torchdiffeq", with_torchdiffeq),
    "adjoin in JAX": ("jax", adjoin_in_jax),
    "diffrax": ("diffrax", with_diffrax),
}


def measure(tool: str, problem: Problem, seconds: float) -> dict[str, Any]:
    module, prepare = TOOLS[tool]
    importlib.import_module(module)
    start = time.perf_counter()
    gradient = prepare(problem)
    answer = gradient()
    first = time.perf_counter() - start
    times: list[float] = []
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        gradient()
        times.append(time.perf_counter() - start)
    return {
        "first": first,
        "median": statistics.median(times),
        "answer": [np.asarray(part).tolist() for part in answer],
    }


def in_new_process(tool: str, name: str, batch: int, seconds: float, cache: str) -> Any:
    command = [sys.executable, __file__, name, f"--batch={batch}", f"--seconds={seconds}", f"--tool={tool}"]
    return json.loads(subprocess.check_output(command, env={**os.environ, "ADJOIN_CACHE_DIR": cache}))


def compare(name: str, batch: int, seconds: float) -> None:
    expected = None
    for tool in TOOLS:
        with tempfile.TemporaryDirectory() as cache:
            result = in_new_process(tool, name, batch, seconds, cache)
            cached = f"{in_new_process(tool, name, batch, 0, cache)['first']:.2f}" if "adjoin" in tool else ""
        expected = expected or result["answer"]
        for ours, theirs in zip(expected, result["answer"], strict=True):
            np.testing.assert_allclose(theirs, ours, rtol=0, atol=1e-9 * np.abs(ours).max(), err_msg=tool)
        print(
            f"| {name} | {batch} | {tool} | {1e3 * result['median']:.2f} | {result['first']:.2f} | {cached} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", nargs="?", choices=PROBLEMS, help="the default is each")
    parser.add_argument("--batch", type=int, help="the default is 1 and 64")
    parser.add_argument("--seconds", type=float, default=2, help="how long to repeat each gradient")
    parser.add_argument("--tool", choices=TOOLS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.tool:
        print(json.dumps(measure(options.tool, PROBLEMS[options.problem](options.batch), options.seconds)))
        return
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print("| Problem | Batch | Tool | Gradient, ms | First result, s | From the cache, s |\n|---|--:|---|--:|--:|--:|")
    for name in [options.problem] if options.problem else PROBLEMS:
        for batch in [options.batch] if options.batch else [1, 64]:
            compare(name, batch, options.seconds)


if __name__ == "__main__":
    main()
