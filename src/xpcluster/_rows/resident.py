"""Rows in one array, on the host or on a device."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from xpcluster._arrays import Array, HostArray, beside, joined, namespace, take_rows
from xpcluster._kernels import composed
from xpcluster._kernels.block import Block, Kernels
from xpcluster._kernels.metrics import CALLED, GIVEN, METRICS
from xpcluster._kernels.space import Space
from xpcluster._rows.base import Result, Rows, State

ROW_BYTES = 32  # What a step may allocate for each row of its block: labels, distances, lists of rows.
MOST_BLOCK_ROWS = 1 << 28  # Kernels number the rows of a block, twice over, in int32.
SMALL_COPY = 1 << 20


@dataclass(frozen=True)
class Budget:
    """How the memory limit is shared out, in bytes."""

    scratch: int  # Temporaries inside a primitive.
    block: int  # Temporaries that grow with a block, and the block itself if it must be copied.
    spare: int  # Caches.


@dataclass(frozen=True)
class ResidentRows(Rows):
    data: Array
    weights: Array | None  # Beside `home`.
    kernels: Kernels
    budget: Budget
    home: Array  # An array on the device that does the work. Blocks are brought there if `data` is elsewhere.
    space: Space = field(default_factory=Space)
    index: HostArray | None = None  # The rows of `data` that are meant, if not all.

    def __post_init__(self) -> None:
        n, d = self.data.shape
        vars(self).update(n=n if self.index is None else len(self.index), d=d + self.space.blanks)
        vars(self).update(
            xp=namespace(self.home),
            scratch=self.budget.scratch,
            spare=self.budget.spare,
            unweighted=self.weights is None,
        )

    def scan(
        self,
        step: Callable[..., tuple[Result, Any]],
        combine: Callable[[Result, Result], Result],
        state: State,
        *shared: Any,
    ) -> tuple[Result, State]:
        state = {} if state is None else state
        for block in self._views or self._blocks():
            result, state[block.start] = step(block, state.get(block.start), *shared)
            combined: Result = result if block.start == 0 else combine(combined, result)  # noqa: F821
        return combined, state

    def collect(self, state: State, pick: Callable[[Any], Array]) -> Array:
        return joined([pick(kept) for kept in state.values()])

    def take(self, indices: HostArray) -> Array:
        index = indices if self.index is None else self.index[indices]
        if self.space.metric.term == GIVEN:
            return index[:, None]  # Kept on the host, which is where slices are made.
        return self.space.enter(self._gather(index))

    def subset(self, indices: HostArray, weights: HostArray | None) -> Rows:
        index = indices if self.index is None else self.index[indices]
        rows = replace(self, weights=None if weights is None else self.asarray(weights), index=index)
        size = len(index) * self._row_bytes
        if self.space.metric.term == GIVEN or size > min(
            self.budget.spare // 2, max(SMALL_COPY, self.n * self._row_bytes // 4)
        ):
            return rows
        budget = replace(self.budget, spare=self.budget.spare - size)
        return replace(rows, data=self._gather(index), index=None, budget=budget)

    def measured(self, by_column: bool) -> Rows:
        term = self.space.metric.term
        if term == GIVEN:
            return self._square()
        entry = self.xp.finfo(next(self._blocks()).distance_type).bits // 8
        size = self.n**2 * entry
        in_place = self.space.plain and self.index is None and self.xp is np
        if size + self.n * self.d * (entry if in_place else 32) > self.budget.spare:
            return self
        data = self._bring(self.data) if self.index is None else self._gather(self.index)
        block = Block(data, None, 0, self.space, self.kernels, self.budget.scratch, 0)
        matrix = composed.distance_matrix(block) if term == CALLED else self.kernels.distance_matrix(block)
        return replace(
            self,
            data=matrix.T if by_column and term != CALLED else matrix,  # It is symmetric.
            space=Space(METRICS["precomputed"]),
            budget=replace(self.budget, spare=self.budget.spare - size),
            index=None,
        )

    def _square(self) -> Rows:
        """Some rows of a precomputed matrix, with only their own columns, if that fits."""
        size = self.n**2 * int(getattr(self.data.dtype, "itemsize", 8))
        if self.index is None or size > self.budget.spare:
            return self
        index = beside(self.data, self.index)
        data = self._bring(self.data[index[:, None], index[None, :]])
        return replace(self, data=data, index=None, budget=replace(self.budget, spare=self.budget.spare - size))

    def of_points(self, points: Array) -> Rows:
        metric = replace(self.space.metric, unit=False, centered=False)
        return replace(self, data=points, weights=None, space=Space(metric), index=None)

    def within(self, space: Space) -> Rows:
        return replace(self, space=space)

    def asarray(self, values: Any) -> Array:
        return beside(self.home, values)

    def brought_home(self) -> Rows:
        """The same rows, copied once and for all to the device that does the work."""
        return replace(self, data=self._bring(self.data))

    @property
    def _row_bytes(self) -> int:
        return int(self.data.shape[1]) * int(getattr(self.data.dtype, "itemsize", 8))

    @property
    def _usable(self) -> bool:
        """Whether kernels can read `data` where it lies."""
        if not isinstance(self.data, np.ndarray):
            return True
        return self.xp is np and self.data.dtype.isnative and self.data.dtype.itemsize <= 8

    def _bring(self, rows: Array) -> Array:
        if self._usable:
            return rows
        dtype = np.float64 if rows.dtype.itemsize > 8 else rows.dtype.newbyteorder("=")
        return self.asarray(np.asarray(rows, dtype))

    def _gather(self, index: HostArray) -> Array:
        return self._bring(take_rows(self.data, beside(self.data, index)))

    @cached_property
    def _views(self) -> list[Block]:
        """The blocks, made once, if they are no copies and few enough for that to matter."""
        return (
            list(self._blocks())
            if self._usable and self.index is None and self.n * ROW_BYTES <= self.budget.block
            else []
        )

    def _blocks(self) -> Iterator[Block]:
        matrix = self.data if self._usable and self.index is not None and self.space.metric.term == GIVEN else None
        if (self._usable and self.index is None) or matrix is not None:
            size = self.budget.block // ROW_BYTES
        else:  # The last block's copy is still held while the next is made.
            size = min(self.budget.block, 2 * self.budget.scratch) // (ROW_BYTES + 2 * self._row_bytes)
        size = max(1, min(size, MOST_BLOCK_ROWS))
        for start in range(0, self.n, size):
            at = slice(start, min(start + size, self.n))
            if self.index is None:
                data = self._bring(self.data[at, :])
            else:
                data = self._gather(self.index[at]) if matrix is None else self.asarray(self.index[at, None])
            weights = None if self.weights is None else self.weights[at]
            spare = self.budget.spare * (at.stop - start) // self.n
            yield Block(data, weights, start, self.space, self.kernels, self.budget.scratch, spare, matrix)
