"""Rows in one array, on the host or on a device, where kernels read them in place."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias, cast

import array_api_compat as compat
import numpy as np

from xpcluster._data.blocks import Block, PrecomputedBlock, block_type
from xpcluster._data.rows.base import Result, Rows, State, ignore, keep
from xpcluster._data.rows.budget import MIN_SCRATCH, Budget
from xpcluster._data.rows.states import BlockStates
from xpcluster._kernels.metrics import METRICS, PRECOMPUTED
from xpcluster._kernels.protocol import Kernels
from xpcluster._kernels.raw_block import copy_bytes
from xpcluster._kernels.transform import PLAIN, Transform
from xpcluster._utils.arrays import Array, HostArray, asarray_like, namespace, take_rows

ROW_BYTES = 32  # What a step may allocate for each row of its block: labels, distances, lists of rows.
MAX_BLOCK_ROWS = 1 << 28  # Kernels number the rows of a block, twice over, in int32.
SMALL_COPY = 1 << 20
MIN_BOUNDS = 5

Blocks: TypeAlias = Generator[tuple[slice, Block], None, None]


@dataclass(frozen=True)
class ResidentRows(Rows):
    data: Array
    weights: Array | None  # On the device of `template`.
    kernels: Kernels
    budget: Budget
    template: Array  # An array on the device that does the work. New arrays are made like it.
    transform: Transform = PLAIN
    index: HostArray | None = None  # The rows of `data` that are meant, if not all.
    first: int = 0  # The number that steps are given for row 0, where these rows are a chunk of more.

    def __post_init__(self) -> None:
        n, d = self.data.shape
        vars(self).update(n=n if self.index is None else len(self.index), d=d + self.transform.zero_rows)
        vars(self).update(xp=namespace(self.template), unweighted=self.weights is None)

    def scan(
        self,
        step: Callable[..., tuple[Result, Any]],
        combine: Callable[[Result, Result], Result],
        state: State,
        *shared: Any,
    ) -> tuple[Result, State]:
        states, done = state or self._new_states(for_results=False), 0
        total: Any = None
        if self._only_block is not None:
            total, kept = step(self._only_block, states.get(span := slice(0, self.n)), *shared)
            states.put(span, kept)
            return total, states
        while done < self.n:
            try:
                with closing(self._blocks(states.spans(done, self._block_rows), states, step)) as blocks:
                    for span, block in blocks:
                        result, kept = step(block, states.get(span), *shared)
                        result = combine(total, result) if done else result
                        states.put(span, kept)
                        total, done = result, span.stop
            except MemoryError:
                if not self._free_memory(states):
                    raise
        return total, states

    def collect(self, state: State) -> Array:
        return state.collect()

    def total(self, function: Callable[..., Result], *shared: Any) -> Result:
        return super().total(function, *shared) if self._only_block is None else function(self._only_block, *shared)

    def map(self, function: Callable[..., Array], *shared: Any) -> Array:
        if self._only_block is not None:
            return function(self._only_block, *shared)
        states = self.scan(keep, ignore, self._new_states(for_results=True), function, *shared)[1]
        return states.collect()

    def distribute(self, values: HostArray) -> State:
        return BlockStates(self.n, self.asarray(values))

    def take(self, indices: HostArray) -> Array:
        index = self._places(indices)
        if self.metric.term == PRECOMPUTED:
            return index[:, None]  # Kept on the host, which is where slices are made.
        return self.transform.apply(self._gather(index))

    def subset(self, indices: HostArray, weights: HostArray | None = None, gather: bool = True) -> Rows:
        index = self._places(indices)
        weights = None if weights is None else self.asarray(weights)
        if self.metric.term == PRECOMPUTED or not self._affords_copy(len(index)):
            return replace(self, weights=weights, index=index)
        return self._holding(self._gather(index), len(index) * self._row_bytes, weights=weights)

    def view(self, transform: Transform, weights: HostArray | None = None) -> Rows:
        if weights is not None:
            return replace(self, transform=transform, weights=self.asarray(weights))
        return self if transform is self.transform else replace(self, transform=transform)

    def of_points(self, points: Array) -> Rows:
        metric = replace(self.metric, unit=False, centered=False)
        return self._holding(points, weights=None, transform=Transform(metric))

    def precomputed(self, by_column: bool) -> Rows:
        room = self.budget.now.cache_bytes
        if self.metric.term == PRECOMPUTED:  # Some rows of a matrix need only their own columns.
            size = self.n**2 * self._row_bytes // self.d
            if self.index is None or size > room:
                return self
            index = asarray_like(self.data, self.index)
            return self._holding(self._bring(self.data[index[:, None], index[None, :]]), size)
        first = self._block(slice(0, 1), self._gather(np.zeros(1, np.int64)))
        entry = self.xp.finfo(first.distance_type).bits // 8
        size, staged = self.n**2 * entry, entry if self._in_place and self.transform.plain and self.xp is np else 32
        if size + self.n * self.d * staged > room:
            return self
        data = self.data if self._in_place else self._gather(self._places(np.arange(self.n)))
        matrix = self._block(slice(0, self.n), data).distance_matrix()
        # A card reads many columns at once, and so does better by rows.
        matrix = matrix.T if by_column and self.metric.symmetric and not first.on_card else matrix
        return self._holding(matrix, size, transform=Transform(METRICS["precomputed"]))

    def distance_matrix(self) -> Array | None:
        if not self._in_place or 24 * self.n * self.d > self.budget.now.cache_bytes:
            return None
        return self._block(slice(0, self.n), self.data).distance_matrix()

    def _holding(self, data: Array, size: int = 0, **changes: Any) -> "ResidentRows":
        """Return rows with these settings in another array on the working device, at `size` bytes of the budget."""
        budget = replace(self.budget, cache_bytes=self.budget.cache_bytes - size) if size else self.budget
        settings: dict[str, Any] = {"weights": self.weights, "transform": self.transform} | changes
        return ResidentRows(data, kernels=self.kernels, budget=budget, template=self.template, **settings)

    def _places(self, indices: HostArray) -> HostArray:
        """Where these rows are in `data`."""
        return indices if self.index is None else self.index[indices]

    def _affords_copy(self, count: int) -> bool:
        return count * self._row_bytes <= min(
            self.budget.now.cache_bytes // 2, max(SMALL_COPY, self.n * self._row_bytes // 4)
        )

    def _new_states(self, for_results: bool) -> BlockStates:
        return BlockStates(self.n)

    @cached_property
    def _row_bytes(self) -> int:
        return int(self.data.shape[1]) * int(getattr(self.data.dtype, "itemsize", 8))

    @property
    def _in_place(self) -> bool:
        return self.index is None

    def _bring(self, rows: Array) -> Array:
        return rows

    def _gather(self, index: HostArray) -> Array:
        return take_rows(self.data, asarray_like(self.data, index))

    @property
    def _block_rows(self) -> int:
        budget = self.budget.now
        if self.index is None or self.metric.term == PRECOMPUTED:
            size = budget.block // ROW_BYTES
        else:  # The last block's copy is still held while the next is made.
            size = min(budget.block, 2 * budget.scratch) // (ROW_BYTES + 2 * self._row_bytes)
        return max(1, min(size, MAX_BLOCK_ROWS))

    @cached_property
    def _only_block(self) -> Block | None:
        """All rows as one host block, or None. Kept, since on small data a full scan takes as long as a kernel."""
        alone = self.xp is np and self._in_place and self.n <= self._block_rows
        return self._block(slice(0, self.n), self.data) if alone else None

    def _blocks(self, spans: list[slice], states: BlockStates, step: Callable[..., Any] | None) -> Blocks:
        for span in spans:
            if self.index is None:
                yield span, self._block(span, self.data[span, :])
            elif self.metric.term == PRECOMPUTED:
                block = self._block(span, self.asarray(self.index[span, None]))
                yield span, replace(cast(PrecomputedBlock, block), matrix=self.data)
            else:
                yield span, self._block(span, self._gather(self.index[span]))

    def _block(self, span: slice, data: Array) -> Block:
        weights, start = None if self.weights is None else self.weights[span], self.first + span.start
        sizes = self.budget.now.scratch, self._cache_bytes_for(span)
        return block_type(self.metric)(data, weights, start, self.transform, *sizes, kernels=self.kernels)

    def _cache_bytes_for(self, span: slice) -> int:
        """Return a block's share of the cache. If it is short, the first blocks get enough, not all too little."""
        cache_bytes = self.budget.now.cache_bytes if self.budget.cached else 0
        each = max(cache_bytes / self.n, self._least_cache)
        return max(0, int(min(each * span.stop, cache_bytes) - each * span.start))

    @property
    def _least_cache(self) -> int:
        """The bytes for each row below which a cache is of no use: two bounds on the host, and a copy on a card."""
        return MIN_BOUNDS if self.xp is np else copy_bytes(self.d)

    def _free_memory(self, states: BlockStates) -> bool:
        """Drop caches and halve the blocks, and return whether that was possible. A shared GPU may fill at any time."""
        each = ROW_BYTES if self._in_place else ROW_BYTES + 4 * self._row_bytes
        size = min(self.budget.now.block, min(self._block_rows, self.n) * each)
        if not compat.is_cupy_array(self.template) or (self.budget.failed_sizes and size <= MIN_SCRATCH):
            return False
        self.budget.failed_sizes.append(size)
        states.drop_caches()
        return True
