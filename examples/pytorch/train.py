"""Trains a network through an ODE solver in C.

The network reads noisy counts of prey and predators, and says which starting populations and rates explain them.
It is never shown those. Its loss is how far the solver's path, from its answer, lies from the counts.

    pip install torch matplotlib tqdm
    python train.py [PLOT.png]
"""

import argparse
from pathlib import Path

import adjoin
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from tqdm import trange

STEPS, STEP, STEPS_BETWEEN_COUNTS = 100, 0.08, 5
NOISE = 0.05
# The two starting populations, and then the four rates.
TYPICAL = torch.tensor([2.0, 1.0, 1.1, 0.6, 0.4, 0.9])

solve = adjoin.load(
    Path(__file__).with_name("predator_prey.c"),
    "solve",
    "size batch, size steps, const step, in starts[batch, 2], in rates[batch, 4], out paths[steps + 1, batch, 2]",
).torch


def simulate(unknowns: Tensor) -> Tensor:
    return solve(STEPS, STEP, unknowns[:, :2], unknowns[:, 2:]).transpose(0, 1)


def observe(batch: int) -> tuple[Tensor, Tensor]:
    """Random true values, and the noisy counts that they give."""
    truth = TYPICAL * torch.empty(batch, 6).uniform_(-0.3, 0.3).exp()
    counts = simulate(truth)[:, ::STEPS_BETWEEN_COUNTS].float()
    return truth, counts * (NOISE * torch.randn_like(counts)).exp()


class Estimator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        numbers = 2 * (STEPS // STEPS_BETWEEN_COUNTS + 1)
        self.layers = nn.Sequential(nn.Linear(numbers, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 6))

    def forward(self, counts: Tensor) -> Tensor:
        return TYPICAL * (0.5 * self.layers((counts / 2).log().flatten(1)).tanh()).exp()


def train(network: Estimator, iterations: int = 1000) -> list[float]:
    optimiser = torch.optim.Adam(network.parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, iterations)
    losses = []
    for _ in (progress := trange(iterations, desc="training")):
        _, counts = observe(64)
        paths = simulate(network(counts))
        loss = (paths[:, ::STEPS_BETWEEN_COUNTS] / counts).log().square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        progress.set_postfix(loss=f"{losses[-1]:.4f}", refresh=False)
    return losses


def plot(file: Path, losses: list[float], counts: Tensor, truth: Tensor, estimate: Tensor) -> None:
    figure = Figure(figsize=(13, 4), layout="constrained")
    training, fit, rates = figure.subplots(1, 3)
    training.semilogy(losses, linewidth=1, label="loss")
    training.axhline(NOISE**2, color="grey", linestyle="--", label="variance of the noise")
    training.set(title="Training", xlabel="iteration", ylabel="mean squared error of log counts")

    times, path = STEP * torch.arange(STEPS + 1), simulate(estimate)[0]
    for index, name in enumerate(["prey", "predators"]):
        fit.plot(times, path[:, index], f"C{index}", label=f"{name}, solved")
        fit.plot(times[::STEPS_BETWEEN_COUNTS], counts[0, :, index], f"C{index}o", label=f"{name}, counted")
    fit.set(title="A new population", xlabel="time", ylabel="size", ylim=(0, 1.3 * float(counts[0].max())))

    for index, name in enumerate(["prey birth", "predation", "predator growth", "predator death"], start=2):
        rates.plot(truth[:, index], estimate[:, index], f"C{index}.", markersize=3, label=name)
    rates.axline((1, 1), slope=1, color="grey", linestyle="--")
    rates.set(title=f"Rates of {len(truth)} new populations", xlabel="true", ylabel="from the network")

    for axes in (training, fit, rates):
        axes.legend(ncols=2 if axes is fit else 1, fontsize="small")
    figure.savefig(file, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a network through an ODE solver in C.")
    parser.add_argument("plot", nargs="?", type=Path, default=Path("predator_prey.png"), help="the picture to write")
    file = parser.parse_args().plot
    torch.manual_seed(0)
    # The tensors are too small to gain from threads.
    torch.set_num_threads(1)

    network = Estimator()
    losses = train(network)
    truth, counts = observe(200)
    estimate = network(counts).detach()
    for who, guess in [("always guessing typical rates", TYPICAL), ("the network", estimate)]:
        print(f"mean error of {who}: {(guess / truth - 1)[:, 2:].abs().mean():.1%}")
    plot(file, losses, counts, truth, estimate)
    print(f"wrote {file}")


if __name__ == "__main__":
    main()
