"""A block of rows, as the primitives see it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import array_api_compat as compat

from xpcluster._kernels.metrics import Metric
from xpcluster._kernels.transform import Transform
from xpcluster._utils.arrays import Array, HostArray, fits_float32, namespace, slices, take_rows, to_host

# Float32 values of these magnitudes, or 0, have differences whose squares neither overflow nor vanish.
FLOAT32_RANGE = 1e-11, 1e15


@dataclass(frozen=True)
class RawBlock:
    """Consecutive rows as they are stored, the transform that makes points of them, and the bytes that may be used."""

    data: Array
    weights: Array | None
    start: int  # The number of the first row.
    transform: Transform
    scratch: int  # Bytes for the temporaries of one call.
    cache_bytes: int  # Bytes for caches that last from call to call.
    # For a block that was left on the host: brings some of its rows. `data` then has only their shape and type.
    fetch: Callable[[HostArray], Array] | None = None

    def __len__(self) -> int:
        return int(self.data.shape[0])

    @property
    def width(self) -> int:
        """The number of features of a point."""
        return int(self.data.shape[1]) + self.transform.zero_rows

    @property
    def metric(self) -> Metric:
        return self.transform.metric

    @cached_property
    def xp(self) -> Any:
        return namespace(self.data)

    @property
    def on_card(self) -> bool:
        return bool(compat.is_cupy_array(self.data))

    @cached_property
    def fits_float32(self) -> bool:
        """Whether float32 holds the stored values exactly."""
        return fits_float32(self.data)

    @cached_property
    def float_type(self) -> Any:
        """The narrowest type that holds the points exactly."""
        return self.xp.float32 if self.fits_float32 and self.transform.plain else self.xp.float64

    @property
    def distance_type(self) -> Any:
        """The type of distances: float32 where that loses no more than storing the rows did, and else float64.

        A direction loses nothing to an offset.
        """
        enough = self.fits_float32 and not self.transform.needs_float64 and (self.transform.plain or self.metric.unit)
        return self.xp.float32 if enough else self.xp.float64

    @property
    def single_precision(self) -> bool:
        """Whether distances need only be as precise as float32, whatever their type.

        Consumer cards take float64 at 1/64 of the rate, so there this holds for all rows that float32 holds.
        """
        return self.distance_type == self.xp.float32 or (
            self.fits_float32 and self.transform.float32_points and self.on_card
        )

    def points(self, index: Array | None = None) -> Array:
        """Return the rows, or those of `index`, transformed and in float64."""
        return self.transform.apply(self.data if index is None else take_rows(self.data, index))

    def rows(self, index: Array | slice) -> Self:
        """Return some of the rows as a block that caches nothing."""
        if isinstance(index, slice):
            weights = None if self.weights is None else self.weights[index]
            return replace(
                self, data=self.data[index, :], weights=weights, start=self.start + index.start, cache_bytes=0
            )
        data = take_rows(self.data, index) if self.fetch is None else self.fetch(to_host(index))
        weights = None if self.weights is None else take_rows(self.weights, index)
        return replace(self, data=data, weights=weights, cache_bytes=0, fetch=None)

    def pieces(self, row_bytes: int) -> Iterator[tuple[slice, Self]]:
        """Cut the block so that `row_bytes` of temporaries for each row of a piece fit in the scratch."""
        step = max(1, self.scratch // row_bytes)
        if step >= len(self):
            return iter([(slice(0, len(self)), self)])
        return ((at, self.rows(at)) for at in slices(len(self), step))


def padded_width(d: int) -> int:
    """Return the width of a float16 copy. Rows up to one tile wide fill one; others go 64 features at a time."""
    whole, stepped = max(16, 1 << (d - 1).bit_length()), -(-d // 64) * 64
    return whole if whole <= min(256, stepped) else stepped


def copy_bytes(d: int) -> int:
    """Return the bytes for each row of a float16 copy, with its norm and rounding."""
    return 2 * padded_width(d) + 8
