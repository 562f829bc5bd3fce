"""Weighted samples that stand in for all rows, drawn in one pass.

Priority sampling (Duffield, Lund and Thorup, 2007): each row's score is divided by a uniform number, and the
highest quotients are kept. A row with a huge score is sure to be drawn, yet takes only one place.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from xpcluster._algorithms.ranking import SCORE, merged, top_rows
from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows
from xpcluster._utils.arrays import Array, HostArray, namespace, row_numbers_of


class Sample(NamedTuple):
    indices: HostArray
    weights: HostArray


def sample(
    rows: Rows, size: int, rng: np.random.Generator, factors_of: Callable[..., Array] | None = None, *shared: Any
) -> Sample:
    """Up to `size` rows of positive weight, reweighted so that any weighted sum over them is right on average.

    A row's chance goes by its weight, times what `factors_of(block, *shared)` gives for it.
    """
    if factors_of is None and rows.unweighted:  # That takes no pass.
        count = min(size, rows.n)
        return Sample(np.sort(rng.choice(rows.n, count, replace=False, shuffle=False)), np.full(count, rows.n / count))
    seed = new_seed(rng)
    table, _ = rows.scan(_draw, partial(merged, size + 1), None, size + 1, seed, factors_of, *shared)
    threshold = table[:, SCORE].min() if len(table) > size else 0.0
    numbers, priorities, weights = table[table[:, SCORE] > threshold].T
    indices = numbers.astype(np.int64)
    # A row's chance of passing the threshold was its score over the threshold, or 1.
    return Sample(indices, weights * np.maximum(1, threshold / (priorities * uniform(indices, seed))))


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 62))


def uniform(row_numbers: Array, seed: int) -> Array:
    """Return a random number in (0, 1] for each row: a hash of its number, and so the same in any block or device.

    The multipliers are those of the Moremur mixer.
    """
    xp = namespace(row_numbers)
    bits = xp.astype(row_numbers, xp.uint64)
    bits += seed
    bits *= 0x3C79AC492BA7B653
    bits ^= bits >> 33
    bits *= 0x1C69B3F74AC4AE35
    bits >>= 11
    bits += 1
    return xp.astype(bits, xp.float64) * 2.0**-53


def _draw(
    block: Block, state: None, size: int, seed: int, factors_of: Callable[..., Array] | None, *shared: Any
) -> tuple[HostArray, None]:
    def priorities_of(_: slice, piece: Block) -> Array:
        factors = 1.0 if factors_of is None else factors_of(piece, *shared)
        return factors / uniform(row_numbers_of(piece.data), seed + piece.start)

    return top_rows(block, size, priorities_of), None
