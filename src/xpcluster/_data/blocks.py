"""Blocks of rows, as algorithms see them. Each kind knows how to get its distances, and in what parts."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import array_api_compat as compat
import numpy as np

from xpcluster._kernels import composed
from xpcluster._kernels.metrics import CALLABLE, PRECOMPUTED, Metric
from xpcluster._kernels.protocol import Kernels
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import Labelled, NearestTwo
from xpcluster._utils.arrays import (
    Array,
    HostArray,
    asarray_like,
    astype,
    concat,
    fits_float32,
    slices,
    take_rows,
    to_host,
)

HOST_CALLS_WORK, CARD_CALLS_WORK = 4e6, 1.6e10  # Multiply-adds that take as long as a dozen calls or launches.
PAIR_WORK = 128  # What storing and reading a distance costs, in the same unit.
ROUNDING = 1e-6  # How far below 0 a function may put a row from itself, as 1 - cos does.


@dataclass(frozen=True)
class Block(RawBlock):
    """Rows of features, whose distances the kernels work out."""

    kernels: Kernels = field(kw_only=True)

    def distances(self, points: Array) -> Array:
        """Return the distance from each row to each point."""
        return self.kernels.distances(self, points)

    def distance_matrix(self) -> Array:
        """Return the distances between the block's own rows."""
        return self.kernels.distance_matrix(self)

    def distance_tiles(self, points: Array) -> Iterator[tuple[slice, Self, Array]]:
        """Yield the distances for as many rows at a time as fit, with those rows' place and block."""
        return ((at, piece, piece.distances(points)) for at, piece in self.pieces(self._tile_row_bytes(points)))

    def group_distances(
        self, labels: Array, k: int, points: Array, mirror: Labelled | None
    ) -> tuple[Array, Array | None]:
        """Return each group's weighted sum of distances to each point, as `Kernels.group_distances` does."""
        return self.kernels.group_distances(self, labels, k, points, mirror)

    def nearest_two(self, points: Array, index: Array | None = None) -> NearestTwo:
        """Return the nearest two points of all rows, or of those of `index`."""
        step = self.batch_size(2 * points.shape[1])
        parts = [self] if index is None else (self.rows(index[at]) for at in slices(index.shape[0], step))
        found = (self.kernels.nearest_two(tile) for part in parts for _, _, tile in part.distance_tiles(points))
        return NearestTwo(*(concat(list(columns)) for columns in zip(*found, strict=True)))

    def group_totals(self, values: Array, labels: Array, k: int) -> Array:
        """Return each group's weighted sum of each column of `values`, and then its weight."""
        return self.kernels.group_totals(values, labels, self.weights, k)

    def column_totals(self, values: Array) -> Array:
        """Return the weighted sum of each column of `values`, in float64."""
        labels = self.xp.zeros(len(self), dtype=self.xp.int32, device=compat.device(values))
        return self.group_totals(values, labels, 1)[0, :-1]

    def weigh(self, values: Array) -> Array:
        """Return values, one or several for each row, times the rows' weights."""
        if self.weights is None:
            return values
        return values * (self.weights if values.ndim == 1 else self.weights[:, None])

    def batch_size(self, values_each: int) -> int:
        """Return how many rows may be worked on at once, if each needs so many temporary numbers."""
        return max(1, self.scratch // (8 * values_each))

    def batches(self, values_each: int = 16) -> Iterator[tuple[slice, Self]]:
        """Cut the block into parts of `batch_size` rows. Yield each with its place."""
        return self.pieces(8 * values_each)

    @property
    def free_pairs(self) -> int:
        """How many distances take less time than a dozen calls, and so are not worth any calls to avoid."""
        calls_work = CARD_CALLS_WORK if self.on_card else HOST_CALLS_WORK
        return int(calls_work / (self.metric.pair_work(self.width) + PAIR_WORK))

    def in_float64(self) -> Self:
        """Return the block with its distances worked out in float64."""
        return replace(self, transform=self.transform.in_float64())

    def uncached(self) -> Self:
        """Return the block for a call that will not be repeated."""
        return replace(self, cache_bytes=0) if self.cache_bytes else self

    def _tile_row_bytes(self, points: Array) -> int:
        return composed.PAIR_BYTES * int(points.shape[0]) + 16


class _BlockWithoutKernel(Block):
    def distance_matrix(self) -> Array:
        return self.distances(self.points())

    def group_distances(
        self, labels: Array, k: int, points: Array, mirror: Labelled | None
    ) -> tuple[Array, Array | None]:
        return composed.group_distances(
            type(self).distances, self.kernels.group_totals, self, labels, k, points, mirror
        )


class CallableBlock(_BlockWithoutKernel):
    """Rows of features, whose distances a Python function gives."""

    def distances(self, points: Array) -> Array:
        function, rows, points = self.metric.function, to_host(self.points()).view(), to_host(points).view()
        assert function is not None
        rows.flags.writeable = points.flags.writeable = False  # They may be the caller's own data.
        found = np.empty((len(rows), len(points)))
        for i, row in enumerate(rows):
            found[i] = [function(row, point) for point in points]
        if not (valid := (found >= -ROUNDING) & (found < np.inf)).all():
            i, j = np.argwhere(~valid)[0]
            raise ValueError(
                f"metric must return a finite distance, 0 or more, but gave {found[i, j]} for {rows[i]} and {points[j]}"
            )
        return asarray_like(self.data, np.maximum(found, 0))


@dataclass(frozen=True)
class PrecomputedBlock(_BlockWithoutKernel):
    """Rows that hold their own distances. A point is the number of a column."""

    # For rows that are scattered: the whole matrix, while `data` holds their numbers. A copy would be n times too much.
    matrix: Array | None = None

    def distances(self, points: Array) -> Array:
        columns = _columns(points)
        if self.matrix is not None:
            found = self.matrix[self.data, asarray_like(self.data, columns)[None, :]]
        elif run := _as_slice(columns):
            found = self.data[:, run]
        else:
            found = take_rows(self.data.T, asarray_like(self.data, columns)).T
        found = astype(found, self.distance_type)
        return self.xp.maximum(found, 0.0) if self.transform.negatives else found

    def rows(self, index: Array | slice) -> Self:
        if isinstance(index, slice) or self.matrix is not None:
            return super().rows(index)
        weights = None if self.weights is None else take_rows(self.weights, index)
        return replace(self, data=index[:, None], weights=weights, matrix=self.data)

    @cached_property
    def fits_float32(self) -> bool:
        return fits_float32(self.data if self.matrix is None else self.matrix)

    def _tile_row_bytes(self, points: Array) -> int:
        as_stored = self.data.dtype == self.distance_type and not self.transform.negatives
        return 1 if as_stored and _as_slice(_columns(points)) else super()._tile_row_bytes(points)


def block_type(metric: Metric) -> type[Block]:
    return {PRECOMPUTED: PrecomputedBlock, CALLABLE: CallableBlock}.get(metric.term, Block)


def _columns(points: Array) -> HostArray:
    return to_host(points)[:, 0].astype(np.int64, copy=False)


def _as_slice(columns: HostArray) -> slice | None:
    """Return the columns as a slice, or None if they are not consecutive."""
    first, last = int(columns[0]), int(columns[-1])
    return slice(first, last + 1) if last - first == len(columns) - 1 and (columns[1:] > columns[:-1]).all() else None
