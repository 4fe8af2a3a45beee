"""Checks each gradient on the GPU against the CPU executor, and times it. Exits with 1 if any is wrong.

Needs only NVIDIA's driver. If PyTorch is installed, its gradient is timed too, and checks the large launches.
"""

import json
import sys
from array import array
from collections.abc import Sequence
from ctypes import c_int, c_void_p
from pathlib import Path
from statistics import median

from cases import LARGE, SMALL, Array
from driver import Driver

try:
    import peer

    HAS_PEER = peer.torch.cuda.is_available()
except ImportError:
    HAS_PEER = False

HERE = Path(__file__).resolve().parent
TOLERANCE = {"f": 1e-3, "d": 1e-9}
REPEATS = 7
# A large array repeats this many values.
PERIOD = 4099


def agrees(found: Sequence[float], expected: list[float], code: str) -> bool:
    bound = TOLERANCE[code] * max(map(abs, expected))
    return len(found) == len(expected) and all(abs(a - b) <= bound for a, b in zip(found, expected))


class Buffers:
    """A launch's arguments on the GPU. The output's shadow holds the seeds, and the other shadows zeros."""

    def __init__(self, driver: Driver, at: list, is_active: list[bool], seeds: array) -> None:
        self.driver = driver
        self.primal: list = [c_int(x) if isinstance(x, int) else driver.upload(x) for x in at]
        initial = [array(x.typecode, [0]) * len(x) if active else None for x, active in zip(at, is_active)]
        self.shadows: list = [x and driver.upload(x) for x in initial[:-1] + [seeds]]
        self.gradient = [x for pair in zip(self.primal, self.shadows) for x in pair if x is not None]

    def free(self) -> None:
        for address in self.gradient:
            if not isinstance(address, c_int):
                self.driver.free(address)


def check(driver: Driver, name: str, kernel: c_void_p, expected: dict, is_active: list[bool]) -> bool:
    case = SMALL[name]
    code = case.arguments[-1].code
    at, seeds = [x if isinstance(x, int) else array(code, x) for x in expected["at"]], array(code, expected["seeds"])
    buffers = Buffers(driver, at, is_active, seeds)
    driver.launch(kernel, case, buffers.gradient)
    results = zip(buffers.primal + buffers.shadows, expected["args"] + expected["adjoints"])
    pairs: list = [(driver.download(x, code, len(wanted)), wanted) for x, wanted in results if isinstance(wanted, list)]
    buffers.free()
    if HAS_PEER:
        theirs, _ = peer.gradient(name, at[:-1], is_active, seeds, "cuda")
        pairs += zip((x.tolist() for x in theirs), filter(None, expected["adjoints"]))
    return all(agrees(found, wanted, code) for found, wanted in pairs)


def filled(shape: Array, seed: int) -> array:
    period = array(shape.code, shape._replace(length=min(shape.length, PERIOD)).values(seed))
    return (period * (shape.length // len(period) + 1))[: shape.length]


def measure(driver: Driver, name: str, kernels: list[c_void_p], is_active: list[bool]) -> tuple[bool, list[float]]:
    """Returns whether the large launch agrees with PyTorch, if that is installed, and the milliseconds."""
    case = LARGE[name]
    at: list = [filled(x, seed) if isinstance(x, Array) else x for seed, x in enumerate(case.arguments)]
    seeds = filled(case.arguments[-1], len(at))
    buffers, spare = Buffers(driver, at, is_active, seeds), driver.upload(seeds)

    def gradient() -> float:
        driver.copy(buffers.shadows[-1], spare, len(seeds) * seeds.itemsize)
        return driver.launch(kernels[1], case, buffers.gradient)

    gradient()
    inputs = [(x, shadow) for x, shadow in zip(at[:-1], buffers.shadows) if HAS_PEER and shadow]
    ours = [driver.download(shadow, x.typecode, len(x)) for x, shadow in inputs]
    times = [median(driver.launch(kernels[0], case, buffers.primal) for _ in range(REPEATS))]
    times.append(median(gradient() for _ in range(REPEATS)))
    buffers.free()
    driver.free(spare)
    if not HAS_PEER:
        return True, times
    theirs, _ = peer.gradient(name, at[:-1], is_active, seeds, "cuda")
    times.append(median(peer.gradient(name, at[:-1], is_active, seeds, "cuda")[1] for _ in range(REPEATS)))
    return all(peer.distance(*pair) <= TOLERANCE[seeds.typecode] for pair in zip(ours, theirs)), times


def main() -> int:
    driver, all_right = Driver(), True
    print(
        f"{driver.name}\n\n| Kernel | Gradient | Primal ms | Gradient ms | Ratio | PyTorch ms |\n|---|---|---|---|---|---|"
    )
    for name in SMALL:
        expected = json.loads((HERE / f"{name}.json").read_text())
        is_active = [adjoint is not None for adjoint in expected["adjoints"]]
        kernels = driver.kernels((HERE / f"{name}.ptx").read_bytes(), name, f"{name}_grad")
        is_right = check(driver, name, kernels[1], expected, is_active)
        is_right_at_scale, (primal, gradient, *theirs) = measure(driver, name, kernels, is_active)
        is_right &= is_right_at_scale
        cells = ["right" if is_right else "WRONG", f"{primal:.3f}", f"{gradient:.3f}", f"{gradient / primal:.1f}"]
        print(f"| `{name}` | {' | '.join(cells)} | {f'{theirs[0]:.3f}' if theirs else 'not installed'} |")
        all_right &= is_right
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
