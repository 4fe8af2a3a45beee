"""The length of one axis, as an expression in the sizes."""

import ast
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from ._errors import SignatureError

_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv}


@dataclass(frozen=True)
class Extent:
    """Is evaluated with Python's operators alone, so PyTorch's symbolic integers pass through."""

    tree: ast.expr
    names: frozenset[str]

    @classmethod
    def parse(cls, tree: ast.expr) -> Self:
        for node in ast.walk(tree):
            is_integer = isinstance(node, ast.Constant) and type(node.value) is int
            if not (is_integer or isinstance(node, (ast.Name, ast.Load, ast.BinOp, *_OPERATORS))):
                raise SignatureError(f"the length `{ast.unparse(tree)}` may hold only sizes, integers, +, -, * and //")
        return cls(tree, frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name)))

    def __str__(self) -> str:
        return ast.unparse(self.tree)

    def at(self, sizes: Mapping[str, int]) -> int:
        return _evaluate(self.tree, sizes)

    def is_linear_in(self, name: str) -> bool:
        return _degree(self.tree, name) == 1

    def solve(self, name: str, length: int, sizes: Mapping[str, int]) -> int:
        """The size that gives this length, if any does. The extent is linear in it."""
        if isinstance(self.tree, ast.Name):
            return length
        offset = self.at({**sizes, name: 0})
        slope = self.at({**sizes, name: 1}) - offset
        return (length - offset) // slope if slope != 0 else 0


def _evaluate(tree: ast.expr, sizes: Mapping[str, int]) -> int:
    if isinstance(tree, ast.Name):
        return sizes[tree.id]
    if isinstance(tree, ast.BinOp):
        value: int = _OPERATORS[type(tree.op)](_evaluate(tree.left, sizes), _evaluate(tree.right, sizes))
        return value
    assert isinstance(tree, ast.Constant) and isinstance(tree.value, int)
    return tree.value


def _degree(tree: ast.expr, name: str) -> int:
    """A quotient of the size counts as quadratic, since it cannot be undone either."""
    if not isinstance(tree, ast.BinOp):
        return isinstance(tree, ast.Name) and tree.id == name
    left, right = _degree(tree.left, name), _degree(tree.right, name)
    if isinstance(tree.op, ast.FloorDiv):
        return 2 * (left + right)
    return left + right if isinstance(tree.op, ast.Mult) else max(left, right)
