"""The shape of a kernel's launch, in terms of the sizes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from ._errors import ArgumentError, SignatureError
from ._extent import Extent
from ._parameter import Declaration, Role, parse_shape, sizes_in
from ._signature import Sizes

Axes = int | str | Sequence[int | str]


class Launch(NamedTuple):
    grid: list[int]
    block: list[int]
    shared_bytes: int

    @property
    def is_empty(self) -> bool:
        return 0 in self.grid


@dataclass(frozen=True)
class LaunchShape:
    grid: Sequence[Extent]
    block: Sequence[Extent]
    shared_bytes: Extent

    @classmethod
    def parse(cls, grid: Axes, block: Axes, shared: int | str, declarations: Sequence[Declaration]) -> Self:
        known = {name for declared in declarations for name in sizes_in(declared)}
        known |= {declared.name for declared in declarations if declared.role == Role.SIZE}

        def extents(what: str, given: Axes, most: int) -> Sequence[Extent]:
            text = ", ".join(map(str, given)) if isinstance(given, (list, tuple)) else str(given)
            axes = parse_shape(f"[{text}]", text)
            if not 1 <= len(axes) <= most:
                raise SignatureError(f"`{what}` has {len(axes)} lengths, and may have {most}")
            if unknown := sorted({name for axis in axes for name in axis.names} - known):
                raise SignatureError(f"`{what}` uses `{unknown[0]}`, which is no size")
            return axes

        return cls(extents("grid", grid, 3), extents("block", block, 3), extents("shared", shared, 1)[0])

    def __str__(self) -> str:
        return f"{list(map(str, self.grid))} {list(map(str, self.block))} {self.shared_bytes}"

    def at(self, sizes: Sizes) -> Launch:
        grid, block = ([*(int(axis.at(sizes)) for axis in axes), 1, 1][:3] for axes in (self.grid, self.block))
        launch = Launch(grid, block, int(self.shared_bytes.at(sizes)))
        if not all(0 <= number < 2**31 for number in (*grid, *block, launch.shared_bytes)):
            raise ArgumentError(f"these sizes give {launch}, which is out of range")
        return launch
