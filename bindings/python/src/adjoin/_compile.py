"""Turns a file into a shared library in the cache, and finds which other files went into it."""

import json
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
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

    sources: tuple[str, ...]
    folder: Path
    options: Sequence[str]
    flags: Sequence[str]
    link_flags: Sequence[str]
    suffix: str = ".so"
    """Of what it makes, which for a kernel is bitcode or PTX."""
    generated: str = ""
    """More C source."""
    wrapper: str = ""
    """C source whose `adjoin_wrapper` takes the place of the function."""

    @classmethod
    def of(cls, paths: Sequence[Path], options: Sequence[str], flags: Sequence[str], link_flags: Sequence[str]) -> Self:
        """Flags may hold paths that start from the current folder. Without any, one file's place does not matter."""
        if flags or link_flags or len(paths) > 1:
            return cls(tuple(str(path.absolute()) for path in paths), Path.cwd(), options, flags, link_flags)
        return cls((f"./{paths[0].name}",), paths[0].absolute().parent, options, flags, link_flags)

    def with_options(self, *options: str) -> Self:
        return replace(self, options=[*self.options, *options])

    def fetch(self) -> _cache.Product:
        contents = [_cache.digest_of((self.folder / source).read_bytes()) for source in self.sources]
        place = str(self.folder) if self.flags or self.link_flags else None
        link_flags = [*self.link_flags, *_openmp_runtime()]
        link_flags += _rust_runtime(self.folder) if any(source.endswith(".rs") for source in self.sources) else []
        program, variables = _tools.command().stat(), [os.environ.get(name) for name in _COMPILER_VARIABLES]
        recipe = [
            (contents, self.sources, self.generated, self.wrapper, place, self.options, self.flags, link_flags),
            (program.st_size, program.st_mtime_ns, _tools.processor(), variables),
        ]
        return _cache.fetch(recipe, self.folder, lambda library: self._build(library, link_flags), self.suffix)

    def _build(self, library: Path, link_flags: Sequence[str]) -> _cache.Build:
        files, options = [], [*self.options, *(f"--link={flag}" for flag in link_flags)]
        dependencies = [*self.sources, *(flag for flag in link_flags if (self.folder / flag).is_file())]
        for number, source in enumerate(self.sources):
            rules = library.with_name(f"{number}.d")
            files.append(str(self._compile_rust(source, rules)) if source.endswith(".rs") else source)
            dependencies += _prerequisites(rules) if rules.exists() else []
            dependencies += self._fortran_dependencies(source) if is_fortran(Path(source)) else []
        if self.generated:
            library.with_name("generated.c").write_text(self.generated)
            files.append(str(library.with_name("generated.c")))
        if self.wrapper:
            library.with_name("wrapper.c").write_text(self.wrapper)
            options.append(f"--wrapper={library.with_name('wrapper.c')}")
        arguments = ["bind", *files, "-o", str(library), *options, "--", *self._compiler_flags()]
        description = json.loads(_tools.run([_tools.command(), *arguments], self.folder))
        if "refusal" in description:
            raise Refusal(description["refusal"])
        if "mismatch" in description:
            raise SignatureError(description["mismatch"].replace("activities", "declarations", 1))
        read = [name for name in description.pop("files_read") if library.parent not in Path(name).parents]
        return _cache.Build(description, [*dependencies, *read])

    def _compiler_flags(self) -> list[str]:
        suffixes = {Path(source).suffix.lower() for source in self.sources}
        if suffixes & set(_FORTRAN_SUFFIXES):
            return ["-march=native", *self.flags]
        if suffixes & set(_CLANG_SUFFIXES):
            # A call that may set errno keeps its loop from being counted, and so its gradient from being vectorised.
            return ["-march=native", *(["-fno-math-errno"] if VECTOR_MATH in self.options else []), *self.flags]
        return [] if ".rs" in suffixes else list(self.flags)

    def _compile_rust(self, source: str, rules: Path) -> Path:
        bitcode = rules.with_suffix(".bc")
        name = re.sub(r"\W", "_", Path(source).stem)
        edition = [] if any(flag.startswith("--edition") for flag in self.flags) else ["--edition=2024"]
        outputs = [f"--emit=llvm-bc={bitcode},dep-info={rules}", "--out-dir", str(rules.parent)]
        _tools.run(
            ["rustc", source, f"--crate-name={name}", *_RUSTC_FLAGS, *edition, *outputs, *self.flags], self.folder
        )
        return bitcode

    def _fortran_dependencies(self, source: str) -> list[str]:
        """flang lists none, so this gives every place where it may find an included file or a module."""
        searched = re.findall(r"^-[IJ]\n?(.+)", "\n".join(self.flags), re.MULTILINE)
        found, unread = {Path(source)}, [Path(source)]
        while unread:
            file = unread.pop()
            text = (self.folder / file).read_text(errors="replace")
            names = _FORTRAN_INCLUDE.findall(text) + [f"{name.lower()}.mod" for name in _FORTRAN_USE.findall(text)]
            folders = [file.parent, Path(source).parent, Path(), *map(Path, searched)]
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
