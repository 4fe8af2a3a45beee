"""Keeps shared libraries on disk, by the content of all that they were made from.

A recipe's digest names a folder. Each build adds to it a library, and then a record of the files that the compiler
read. Both are named by their own digests and put in place by a rename, so a damaged or partial entry is a miss.
"""

import fcntl
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._errors import CompileError


@dataclass(frozen=True)
class Product:
    library: Path
    description: Any


@dataclass(frozen=True)
class Build:
    description: Any
    dependencies: Sequence[str]
    """The files that were read or looked for. Relative ones are in the working folder."""


def fetch(recipe: object, working_folder: Path, build: Callable[[Path], Build], suffix: str = ".so") -> Product:
    """`build` writes a library to the path that it is given, which is in a scratch folder."""
    folder = _root() / digest_of(json.dumps(recipe).encode())
    if product := _find(folder, working_folder):
        return product
    with _locked(folder) as scratch:
        if product := _find(folder, working_folder):
            return product
        started = scratch.stat().st_ctime_ns
        built = build(scratch / f"library{suffix}")
        library = _publish(scratch / f"library{suffix}", folder)
        digests = {name: file_digest(working_folder / name) for name in built.dependencies}
        # The compiler may have read the older text of a file that has changed since it started.
        if all(
            digest is None or (working_folder / name).stat().st_ctime_ns <= started for name, digest in digests.items()
        ):
            record = scratch / "record.json"
            record.write_text(
                json.dumps({"library": library.name, "digests": digests, "description": built.description})
            )
            _publish(record, folder)
        return Product(library, built.description)


def file_digest(path: Path) -> str | None:
    try:
        return digest_of(path.read_bytes())
    except OSError:
        return None


def digest_of(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:32]


def _root() -> Path:
    if chosen := os.environ.get("ADJOIN_CACHE_DIR"):
        return Path(chosen).absolute()
    general = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (general if general.is_absolute() else Path.home() / ".cache") / "adjoin" / "python"


def _find(folder: Path, working_folder: Path) -> Product | None:
    for path in filter(_is_intact, folder.glob("*.json")):
        record = json.loads(path.read_bytes())
        library = folder / record["library"]
        is_current = all(file_digest(working_folder / name) == digest for name, digest in record["digests"].items())
        if is_current and _is_intact(library):
            return Product(library, record["description"])
    return None


def _is_intact(path: Path) -> bool:
    return file_digest(path) == path.stem


def _publish(staged: Path, folder: Path) -> Path:
    return staged.replace(folder / f"{file_digest(staged)}{staged.suffix}")


@contextmanager
def _locked(folder: Path) -> Iterator[Path]:
    """Gives a scratch folder on the same file system. The lock only saves others from building the same thing."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((folder / "lock").open("w"))
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
                # Closing is not enough, since a process that was forked meanwhile shares the file.
                stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="building-", dir=folder))
        except OSError as error:
            problem = f"cannot write to the cache {folder.parent}: {error.strerror}"
            raise CompileError(f"{problem}; set ADJOIN_CACHE_DIR to another folder") from error
        yield Path(scratch)
