"""The six kernels in eager PyTorch. Each takes the kernel's arguments but for its output."""

import time
from array import array

import torch
from torch import Tensor


def elementwise(n: int, a: Tensor, b: Tensor) -> Tensor:
    return b * torch.nn.functional.silu(a)


def reduce(n: int, line: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return (line[0] + line[1] * x - y).square().sum().reshape(1)


def stencil(n: int, u: Tensor) -> Tensor:
    padded = torch.nn.functional.pad(u, (1, 1))
    return u + 0.1 * u * (padded[:-2] - 2 * u + padded[2:])


def matmul(n: int, a: Tensor, b: Tensor) -> Tensor:
    return (a.view(n, n) @ b.view(n, n)).flatten()


def raymarch(rays: int, cells: int, density: Tensor) -> Tensor:
    ray = torch.arange(rays, device=density.device)
    clear, light = density.new_ones(rays), density.new_zeros(rays)
    for step in range(4 * cells):
        is_live = clear > 0.01
        if not is_live.any():
            break
        d = density[(ray * 7 + step * (1 + ray % 5)) % cells]
        absorbed = (1 - torch.exp(-0.05 * d * d)) * is_live
        light, clear = light + clear * absorbed * d, clear * (1 - absorbed)
    return light


def ensemble(n: int, steps: int, p: Tensor, start: Tensor) -> Tensor:
    angle, speed, h = start[0::2], start[1::2], 5.0 / steps
    for _ in range(steps):
        mid_angle = angle + h / 2 * speed
        mid_speed = speed - h / 2 * (p[0] * torch.sin(angle) + p[1] * speed)
        angle, speed = angle + h * mid_speed, speed - h * (p[0] * torch.sin(mid_angle) + p[1] * mid_speed)
    return torch.stack([angle, speed], 1).flatten()


def distance(found: array, expected: Tensor) -> float:
    """The largest difference, over the largest expected entry."""
    difference = torch.frombuffer(found, dtype=expected.dtype).to(expected.device) - expected
    return float(difference.abs().max() / expected.abs().max())


def gradient(name: str, inputs: list, is_active: list[bool], seeds: array, device: str) -> tuple[tuple, float]:
    """Returns the adjoints of the active inputs, and the milliseconds that both sweeps took."""

    def tensor(values: array) -> Tensor:
        return torch.frombuffer(values, dtype=torch.float32 if values.typecode == "f" else torch.float64).to(device)

    inputs = [x if isinstance(x, int) else tensor(x).requires_grad_(active) for x, active in zip(inputs, is_active)]
    weights, wait = tensor(seeds), torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    start = time.perf_counter()
    adjoints = torch.autograd.grad(
        globals()[name](*inputs), [x for x, active in zip(inputs, is_active) if active], weights
    )
    wait()
    return adjoints, 1000 * (time.perf_counter() - start)
