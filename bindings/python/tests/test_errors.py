"""Mistakes raise exceptions that say what is wrong."""

import re
import subprocess
from pathlib import Path
from typing import Any

import adjoin
import models
import numpy as np
import pytest
from models import GAIN, PROGRAMS, A, X, c


@pytest.mark.parametrize(
    "name, arguments, message",
    [
        ("layer", (A, X[:2], 1), "`x` must have the shape [n] with n = 3, but has the shape (2,)"),
        ("layer", (X, X, 1), "`a` must have the shape [m, n], but has the shape (3,)"),
        ("layer", (A, X, X), "`gain` must be a scalar"),
        ("layer", (A, X), "`gain` is missing: expected (a, x, gain)"),
        ("layer", (A, X, 1, 2), "got 4 arguments"),
        ("cubes", (X + 1j,), "`x` must hold float64, and complex128 cannot"),
        ("cubes", (["1"],), "`x` must hold float64"),
        ("cubes", (None,), "`x` must hold float64"),
        ("cubes", ([[1], [2, 3]],), "`x` cannot be converted to an array"),
        ("cubes", (np.ma.masked_array(X, [False, True, False]),), "`x` is a masked array"),
        ("decay", (2.5, 0.1, 1, X), "the size `steps` must be a plain integer"),
        ("decay", (-1, 0.1, 1, X), "the size `steps` must be from 0 to 2147483647, but is -1"),
        ("decay", (2**31, 0.1, 1, X), "the size `steps` must be from 0 to 2147483647"),
        ("sparse_product", ([0, 1], [0.5], [1], X), "`columns` must hold int32, and float64 cannot"),
        ("sparse_product", ([0, 1], [2**32], [1], X), "`columns` must hold int32, and 4294967296 does not fit"),
        ("sparse_product", ([], [], [], X), "but is -1, by the shape of `starts`"),
        ("flip", (2, 1, 1), "`negate` must hold bool, and 2 does not fit"),
    ],
)
def test_a_wrong_argument_is_named(name: str, arguments: tuple[Any, ...], message: str) -> None:
    with pytest.raises(adjoin.ArgumentError, match=re.escape(message)):
        c(name)(*arguments)


def test_wrong_keywords_and_seeds_are_named() -> None:
    layer = c("layer")
    for call, message in [
        (lambda: layer(A, X, 1, gain=1), "got `gain` twice"),
        (lambda: layer(A, X, 1, n=3), "there is no argument `n`"),
        (lambda: layer.grad(A, X, 1), "use vjp"),
        (lambda: layer.vjp((A, X, 1), (1, X)), "the cotangent of `y` must have the shape [m] with m = 2"),
        (lambda: layer.vjp((A, X, 1), 1), "`cotangents` must be a tuple of 2, for (the result, y)"),
        (lambda: layer.jvp((A, X, 1), (A.T, X, 1)), "the tangent of `a` must have the shape [m, n]"),
    ]:
        with pytest.raises(adjoin.ArgumentError, match=re.escape(message)):
            call()


@pytest.mark.parametrize(
    "name, signature, message",
    [
        ("cubes", "size n, input x[n]", "cannot read `input x[n]`"),
        ("cubes", "size n, in x[n +]", "cannot read `in x[n +]`"),
        ("cubes", "size n, in x[n / 2]", "may hold only"),
        ("cubes", "size n[2], in x[n]", "cannot have a shape"),
        ("cubes", "size x, in x[3]", "`x` is declared twice"),
        ("cubes", "const n, in x[n]", "uses `n`, so declare that as a size"),
        ("cubes", "size n, const x[n]", "nothing to differentiate by"),
        ("cubes", "in x[n]", "expected 2 declarations, one for each parameter of cubes(i32 n, ptr x), but got 1"),
        ("cubes", "in x[n], size n", "`x` is parameter 2 of the function, but 1 of the signature"),
        ("cubes", "size n, in float32 x[n]", "`x` is declared as float32, but the function uses it as float64"),
        ("cubes", "in n, in x[3]", "`n` is an integer, so it has no derivative"),
        ("cubes", "const n[2], in x[3]", "`n` is passed by value"),
        ("layer", "size m, size n, in a[m, n], out x[n], in gain, out y[m]", "never writes"),
        ("layer", "size m, size n, in a[m, n], in x[n], size gain, out y[m]", "cannot be a size"),
        ("layer", "size m, size n, in a[m, n], in x[n], in gain, out y[k]", "`k`, which no argument determines"),
        ("sparse_product", "size r, const s[r + 1], const c[k], in v[k], in x[n], work y[r]", "returns no float"),
        ("unused", "const ignored[2], in x", "give a dtype, as in `const float64 ignored`"),
    ],
)
def test_a_wrong_signature_is_explained(name: str, signature: str, message: str) -> None:
    with pytest.raises(adjoin.SignatureError, match=re.escape(message)):
        adjoin.load(PROGRAMS / "models.c", name, signature)


def test_a_declared_dtype_settles_what_the_code_does_not_show() -> None:
    assert adjoin.load(PROGRAMS / "models.c", "unused", "const float64 ignored[2], in x").grad([0, 0], 3) == 6


@pytest.mark.parametrize(
    "name, message",
    [
        ("cube", "did you mean one of these?\n  cubes"),
        ("by_value", "struct by value"),
        ("nested", "pointer to pointers"),
    ],
)
def test_a_function_that_cannot_be_called(name: str, message: str) -> None:
    with pytest.raises(adjoin.CompileError, match=re.escape(message)):
        adjoin.load(PROGRAMS / "models.c", name, "in x[3]")


def test_a_refusal_holds_the_diagnostic(tmp_path: Path) -> None:
    (tmp_path / "f.c").write_text("double measure(double);\ndouble f(double x) { return 2 * measure(x); }\n")
    with pytest.raises(adjoin.Refusal, match=r"(?s)active data reaches `measure`.*in f at \S*f.c:2:\d+\n  fix: "):
        adjoin.load(tmp_path / "f.c", "f", "in x")


def test_a_mode_that_is_refused_leaves_the_other() -> None:
    f = adjoin.load(PROGRAMS / "reverse_only.c", "f", "in x")
    assert f.value_and_grad(2.25) == (4.5, 4.25)
    with pytest.raises(adjoin.Refusal, match="`quantise`"):
        f.jvp(2.25, 1)


@pytest.mark.parametrize("name", ["f.c", "f.f90", "f.rs", "f.ll"])
def test_a_file_that_is_missing_or_does_not_compile(tmp_path: Path, name: str) -> None:
    with pytest.raises(FileNotFoundError, match=name):
        adjoin.load(tmp_path / name, "f", "in x")
    (tmp_path / name).write_text("nonsense (\n")
    with pytest.raises(adjoin.CompileError, match=name):
        adjoin.load(tmp_path / name, "f", "in x")


def test_a_missing_library_is_named_and_can_be_linked(tmp_path: Path) -> None:
    (tmp_path / "f.c").write_text("double factor(void);\ndouble f(double x) { return x * factor(); }\n")
    with pytest.raises(adjoin.CompileError, match="undefined symbol: factor.*link_flags"):
        adjoin.load(tmp_path / "f.c", "f", "in x")
    for factor in (3, 5):
        (tmp_path / "factor.c").write_text(f"double factor(void) {{ return {factor}; }}\n")
        subprocess.run(["clang-22", "-c", "-fPIC", "factor.c"], cwd=tmp_path, check=True)
        assert adjoin.load(tmp_path / "f.c", "f", "in x", link_flags=[str(tmp_path / "factor.o")]).grad(1) == factor


@pytest.mark.parametrize("language", ["cpp", "rs"])
def test_exceptions_and_panics_become_exceptions(language: str) -> None:
    layer = models.layer(language)
    for call in (lambda: layer(A, X, -1), lambda: layer.vjp((A, X, -1), (1, None))):
        with pytest.raises(adjoin.ExecutionError, match="`layer` threw"):
            call()
    models.assert_close(layer.vjp((A, X, GAIN), (1, None)), models.layer_vjp(1, 0))
