"""What a function takes and gives in Python, and how its sizes follow from its arguments."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError, SignatureError
from ._extent import Extent
from ._parameter import GIVEN_ARRAYS, INPUTS, OUTPUTS, RESULT, Parameter, Role, sizes_in

Order = Literal["C", "F"]
Sizes = dict[str, int]
Shape = tuple[int, ...]


class Signature:
    def __init__(self, parameters: Sequence[Parameter], result_dtype: str | None, order: Order) -> None:
        self.parameters, self.order = parameters, order
        self.result = None
        if result_dtype:
            dtype = np.dtype(result_dtype)
            self.result = Parameter(Role.OUT, RESULT, (), dtype, dtype.kind == "f", is_written=True)
        self.inputs = [parameter for parameter in parameters if parameter.role in INPUTS]
        self.outputs = [self.result] if self.result else []
        self.outputs += [parameter for parameter in parameters if parameter.role in OUTPUTS]
        # PyTorch's gradcheck loses count if an integer comes before a float.
        self.outputs.sort(key=lambda output: not output.is_float)
        self.float_outputs = [output for output in self.outputs if output.is_float]
        if not self.float_outputs:
            raise SignatureError("the function returns no float: declare the array that it writes as out or inout")

        self._limits = [(size.name, int(np.iinfo(size.dtype).max)) for size in parameters if size.role == Role.SIZE]
        self._inferences = _plan_inferences([parameter for parameter in parameters if parameter.role in GIVEN_ARRAYS])
        by_name = {
            parameter.name: parameter for parameter in parameters if parameter.role in (*GIVEN_ARRAYS, Role.SIZE)
        }
        self._formulas = {size.name: size.formula for size in parameters if size.formula}
        determined = self._inferences.keys() | self._formulas.keys()
        self.arguments = [parameter for name, parameter in by_name.items() if name not in determined]
        for parameter in parameters:
            if unknown := sorted(sizes_in(parameter) - by_name.keys() - determined):
                raise SignatureError(f"`{parameter.name}` uses `{unknown[0]}`, which no argument determines")

    def bind(self, positional: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """One value for each argument, in order."""
        names = [argument.name for argument in self.arguments]
        rest = names[len(positional) :]
        if len(positional) > len(names):
            problem = f"got {len(positional)} arguments"
        elif extra := [name for name in named if name not in rest]:
            problem = f"got `{extra[0]}` twice" if extra[0] in names else f"there is no argument `{extra[0]}`"
        elif missing := [name for name in rest if name not in named]:
            problem = f"`{missing[0]}` is missing"
        else:
            return [*positional, *[named[name] for name in rest]]
        raise ArgumentError(f"{problem}: expected ({', '.join(names)})")

    def outline(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """Each size that is given, and the shape of each array, which may be of any framework."""
        pairs = zip(self.arguments, values, strict=True)
        return tuple([value if argument.role == Role.SIZE else tuple(value.shape) for argument, value in pairs])

    def measure(self, outline: Sequence[Any]) -> Sizes:
        """Finds the sizes, and checks every shape."""
        given = {argument.name: value for argument, value in zip(self.arguments, outline, strict=True)}
        sizes = {argument.name: given[argument.name] for argument in self.arguments if argument.role == Role.SIZE}
        arrays = [argument for argument in self.arguments if argument.role != Role.SIZE]
        for array in arrays:
            if len(given[array.name]) != len(array.shape):
                raise wrong_shape(f"`{array.name}`", array, given[array.name], {})
        for name, (array, axis) in self._inferences.items():
            sizes[name] = array.shape[axis].solve(name, given[array.name][axis], sizes)
        for array in arrays:
            if given[array.name] != array.shape_at(sizes):
                raise wrong_shape(f"`{array.name}`", array, given[array.name], sizes)
        for name, formula in self._formulas.items():
            sizes[name] = formula.at(sizes)
        for name, limit in self._limits:
            if not 0 <= sizes[name] <= limit:
                source = f", by the shape of `{self._inferences[name][0].name}`" if name in self._inferences else ""
                raise ArgumentError(f"the size `{name}` must be from 0 to {limit}, but is {sizes[name]}{source}")
        for array in self.parameters:
            if array.role in (Role.OUT, Role.WORK) and any(length < 0 for length in array.shape_at(sizes)):
                raise ArgumentError(
                    f"`{array.name}` would have the shape {array.shape_at(sizes)}{_where(array.shape, sizes)}"
                )
        return sizes


def _plan_inferences(arrays: Sequence[Parameter]) -> dict[str, tuple[Parameter, int]]:
    """For each size that shapes determine, the axis to read it from, in an order that works."""
    axes = [(array, axis, extent) for array in arrays for axis, extent in enumerate(array.shape)]
    axes.sort(key=lambda entry: (len(entry[2].names), not str(entry[2]).isidentifier()))
    plan: dict[str, tuple[Parameter, int]] = {}
    for _ in axes:
        for array, axis, extent in axes:
            unknown = list(extent.names - plan.keys())
            if len(unknown) == 1 and extent.is_linear_in(unknown[0]):
                plan[unknown[0]] = array, axis
    return plan


def wrong_shape(what: str, parameter: Parameter, shape: Shape, sizes: Sizes) -> ArgumentError:
    expected = f"have the shape [{', '.join(map(str, parameter.shape))}]" if parameter.shape else "be a scalar"
    return ArgumentError(f"{what} must {expected}{_where(parameter.shape, sizes)}, but has the shape {shape}")


def _where(shape: Sequence[Extent], sizes: Sizes) -> str:
    known = [f"{name} = {size}" for name, size in sizes.items() if any(name in extent.names for extent in shape)]
    return f" with {', '.join(known)}" if known else ""


def as_size(parameter: Parameter, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ArgumentError(f"the size `{parameter.name}` must be a plain integer, but got {value!r:.80}") from None


def check_kind(what: str, parameter: Parameter, kind: str, dtype: object) -> None:
    """Any real number converts to a float, and only an integer to an integer. `kind` is NumPy's letter."""
    if kind not in ("biuf" if parameter.is_float else "biu"):
        raise ArgumentError(f"{what} must hold {parameter.dtype}, and {dtype} cannot be converted to that")


def as_array(what: str, parameter: Parameter, value: Any, order: Order) -> NDArray[Any]:
    """The same memory, if its dtype and layout are right, and otherwise a copy."""
    if type(value) is not np.ndarray:
        if isinstance(value, np.ma.MaskedArray):
            raise ArgumentError(f"{what} is a masked array, whose mask would be lost: use its filled()")
        try:
            value = np.asarray(value)
        except (TypeError, ValueError, RuntimeError) as error:
            raise ArgumentError(f"{what} cannot be converted to an array: {error}") from error
    if value.dtype != parameter.dtype and value.size:
        check_kind(what, parameter, value.dtype.kind, value.dtype)
        if not parameter.is_float and (lost := value[value.astype(parameter.dtype) != value]).size:
            raise ArgumentError(f"{what} must hold {parameter.dtype}, and {lost[0]} does not fit that")
    array = np.asarray(value, parameter.dtype, order)
    return array if array.flags.aligned else array.copy(order)


def packed(values: Sequence[Any]) -> Any:
    """One value stands alone, and several make a tuple."""
    return values[0] if len(values) == 1 else tuple(values)
