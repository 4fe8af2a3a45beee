"""Fits a simulator in C to many experiments, which the processes of `torchrun` share out.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/torchrun/fit.py
"""

from pathlib import Path

import adjoin
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

STEPS, EXPERIMENTS = 40, 8
swing = adjoin.load(Path(__file__).with_name("spring.c"), "swing", "size n, in start[2], in p[3], out path[n]")


class Spring(torch.nn.Module):
    def __init__(self, *values: float) -> None:
        super().__init__()
        self.p = torch.nn.Parameter(torch.tensor(values, dtype=torch.float64))

    def forward(self, starts: torch.Tensor) -> torch.Tensor:
        return torch.stack([swing.torch(STEPS, start, self.p) for start in starts])


def main() -> None:
    distributed.init_process_group("gloo")
    starts = torch.randn(EXPERIMENTS, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    starts = starts[distributed.get_rank() :: distributed.get_world_size()]
    observed = Spring(2.0, 0.5, 0.3)(starts).detach()
    model = DistributedDataParallel(Spring(1.5, 0.2, 0.1))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.05, betas=(0.8, 0.99))
    for _ in range(120):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(model(starts), observed).backward()
        optimiser.step()
    if distributed.get_rank() == 0:
        print("fitted:", *(f"{value:.10f}" for value in model.module.p.tolist()))
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
