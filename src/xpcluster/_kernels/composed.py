"""Primitives that are put together from others, where a tuned version would not pay."""

from collections.abc import Callable
from typing import TypeVar

from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import Labelled
from xpcluster._utils.arrays import Array, concat

AnyBlock = TypeVar("AnyBlock", bound=RawBlock)
PAIR_BYTES = 12  # A distance, and a copy of it in the other float type.


def group_distances(
    distances: Callable[[AnyBlock, Array], Array],
    group_totals: Callable[[Array, Array, Array | None, int], Array],
    block: AnyBlock,
    labels: Array,
    k: int,
    points: Array,
    mirror: Labelled | None,
) -> tuple[Array, Array | None]:
    """Return what `Kernels.group_distances` does, from the two primitives that it is made of."""
    sums, parts = 0.0, []
    for at, piece in block.pieces(PAIR_BYTES * points.shape[0] + 16):
        tile = distances(piece, points)
        sums = sums + group_totals(tile, labels[at], piece.weights, k)[:, :-1]
        if mirror is not None:
            parts.append(group_totals(tile.T, *mirror, k)[:, :-1])
    return sums, concat(parts, axis=1) if parts else None
