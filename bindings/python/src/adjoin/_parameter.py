"""Reads a signature such as `size n, in x[n], out y[n]`, and holds it against the compiled function."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypedDict

import numpy as np

from ._errors import SignatureError
from ._extent import Extent

_DECLARATION = re.compile(
    r"""\s* (?P<role> in|inout|out|const|size|work) \s+
        (?: (?P<dtype> float16|float32|float64|complex64|complex128|bool|u?int(?:8|16|32|64)) \s+ )?
        (?P<name> [A-Za-z_]\w*) \s* (?P<shape> \[.*\])? \s*""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_COMPUTED_SIZE = re.compile(r"\s*size\s+(?P<formula>[^\[\]]+)")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")


class Role(StrEnum):
    IN = "in"
    INOUT = "inout"
    OUT = "out"
    CONST = "const"
    SIZE = "size"
    WORK = "work"
    SPENT = "spent"
    """Of a derivative that is differentiated again: it is active, starts as zeros, and is not wanted."""


RESULT = "the result"
INPUTS = (Role.IN, Role.INOUT)
OUTPUTS = (Role.OUT, Role.INOUT)
ACTIVE = (*INPUTS, Role.OUT, Role.SPENT)
GIVEN_ARRAYS = (*INPUTS, Role.CONST)


class Compiled(TypedDict):
    """What `adjoin bind` found out about a parameter."""

    name: str
    is_pointer: bool
    dtype: str | None
    is_written: bool


@dataclass(frozen=True)
class Declaration:
    """What the user says about a parameter."""

    role: Role
    name: str
    shape: tuple[Extent, ...]
    dtype: str | None
    formula: Extent | None = None
    """The value of a size such as `m * n`, whose name is that text."""


@dataclass(frozen=True, eq=False)
class Parameter:
    role: Role
    name: str
    shape: tuple[Extent, ...]
    dtype: np.dtype[Any]
    is_float: bool
    is_written: bool
    formula: Extent | None = None
    is_pointer: bool = False

    @property
    def label(self) -> str:
        """How a message names it."""
        return self.name if self.name == RESULT else f"`{self.name}`"

    def shape_at(self, sizes: Mapping[str, int]) -> tuple[int, ...]:
        return tuple([extent.at(sizes) for extent in self.shape])

    def __str__(self) -> str:
        shape = f"[{', '.join(map(str, self.shape))}]" if self.shape else ""
        return f"{self.role} {self.dtype} {self.name}{shape}"


def activities(declarations: Sequence[Declaration]) -> str:
    return "--args=" + ",".join("dup" if declaration.role in ACTIVE else "const" for declaration in declarations)


def sizes_in(parameter: Declaration | Parameter) -> set[str]:
    return {name for extent in (*parameter.shape, parameter.formula) if extent for name in extent.names}


def parse(signature: str) -> list[Declaration]:
    declarations = [_parse_one(text) for text in _COMMA_OUTSIDE_BRACKETS.split(signature.strip().removesuffix(","))]
    arrays = [declaration.name for declaration in declarations if declaration.role != Role.SIZE]
    for declaration in declarations:
        # A size may stand twice, as it does for two Rust slices of one length.
        if arrays.count(declaration.name) > (declaration.role != Role.SIZE):
            raise SignatureError(f"`{declaration.name}` is declared twice")
        if misused := sorted(sizes_in(declaration).intersection(arrays)):
            raise SignatureError(f"`{declaration.name}` uses `{misused[0]}`, so declare that as a size")
    if not any(declaration.role in INPUTS for declaration in declarations):
        raise SignatureError("there is nothing to differentiate by: declare a parameter as `in` or `inout`")
    return declarations


def _parse_one(text: str) -> Declaration:
    match = _DECLARATION.fullmatch(text)
    if not match and (computed := _COMPUTED_SIZE.fullmatch(text)):
        (formula,) = parse_shape(f"[{computed['formula']}]", text)
        return Declaration(Role.SIZE, str(formula), (), None, formula)
    if not match:
        raise SignatureError(
            f"cannot read `{text.strip()}`: expected a role ({', '.join(list(Role)[:-1])}), perhaps a dtype, a name and "
            "perhaps a shape, as in `in x[n, 3]`"
        )
    shape = parse_shape(match["shape"] or "[]", text)
    if match["role"] == Role.SIZE and shape:
        raise SignatureError(f"the size `{match['name']}` cannot have a shape: declare it as const")
    return Declaration(Role(match["role"]), match["name"], shape, match["dtype"])


def parse_shape(shape: str, declaration: str) -> tuple[Extent, ...]:
    try:
        axes = ast.parse(shape, mode="eval").body
    except SyntaxError:
        axes = None
    if not isinstance(axes, ast.List):
        raise SignatureError(f"cannot read `{declaration.strip()}`: expected lengths such as n or 2 * m + 1")
    return tuple(map(Extent.parse, axes.elts))


def resolve(declarations: Sequence[Declaration], compiled: Sequence[Compiled]) -> list[Parameter]:
    """Pairs the two by position. Names need not agree, since IR and Fortran often have none."""
    names = [parameter["name"] for parameter in compiled]
    for place, (declaration, name) in enumerate(zip(declarations, names, strict=True)):
        if declaration.role != Role.SIZE and declaration.name != name and declaration.name in names:
            raise SignatureError(
                f"`{declaration.name}` is parameter {names.index(declaration.name) + 1} of the function, "
                f"but {place + 1} of the signature"
            )
    return list(map(_resolve_one, declarations, compiled))


def _resolve_one(declaration: Declaration, compiled: Compiled) -> Parameter:
    role, name = declaration.role, declaration.name
    spelled = declaration.dtype or compiled["dtype"] or ("int64" if role == Role.SIZE else None)
    if spelled is None:
        raise SignatureError(
            f"the code does not show what `{name}` points to: give a dtype, as in `{role} float64 {name}`"
        )
    dtype, used = np.dtype(spelled), np.dtype(compiled["dtype"] or spelled)
    is_float = dtype.kind == "f"
    if is_float != (used.kind == "f") or dtype.itemsize != used.itemsize:
        raise SignatureError(f"`{name}` is declared as {dtype}, but the function uses it as {used}")
    if not compiled["is_pointer"] and (declaration.shape or role in (*OUTPUTS, Role.WORK)):
        raise SignatureError(f"`{name}` is passed by value, so it cannot be an array or an output")
    if role == Role.SIZE and dtype.kind not in "iu":
        raise SignatureError(f"`{name}` is a {dtype}, so it cannot be a size: declare it as in or const")
    if role in INPUTS and not is_float:
        raise SignatureError(f"`{name}` is an integer, so it has no derivative: declare it as const or size")
    if role == Role.OUT and not compiled["is_written"]:
        raise SignatureError(f"`{name}` is declared as out, but the function never writes to it")
    is_written, is_pointer = compiled["is_written"], compiled["is_pointer"]
    return Parameter(role, name, declaration.shape, dtype, is_float, is_written, declaration.formula, is_pointer)
