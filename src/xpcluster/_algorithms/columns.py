"""The matrix of distances between rows, in stripes of columns: kept while they fit, and recomputed where not."""

from collections.abc import Iterator

import numpy as np

from xpcluster._arrays import Array
from xpcluster._kernels.block import Block
from xpcluster._kernels.metrics import CALLED, GIVEN
from xpcluster._rows import Rows

MIRROR_WIDTH = 64  # From this many features on, copying a distance across the diagonal beats computing it.
IN_USE = 5  # Stripes' worth of memory for one that is not kept, the making of the next, and their use.


class Columns:
    """One block's part of the matrix."""

    def __init__(self, rows: Rows, block: Block) -> None:
        self._rows, self._width = rows, self.width_for(rows)
        entry = block.xp.finfo(block.distance_type).bits // 8
        self._room = block.spare // (len(block) * self._width * entry) - IN_USE
        self._mirrors = (
            len(block) == rows.n and rows.d >= MIRROR_WIDTH and rows.space.metric.term not in (GIVEN, CALLED)
        )
        self._kept: dict[int, Array] = {}
        self._passing: dict[int, Array] = {}

    @staticmethod
    def width_for(rows: Rows) -> int:
        """Wide enough to hide the cost of a call, and narrow enough that mirroring saves nearly half."""
        fitting = min(rows.spare // (2 * IN_USE), 64 * rows.scratch) // (8 * rows.n)
        width = min(fitting, max(rows.n // 16, 1024 if rows.n <= 1024 else 256))
        return width // 64 * 64 or max(width, 1)

    def between(self, block: Block, begin: int, end: int) -> Iterator[Array]:
        """Columns `begin` to `end`, in as many parts as it takes."""
        for number in range(begin // self._width, (end - 1) // self._width + 1):
            first, stripe = number * self._width, self._stripe(block, number)
            yield stripe[:, max(begin - first, 0) : min(end - first, stripe.shape[1])]

    def one(self, block: Block, column: int) -> Array:
        number, at = divmod(column, self._width)
        stripe = self._kept.get(number, self._passing.get(number))
        if stripe is None:
            return block.distances(self._rows.take(np.array([column])))[:, 0]
        return block.xp.asarray(stripe[:, at], copy=True)

    def _stripe(self, block: Block, number: int) -> Array:
        if number not in self._kept and number not in self._passing:
            self._passing.clear()
            (self._kept if len(self._kept) < self._room else self._passing)[number] = self._measure(block, number)
        return self._kept[number] if number in self._kept else self._passing[number]

    def _measure(self, block: Block, number: int) -> Array:
        begin, end = number * self._width, min((number + 1) * self._width, self._rows.n)
        points = self._rows.take(np.arange(begin, end))
        known = next(earlier for earlier in range(number + 1) if earlier not in self._kept) if self._mirrors else 0
        if not known:
            return block.distances(points)
        above = [self._kept[earlier][begin:end, :].T for earlier in range(known)]
        return block.xp.concat([*above, block.rows(slice(known * self._width, len(block))).distances(points)])
