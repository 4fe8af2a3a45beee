"""The launches of the six kernels: a small one to check, and a large one to time."""

from typing import NamedTuple


class Array(NamedTuple):
    """Floats of the `array` module's type `code`, between `low` and `high`."""

    code: str
    length: int
    low: float = 0.25
    high: float = 1.25

    def values(self, seed: int) -> list[float]:
        return [
            self.low + (self.high - self.low) * ((i + 31 * seed + 1) * 0.61803398875 % 1) for i in range(self.length)
        ]


class Case(NamedTuple):
    grid: tuple[int, int]
    block: tuple[int, int]
    # Integers and arrays. The last is the output.
    arguments: list


def floats(*lengths: int) -> list[Array]:
    return [Array("f", length) for length in lengths]


def blocks(threads: int) -> tuple[int, int]:
    return ((threads + 255) // 256, 1)


def elementwise(n: int) -> Case:
    return Case((min(n // 600, 8192), 1), (256, 1), [n, *floats(n, n, n)])


def reduce(n: int) -> Case:
    return Case((min(n // 600, 1024), 1), (256, 1), [n, *floats(2, n, n, 1)])


def stencil(n: int) -> Case:
    return Case(blocks(n), (256, 1), [n, *floats(n, n)])


def matmul(n: int) -> Case:
    return Case((n // 16, n // 16), (16, 16), [n, *floats(n * n, n * n, n * n)])


def raymarch(rays: int, cells: int) -> Case:
    return Case(blocks(rays), (256, 1), [rays, cells, Array("f", cells, 0.5, 2.5), *floats(rays)])


def ensemble(n: int, steps: int) -> Case:
    return Case(blocks(n), (256, 1), [n, steps, Array("d", 2), Array("d", 2 * n), Array("d", 2 * n)])


SMALL = {
    "elementwise": elementwise(2000),
    "reduce": reduce(2000),
    "stencil": stencil(700),
    "matmul": matmul(48),
    "raymarch": raymarch(700, 61),
    "ensemble": ensemble(300, 1000),
}
LARGE = {
    "elementwise": elementwise(1 << 25),
    "reduce": reduce(1 << 25),
    "stencil": stencil(1 << 25),
    "matmul": matmul(2048),
    "raymarch": raymarch(1 << 20, 1 << 16),
    "ensemble": ensemble(1 << 16, 1000),
}
