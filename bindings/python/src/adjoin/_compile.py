"""Turns a file into a shared library in the cache, and finds which other files went into it."""

import json
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from . import _cache, _tools
from ._errors import CompileError, Refusal, SignatureError

VECTOR_MATH = "--vector-math"

_CLANG_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++")
_FORTRAN_SUFFIXES = (".f", ".for", ".f77", ".f90", ".f95", ".f03", ".f08")
_COMPILER_VARIABLES = ("ADJOIN_CLANG", "ADJOIN_FLANG", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
# Every function is kept, and none is optimised yet, so each has its name and its parameters.
_RUSTC_FLAGS = (
    *("--crate-type=lib", "-Awarnings", "-O", "-Cno-prepopulate-passes", "-Clink-dead-code"),
    *("-Ccodegen-units=1", "-Cdebuginfo=line-tables-only", "-Ctarget-cpu=native"),
)
_FORTRAN_INCLUDE = re.compile(r"""include\s*["'<]([^"'>\n]+)""", re.IGNORECASE)
_FORTRAN_USE = re.compile(r"\b(?:use\b\s*(?:,\s*\w+\s*)?(?:::)?|submodule\s*\()[\s&]*(\w+)", re.IGNORECASE)


def is_fortran(path: Path) -> bool:
    return path.suffix.lower() in _FORTRAN_SUFFIXES


@dataclass(frozen=True)
class Job:
    """One run of `adjoin bind`."""

    source: str
    folder: Path
    options: Sequence[str]
    flags: Sequence[str]
    link_flags: Sequence[str]
    suffix: str = ".so"
    """Of what it makes, which for a kernel is bitcode or PTX."""

    @classmethod
    def of(cls, path: Path, options: Sequence[str], flags: Sequence[str], link_flags: Sequence[str]) -> Self:
        """Flags may hold paths that start from the current folder. Without any, the file's place does not matter."""
        if flags or link_flags:
            return cls(str(path.absolute()), Path.cwd(), options, flags, link_flags)
        return cls(f"./{path.name}", path.absolute().parent, options, flags, link_flags)

    def fetch(self) -> _cache.Product:
        contents = _cache.digest_of((self.folder / self.source).read_bytes())
        place = str(self.folder) if self.flags or self.link_flags else None
        link_flags = [*self.link_flags, *_openmp_runtime()]
        link_flags += _rust_runtime(self.folder) if self.source.endswith(".rs") else []
        program, variables = _tools.command().stat(), [os.environ.get(name) for name in _COMPILER_VARIABLES]
        recipe = [
            (contents, self.source, place, self.options, self.flags, link_flags),
            (program.st_size, program.st_mtime_ns, _tools.processor(), variables),
        ]
        return _cache.fetch(recipe, self.folder, lambda library: self._build(library, link_flags), self.suffix)

    def _build(self, library: Path, link_flags: Sequence[str]) -> _cache.Build:
        source, flags = self.source, self.flags
        rules = library.with_name("rules.d")
        dependencies = [self.source, *(flag for flag in link_flags if (self.folder / flag).is_file())]
        if source.endswith(".rs"):
            source, flags = str(self._compile_rust(rules)), []
        elif is_fortran(Path(source)):
            flags = ["-march=native", *flags]
            dependencies += self._fortran_dependencies()
        elif source.lower().endswith(".cu"):
            flags = [*flags, "-MD", "-MF", str(rules), "-MT", "library"]
        elif Path(source).suffix.lower() in _CLANG_SUFFIXES:
            # A call that may set errno keeps its loop from being counted, and so its gradient from being vectorised.
            no_errno = ["-fno-math-errno"] if VECTOR_MATH in self.options else []
            flags = ["-march=native", *no_errno, *flags, "-MD", "-MF", str(rules), "-MT", "library"]
        links = [f"--link={flag}" for flag in link_flags]
        arguments = ["bind", source, "-o", str(library), *self.options, *links, "--", *flags]
        description = json.loads(_tools.run([_tools.command(), *arguments], self.folder))
        if "refusal" in description:
            raise Refusal(description["refusal"])
        if "mismatch" in description:
            raise SignatureError(description["mismatch"].replace("activities", "declarations", 1))
        if rules.exists():
            dependencies += _prerequisites(rules)
        return _cache.Build(description, dependencies)

    def _compile_rust(self, rules: Path) -> Path:
        bitcode = rules.with_name("module.bc")
        name = re.sub(r"\W", "_", Path(self.source).stem)
        edition = [] if any(flag.startswith("--edition") for flag in self.flags) else ["--edition=2024"]
        outputs = [f"--emit=llvm-bc={bitcode},dep-info={rules}", "--out-dir", str(rules.parent)]
        _tools.run(
            ["rustc", self.source, f"--crate-name={name}", *_RUSTC_FLAGS, *edition, *outputs, *self.flags], self.folder
        )
        return bitcode

    def _fortran_dependencies(self) -> list[str]:
        """flang lists none, so this gives every place where it may find an included file or a module."""
        searched = re.findall(r"^-[IJ]\n?(.+)", "\n".join(self.flags), re.MULTILINE)
        found, unread = {Path(self.source)}, [Path(self.source)]
        while unread:
            file = unread.pop()
            text = (self.folder / file).read_text(errors="replace")
            names = _FORTRAN_INCLUDE.findall(text) + [f"{name.lower()}.mod" for name in _FORTRAN_USE.findall(text)]
            folders = [file.parent, Path(self.source).parent, Path(), *map(Path, searched)]
            places = {Path(os.path.normpath(folder / name)) for name in names for folder in folders} - found
            found |= places
            unread += [place for place in places if (self.folder / place).is_file()]
        return sorted(map(str, found))


def _openmp_runtime() -> list[str]:
    """Offers the linker the environment's own copy, such as conda's, since a second copy would abort the process."""
    for folder in (Path(sys.prefix, "lib"), Path(sys.base_prefix, "lib")):
        for name in ("libomp.so", "libiomp5.so"):
            if (folder / name).is_file():
                return [str(folder / name), f"-Wl,-rpath,{folder}"]
    return []


def _rust_runtime(folder: Path) -> list[str]:
    """Link flags for the standard library, whose name also tells one rustc from another."""
    libraries = Path(_tools.run(["rustc", "--print=target-libdir"], folder).strip())
    for library in libraries.glob("libstd-*.so"):
        return [f"-L{libraries}", f"-l:{library.name}", f"-Wl,-rpath,{libraries}"]
    raise CompileError(f"this rustc has no shared standard library in {libraries}: use one from rustup")


def _prerequisites(rules: Path) -> list[str]:
    """Reads the first rule of a makefile."""
    rule = os.fsdecode(rules.read_bytes()).replace("\\\n", " ").partition("\n")[0].partition(": ")[2]
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in re.findall(r"(?:\\ |\S)+", rule)]
