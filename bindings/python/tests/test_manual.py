"""What a new user does: installs the wheel, follows the README and the manual, and runs the example."""

import json
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from models import ROOT


def run(folder: Path, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def blocks(page: str, language: str) -> list[str]:
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert found
    return found


def replay(folder: Path, python: str | Path, page: str) -> None:
    (folder / "session.txt").write_text("\n".join(blocks(page, "pycon")))
    run(folder, python, "-m", "doctest", "-o", "ELLIPSIS", "session.txt")


def test_the_wheel_works_in_a_new_environment(tmp_path: Path) -> None:
    wheel = json.loads(metadata.distribution("adjoin").read_text("direct_url.json") or "")["url"]
    run(tmp_path, sys.executable, "-m", "venv", "--without-pip", "new")
    run(tmp_path, sys.executable, "-m", "pip", "--python", "new/bin/python", "install", "--no-compile", wheel)
    (tmp_path / "examples").mkdir()
    shutil.copy(ROOT / "examples/rosenbrock.c", tmp_path / "examples")

    replay(tmp_path, "new/bin/python", "README.md")
    run(tmp_path, "new/bin/adjoin", "check", "examples/rosenbrock.c", "--fn=rosenbrock", "--at=[2, [1, 2]]")
    assert Path(run(tmp_path, "new/bin/adjoin", "plugin").strip()) == tmp_path / "new/bin/adjoin-plugin"
    code = "import adjoin; adjoin.load('examples/rosenbrock.c', 'rosenbrock', 'size n, in x[n]').torch"
    missing = subprocess.run(["new/bin/python", "-c", code], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "pip install torch" in missing.stderr


def test_the_manual_prints_what_it_shows(tmp_path: Path) -> None:
    (tmp_path / "decay.c").write_text(blocks("docs/python.md", "c")[0])
    replay(tmp_path, sys.executable, "docs/python.md")


def test_the_example_learns(tmp_path: Path) -> None:
    printed = run(tmp_path, sys.executable, ROOT / "examples/pytorch/train.py")
    guessing, network = map(float, re.findall(r"([\d.]+)%", printed))
    assert network < 0.55 * guessing
    assert (tmp_path / "predator_prey.png").read_bytes().startswith(b"\x89PNG")
