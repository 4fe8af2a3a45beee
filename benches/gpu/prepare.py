"""Writes each kernel's PTX, the CPU executor's results and the launcher into a folder.

Usage: prepare.py ADJOIN FOLDER ARCH. Prints what each kernel and its gradient take.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from cases import SMALL, Array, Case

HERE = Path(__file__).resolve().parent


def run(*command: object) -> subprocess.CompletedProcess:
    finished = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if finished.returncode:
        sys.exit(finished.stderr)
    return finished


def prepare(adjoin: str, folder: Path, arch: str, name: str, case: Case) -> None:
    source = HERE.parent.parent / "examples" / "kernels" / f"{name}.cu"
    activities = source.read_text().splitlines()[1].removeprefix("// args: ")
    kernel = [source, "--fn", name, "--args"]
    written = run(adjoin, "grad", *kernel, activities, "--gpu", arch, "--resources", "-o", folder / f"{name}.ptx")

    at = [given.values(seed) if isinstance(given, Array) else given for seed, given in enumerate(case.arguments)]
    seeds = case.arguments[-1].values(len(at))
    point = folder / "at.json"
    point.write_text(json.dumps(at))
    launch = [
        "--grid",
        "{},{}".format(*case.grid),
        "--block",
        "{},{}".format(*case.block),
        "--json",
        "--at",
        f"@{point}",
    ]
    shadows = json.dumps([None] * (len(at) - 1) + [seeds])
    gradient = json.loads(run(adjoin, "run", *kernel, activities, *launch, "--shadows", shadows, "--races").stdout)
    primal = json.loads(run(adjoin, "run", *kernel, ",".join(["const"] * len(at)), *launch).stdout)
    point.unlink()
    (folder / f"{name}.json").write_text(json.dumps({"at": at, "seeds": seeds, **gradient}))

    costs = zip(*re.findall(r"(\d+) registers, (\d+) bytes local, (\d+) bytes shared", written.stderr))
    cells = [" / ".join(map(str, pair)) for pair in [*costs, (primal["atomics"], gradient["atomics"])]]
    warps = case.grid[0] * case.grid[1] * case.block[0] * case.block[1] // 32
    print(f"| `{name}` | {' | '.join(cells)} | {warps} |")


def main(adjoin: str, folder: Path, arch: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    print("| Kernel | Registers | Local bytes | Shared bytes | Atomics | Warps |\n|---|---|---|---|---|---|")
    for name, case in SMALL.items():
        prepare(adjoin, folder, arch, name, case)
    for script in ["run.py", "cases.py", "driver.py", "peer.py"]:
        shutil.copy(HERE / script, folder)
    print(f"\nCopy {folder} to a machine with an NVIDIA GPU, and run: python3 {folder.name}/run.py")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
