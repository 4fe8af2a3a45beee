"""Complex parameters. The compiled function sees each as real numbers, with one more axis for the two parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._parameter import Declaration, Parameter, parse_shape
from ._signature import Order, Signature, packed

_PARTS = {"complex64": "float32", "complex128": "float64"}


@dataclass(frozen=True)
class Pairs:
    names: frozenset[str]
    axis: int

    @classmethod
    def of(cls, declarations: Sequence[Declaration], order: Order) -> "Pairs":
        return cls(frozenset(given.name for given in declarations if given.dtype in _PARTS), -1 if order == "C" else 0)

    def as_real(self, given: Declaration) -> Declaration:
        if given.dtype not in _PARTS:
            return given
        two = parse_shape("[2]", given.name)
        return replace(given, dtype=_PARTS[given.dtype], shape=given.shape + two if self.axis else two + given.shape)

    def split(self, parameters: Sequence[Parameter], values: Sequence[Any], split: Any = None) -> list[Any]:
        """`split` takes a value and an axis, for a framework's arrays."""
        return [
            (split or _split)(value, self.axis) if given.name in self.names and value is not None else value
            for given, value in zip(parameters, values, strict=True)
        ]

    def join(self, parameters: Sequence[Parameter], values: Sequence[Any], join: Any = None) -> Any:
        """Also packs them."""
        pairs = zip(parameters, values, strict=True)
        return packed(
            [(join or _join)(value, self.axis) if given.name in self.names else value for given, value in pairs]
        )

    def around(self, call: Any, signature: Signature, split: Any, join: Any) -> Any:
        """The same function of a framework's, on its complex arrays."""

        def complex_call(*args: Any, **kwargs: Any) -> Any:
            outputs = call(*self.split(signature.arguments, signature.bind(args, kwargs), split))
            return self.join(signature.outputs, outputs if isinstance(outputs, tuple) else [outputs], join)

        return complex_call if self.names else call


def _split(value: Any, axis: int) -> Any:
    return np.stack([np.real(value), np.imag(value)], axis)


def _join(value: Any, axis: int) -> Any:
    joined = np.empty(np.moveaxis(value, axis, 0).shape[1:], np.result_type(value, np.complex64))
    joined.real, joined.imag = np.moveaxis(value, axis, 0)
    return joined[()]
