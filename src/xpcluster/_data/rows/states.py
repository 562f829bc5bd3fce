"""The state that steps keep for the blocks of one process."""

from typing import Any

import array_api_compat as compat
import numpy as np

from xpcluster._kernels.results import Assignment
from xpcluster._utils.arrays import Array, concat, namespace, to_host


class BlockStates:
    """Each block's state: None, an array with an entry for each row, a named tuple of those, or an `Assignment`.

    Labels and plain arrays are moved into one array for all blocks as they come. Joining them at the end would take
    their size again, which for narrow rows is more than all else.
    """

    def __init__(self, n: int, values: Array | None = None, on_host: bool = False) -> None:
        self._n, self._on_host = n, on_host
        self._kept: dict[int, tuple[int, Any]] = {0: (n, values)}  # By a block's first row: its end, and its state.
        self._whole: Array | None = None

    def __sizeof__(self) -> int:
        """Return a rough size in bytes. Dask asks, to judge whether a task is worth moving to another worker."""
        return 16 * self._n

    def spans(self, begin: int, size: int) -> list[slice]:
        """The blocks from row `begin` on, cut to `size` rows if they were larger."""
        spans = []
        while begin < self._n:
            end, state = self._kept[begin]
            for start in range(begin, end, size):
                spans.append(slice(start, min(start + size, end)))
                if end - begin > size:
                    self._kept[start] = spans[-1].stop, _part(state, slice(start - begin, spans[-1].stop - begin))
            begin = end
        return spans

    def get(self, span: slice) -> Any:
        return self._kept[span.start][1]

    def put(self, span: slice, state: Any) -> None:
        if state is not self.get(span) and (self._on_host or span.stop - span.start < self._n):
            if isinstance(state, Assignment):
                state = state._replace(labels=self._store(span, state.labels))
            elif isinstance(state, np.ndarray) or compat.is_cupy_array(state):
                state = self._store(span, state)
        self._kept[span.start] = span.stop, state

    def collect(self) -> Array:
        if self._whole is not None:
            return self._whole
        states = (self._kept[start][1] for start in sorted(self._kept))
        return concat([state.labels if isinstance(state, Assignment) else state for state in states])

    def drop_caches(self) -> None:
        self._kept = {start: (end, _part(state, slice(None))) for start, (end, state) in self._kept.items()}

    def fork(self) -> "BlockStates":
        """Return a copy that a scan may use up while this one stays good.

        It takes the caches with it: scans change them in place, and one that runs short of memory must free them.
        """
        other = BlockStates(self._n)
        other._kept = dict(self._kept)
        self.drop_caches()
        return other

    def _store(self, span: slice, values: Array) -> Array:
        """Copy a block's values into the one array for all rows where that is possible, and return them."""
        values = to_host(values) if self._on_host else values
        if not (isinstance(values, np.ndarray) or compat.is_cupy_array(values)):  # Others may not be written to.
            return values
        if self._whole is None:
            self._whole = namespace(values).empty((self._n, *values.shape[1:]), dtype=values.dtype)
        self._whole[span] = values
        return self._whole[span]


def _part(state: Any, at: slice) -> Any:
    if isinstance(state, Assignment):
        return Assignment(state.labels[at])
    if isinstance(state, tuple):
        return type(state)(*(values[at] for values in state))
    return None if state is None else state[at, ...]
