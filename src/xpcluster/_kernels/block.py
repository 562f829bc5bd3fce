"""A block of rows, and the primitives that work on one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

from xpcluster._arrays import Array, namespace, take_rows
from xpcluster._kernels.space import Space

# The columns of a `group_sum` table. With w a row's weight and t its offset from the group's anchor, a row that
# joins adds w, w|t|², w, w|t|² and wt. A row that leaves subtracts them, but for the two traffic columns, which
# grow either way: they measure how much has passed through the sums, and so how much rounding these carry.
WEIGHT, SQUARES, WEIGHT_TRAFFIC, SQUARES_TRAFFIC, OFFSETS = range(5)

# Outside this range, a sum of squares in float32 may have overflowed or lost digits, and is done again in float64.
SAFE_SQUARES = 1e-30, 1e38


class Kernels(Protocol):
    """Centres, anchors and points are float64 rows in the block's space. Labels are int32."""

    def largest(self, block: "Block") -> float:
        """The greatest magnitude among the stored values; not finite if any of them is not."""

    def nearest(self, block: "Block", centers: Array, cache: Any = None) -> tuple[Array, Any]:
        """Each row's nearest centre by float64 differences, the first of equals, and a cache for the next call.

        The cache only saves time, and keeps within `block.spare` bytes. The labels are a new array.
        """

    def group_sum(self, block: "Block", anchors: Array, labels: Array, previous: Array | None) -> Array:
        """How each group's sums change as rows go from `previous` (None: no group) to `labels`: (k, OFFSETS + d)."""

    def own_distances(self, block: "Block", centers: Array, labels: Array) -> Array:
        """The squared distance from each row to the centre that its label names, in float64."""

    def distances(self, block: "Block", points: Array) -> Array:
        """The distance from each row to each point, by differences, in `block.type_for(points)`."""


@dataclass(frozen=True)
class Block:
    """Consecutive rows as they are stored, with all that a primitive needs to work on them."""

    data: Array
    weights: Array | None
    start: int  # The number of the first row.
    space: Space
    kernels: Kernels
    scratch: int  # Bytes for the temporaries of one call.
    spare: int  # Bytes for caches that last from call to call.

    def __len__(self) -> int:
        return int(self.data.shape[0])

    @property
    def width(self) -> int:
        return int(self.data.shape[1])

    @cached_property
    def xp(self) -> Any:
        return namespace(self.data)

    @cached_property
    def float_type(self) -> Any:
        """The narrowest type that holds the points exactly."""
        xp, stored = self.xp, self.data.dtype
        if stored in (xp.float32, xp.float64):  # The common cases, which `isdtype` is slow to tell.
            narrow = stored == xp.float32
        elif xp.isdtype(stored, "real floating"):
            narrow = xp.finfo(stored).bits <= 32
        else:
            narrow = stored == xp.bool or xp.iinfo(stored).bits <= 16
        return xp.float32 if narrow and self.space.plain else xp.float64

    def type_for(self, points: Array) -> Any:
        """The narrowest type that holds both these rows and other points exactly."""
        xp = self.xp
        if self.float_type == xp.float64 or not xp.max(xp.abs(points)) < SAFE_SQUARES[1]:
            return xp.float64
        return xp.float32 if xp.all(xp.astype(xp.astype(points, xp.float32), xp.float64) == points) else xp.float64

    def once(self) -> "Block":
        """The block for a call that will not be repeated, and so should cache nothing."""
        return replace(self, spare=0)

    def points(self, index: Array | None = None) -> Array:
        """The rows, or those of `index`, in float64 and in the block's space."""
        return self.space.enter(self.data if index is None else take_rows(self.data, index))

    def weigh(self, values: Array) -> Array:
        """Values, one or several for each row, times the rows' weights."""
        if self.weights is None:
            return values
        return values * (self.weights if values.ndim == 1 else self.weights[:, None])

    def pieces(self, row_bytes: int) -> Iterator[tuple[slice, "Block"]]:
        """Cut the block so that `row_bytes` of temporaries for each row of a piece fit in the scratch."""
        step = max(1, self.scratch // row_bytes)
        for begin in range(0, len(self), step):
            part = slice(begin, min(begin + step, len(self)))
            weights = None if self.weights is None else self.weights[part]
            yield part, replace(self, data=self.data[part, :], weights=weights, start=self.start + begin, spare=0)
