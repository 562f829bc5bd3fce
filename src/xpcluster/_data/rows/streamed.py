"""Rows that kernels cannot read where they lie: in a file or on the host while a GPU works, or in an odd type.

Each block is brought while the one before is worked on.
"""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from xpcluster._data.rows.base import Rows, read
from xpcluster._data.rows.budget import Budget
from xpcluster._data.rows.prefetcher import Prefetcher
from xpcluster._data.rows.resident import ROW_BYTES, SMALL_COPY, Blocks, ResidentRows
from xpcluster._data.rows.states import BlockStates
from xpcluster._data.rows.stored import Stored
from xpcluster._kernels.protocol import Kernels
from xpcluster._utils.arrays import Array, HostArray, take_rows

BLOCKS_HELD = 4  # The last, the present and the next, and a decoder's own copy.
HOST_BLOCK_BYTES = 32 << 20
DEVICE_BLOCK_BYTES = 128 << 20  # 3 ms on the bus, beside 0.2 ms to launch a block's kernels.


def local_rows(
    data: Array, weights: Array | None, kernels: Kernels, budget: Budget, template: Array, **named: Any
) -> ResidentRows:
    """Return `ResidentRows` if kernels can read the data in place, and else `StreamedRows`."""
    if isinstance(data, np.ndarray):
        usable = isinstance(template, np.ndarray) and data.dtype == _usable_type(data.dtype)
    else:
        usable = not isinstance(data, Stored)
    return (ResidentRows if usable else StreamedRows)(data, weights, kernels, budget, template, **named)


def _usable_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float64) if dtype.itemsize > 8 else dtype.newbyteorder("=")


@dataclass(frozen=True)
class StreamedRows(ResidentRows):
    prefetchers: list[Prefetcher] = field(default_factory=list)  # One at most, shared with all views of these rows.

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(remote=True)

    def subset(self, indices: HostArray, weights: HostArray | None = None, gather: bool = True) -> Rows:
        if not (gather and isinstance(self.data, Stored)) or self._affords_copy(len(indices)):
            return super().subset(indices, weights)
        # Else every pass over the few rows would read the whole file.
        spilled = self.data.gather(self._places(indices), self._block_rows, 0)
        weights = None if weights is None else self.asarray(weights)
        return local_rows(spilled, weights, self.kernels, self.budget, template=self.template, transform=self.transform)

    def in_memory(self) -> Rows:
        return super().in_memory() if isinstance(self.data, Stored) else self

    def uploaded(self) -> Rows:
        """Return the rows copied whole to the device that does the work, or as they are if it has no room."""
        try:
            if self.n * self._row_bytes <= SMALL_COPY:
                return self._holding(self._gather(np.arange(self.n)))
            whole, states = self.xp.empty(self.data.shape, dtype=_usable_type(self.data.dtype)), BlockStates(self.n)
            for span, block in self._blocks(states.spans(0, self._block_rows), states, None):
                whole[span] = block.data
        except MemoryError:
            return self
        return self._holding(whole)

    def _new_states(self, for_results: bool) -> BlockStates:
        return BlockStates(self.n, on_host=for_results)

    def _gather(self, index: HostArray) -> Array:
        return self._bring(self._pick(index))

    def _pick(self, index: HostArray) -> HostArray:
        if isinstance(self.data, Stored):
            return self.data.gather(index, self._block_rows, 1 << 62)
        return np.asarray(take_rows(self.data, index))

    def _bring(self, rows: HostArray) -> Array:
        return self.asarray(np.asarray(rows, _usable_type(rows.dtype)))

    @property
    def _in_place(self) -> bool:
        return False

    @property
    def _block_rows(self) -> int:
        most = HOST_BLOCK_BYTES if self.xp is np else DEVICE_BLOCK_BYTES
        size = min(most, max(SMALL_COPY, self.n * self._row_bytes // 8)) // self._row_bytes
        size = min(size, self.budget.now.block // (ROW_BYTES + BLOCKS_HELD * self._row_bytes))
        chunk_rows = getattr(self.data, "chunk_rows", 1)
        return max(1, size // chunk_rows * chunk_rows or size)

    def _read(self, span: slice) -> HostArray:
        rows = self.data[span] if self.index is None else self._pick(self.index[span])
        return np.asarray(rows, _usable_type(rows.dtype))

    def _blocks(self, spans: list[slice], states: BlockStates, step: Callable[..., Any] | None) -> Blocks:
        # A step that assigns rows anew needs only the close calls and movers, where a float16 copy is on the card.
        may_skip = step is not read and isinstance(self.data, np.ndarray) and self.xp is not np
        left_on_host = {span.start for span in spans if may_skip and getattr(states.get(span), "holds_copy", False)}
        supply = self._supply([span for span in spans if span.start not in left_on_host])
        try:
            for span in spans:
                if span.start not in left_on_host:
                    yield span, self._block(span, next(supply))
                    continue
                nothing = self.xp.empty((1, 1), dtype=_usable_type(self.data.dtype))
                shape = span.stop - span.start, self.data.shape[1]
                block = self._block(span, self.xp.broadcast_to(nothing, shape))
                yield span, replace(block, fetch=partial(self._fetch, span.start))
        finally:
            supply.close()

    def _fetch(self, first: int, index: HostArray) -> Array:
        return self._gather(self._places(first + index))

    def _supply(self, spans: list[slice]) -> Generator[Array, None, None]:
        """Yield each span's rows on the working device, while another thread reads the next."""
        if len(spans) < 2:
            yield from (self.asarray(self._read(span)) for span in spans)
            return
        prefetcher = None if self.xp is np else self._prefetcher(max(span.stop - span.start for span in spans))

        def bring(number: int) -> HostArray:
            rows = self._read(spans[number])
            if prefetcher:
                prefetcher.send(number % 2, rows)
            return rows

        try:
            with ThreadPoolExecutor(1, "xpcluster-reader") as reader:
                coming = reader.submit(bring, 0)
                for number, span in enumerate(spans):
                    rows = coming.result()
                    if number + 1 < len(spans):
                        coming = reader.submit(bring, number + 1)
                    yield rows if prefetcher is None else prefetcher.receive(number % 2, span.stop - span.start)
                    if prefetcher:
                        prefetcher.release(number % 2)
        finally:
            if prefetcher:
                prefetcher.finish()

    def _prefetcher(self, rows: int) -> Prefetcher:
        if not self.prefetchers or self.prefetchers[0].rows < rows:
            self.prefetchers.clear()
            self.prefetchers.append(Prefetcher(rows, self.data.shape[1], _usable_type(self.data.dtype)))
        return self.prefetchers[0]

    def _free_memory(self, states: BlockStates) -> bool:
        self.prefetchers.clear()
        return super()._free_memory(states)
