"""Finds and runs the `adjoin` command and the compilers."""

import functools
import os
import shutil
import subprocess
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from ._errors import CompileError


@functools.cache
def command() -> Path:
    """The program that came in the wheel. Its environment need not be activated."""
    for file in metadata.files("adjoin") or []:
        if file.name == "adjoin":
            # `pip install --target` moves scripts without recording it.
            for path in (Path(file.locate()), Path(__file__).parents[1] / "bin" / "adjoin"):
                if path.is_file():
                    return path.resolve()
    raise CompileError("the `adjoin` program is missing from this installation: install the wheel again")


def c_compiler() -> str:
    for name in (os.environ.get("ADJOIN_CLANG"), "clang-22", "cc"):
        if name and (path := shutil.which(name)):
            return path
    raise CompileError("cannot find a C compiler: install clang-22, or set ADJOIN_CLANG to its path")


@functools.cache
def processor() -> str:
    """Code is compiled for this processor's features, and machines that differ may share a home folder."""
    with open("/proc/cpuinfo") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")


def run(arguments: Sequence[str | Path], folder: Path) -> str:
    try:
        done = subprocess.run(
            arguments,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise CompileError(f"cannot run {arguments[0]}: {error.strerror}") from error
    if done.returncode == 127 and "libLLVM" in done.stderr:
        raise CompileError(f"adjoin needs LLVM 22: install clang-22\n{done.stderr.strip()}")
    if done.returncode != 0:
        message = done.stderr.strip().removeprefix("error: ")
        raise CompileError(message or f"{arguments[0]} ended with status {done.returncode}")
    return done.stdout
