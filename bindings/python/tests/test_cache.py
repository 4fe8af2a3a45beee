"""The cache compiles once, and never serves what is stale or damaged."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import adjoin
import pytest

LOAD = "import adjoin; print(adjoin.load('f.c', 'f', 'in x').grad(1))"


@pytest.fixture(autouse=True)
def project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """A folder with its own cache, and a clang that counts its runs and then runs `after.sh`, if there is one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ADJOIN_CACHE_DIR", "cache")
    monkeypatch.setenv("ADJOIN_CLANG", str(tmp_path / "clang"))
    write(
        "clang", f'#!/bin/sh\nclang-22 "$@" || exit\ncd {tmp_path}\necho "$@" >>runs\n[ ! -f after.sh ] || sh after.sh'
    )
    os.chmod("clang", 0o755)
    write("f.c", '#include <adjoin.h>\n#include "my headers/a.h"\ndouble f(double x) { return FACTOR * x; }')
    write("my headers/a.h", '#include "b.h"')
    write("my headers/b.h", "#define FACTOR 2")


def write(name: str, text: str) -> None:
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text + "\n")


def slope(name: str = "f.c", *flags: str) -> float:
    return float(adjoin.load(name, "f", "in x", flags=flags).grad(1))


def compilations() -> int:
    return Path("runs").read_text().count("-emit-llvm")


def in_new_process() -> "subprocess.Popen[str]":
    return subprocess.Popen([sys.executable, "-c", LOAD], stdout=subprocess.PIPE, text=True)


def test_equal_contents_are_compiled_once() -> None:
    assert slope() == 2
    Path("f.c").touch()
    shutil.copytree("my headers", "elsewhere/my headers")
    shutil.copy("f.c", "elsewhere")
    assert (slope(), slope("elsewhere/f.c"), in_new_process().communicate()[0], compilations()) == (2, 2, "2.0\n", 1)
    write("elsewhere/my headers/b.h", "#define FACTOR 3")
    assert (slope(), slope("elsewhere/f.c"), compilations()) == (2, 3, 2)


def test_a_change_to_the_source_a_header_or_the_flags_counts() -> None:
    assert slope() == 2
    before = os.stat("my headers/b.h")
    write("my headers/b.h", "#define FACTOR 3")
    os.utime("my headers/b.h", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert slope() == 3
    write("f.c", "#include <b.h>\ndouble f(double x) { return FACTOR * MORE * x; }")
    assert [slope("f.c", "-Imy headers", f"-DMORE={more}") for more in (2, 3)] == [6, 9]
    write("my headers/b.h", "#define FACTOR 5")
    assert slope("f.c", "-Imy headers", "-DMORE=2") == 10


def test_fortran_includes_and_modules_count() -> None:
    write("f.f90", "real(8) function f(x)\nuse constants\nreal(8) x\ninclude 'body.inc'\nend function")
    for factor, body, expected in [(2, "f = k * x", 2), (3, "f = k * x", 3), (3, "f = k * k * x", 9)]:
        write("body.inc", body)
        write("modules/constants.f90", f"module constants\nreal(8), parameter :: k = {factor}\nend module")
        subprocess.run(["flang-22", "-fsyntax-only", "constants.f90"], cwd="modules", check=True)
        assert slope("f.f90", "-I", "modules") == expected


def test_rust_modules_count() -> None:
    write("f.rs", "mod constants;\nfn f(x: f64) -> f64 { constants::K * x }")
    for factor in (2, 3):
        write("constants.rs", f"pub const K: f64 = {factor}.0;")
        assert slope("f.rs") == factor


def test_a_header_that_changes_during_the_build_is_not_recorded() -> None:
    write("after.sh", "rm after.sh; sleep 0.1; echo '#define FACTOR 3' >'my headers/b.h'")
    assert [slope(), slope()] == [2, 3]


def test_processes_that_start_together_compile_once() -> None:
    processes = [in_new_process() for _ in range(4)]
    assert [process.communicate()[0] for process in processes] == ["2.0\n"] * 4
    assert compilations() == 1


@pytest.mark.parametrize("pattern", ["*/*.so", "*/*.json"])
def test_a_damaged_entry_is_built_again(pattern: str) -> None:
    assert in_new_process().communicate()[0] == "2.0\n"
    (damaged,) = Path("cache").glob(pattern)
    os.truncate(damaged, damaged.stat().st_size // 2)
    assert (slope(), slope(), compilations()) == (2, 2, 2)


def test_a_failed_build_leaves_nothing() -> None:
    write("after.sh", "exit 1")
    with pytest.raises(adjoin.CompileError):
        slope()
    assert [path.name for path in Path("cache").glob("*/*")] == ["lock"]


def test_a_cache_that_cannot_be_written_is_explained() -> None:
    write("cache", "a file")
    with pytest.raises(adjoin.CompileError, match="set ADJOIN_CACHE_DIR"):
        slope()
