"""Weighted samples that stand in for all rows, drawn in one pass.

Priority sampling (Duffield, Lund and Thorup, 2007): each row's score is divided by a uniform number, and the
highest quotients are kept. A row with a huge score is sure to be drawn, yet takes only one place.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from xpcluster._arrays import Array, HostArray, positions, to_host
from xpcluster._kernels.block import Block
from xpcluster._rows import Rows

# Its multiples, modulo 1, are spread evenly. They give each row its uniform number from one draw on the host,
# whatever block or device the row is on.
GOLDEN = (math.sqrt(5) - 1) / 2


class Sample(NamedTuple):
    indices: HostArray
    weights: HostArray


class _Drawn(NamedTuple):
    priorities: HostArray
    indices: HostArray
    factors: HostArray
    weights: HostArray


def sample(
    rows: Rows, size: int, rng: np.random.Generator, factors: Callable[..., Array] | None = None, *shared: Any
) -> Sample:
    """Up to `size` rows of positive weight, reweighted so that any weighted sum over them is right on average.

    A row's chance goes by its weight, times what `factors(block, *shared)` gives for it.
    """
    drawn, _ = rows.scan(
        _draw, lambda a, b: _highest([a, b], size + 1), None, size + 1, float(rng.random()), factors, *shared
    )
    bar = drawn.priorities.min() if len(drawn.indices) > size else 0.0
    kept = np.flatnonzero(drawn.priorities > bar)
    return Sample(drawn.indices[kept], np.maximum(drawn.weights[kept], bar / drawn.factors[kept]))


def _draw(
    block: Block, state: None, size: int, phase: float, factors_of: Callable[..., Array] | None, *shared: Any
) -> tuple[_Drawn, None]:
    xp = block.xp
    drawn = _Drawn(np.empty(0), np.empty(0, np.int64), np.empty(0), np.empty(0))
    for _, piece in block.pieces(128):
        turns = (xp.astype(positions(piece.data), xp.float64) + piece.start) * GOLDEN + phase
        ones = xp.ones_like(turns)
        factors = ones if factors_of is None else factors_of(piece, *shared)
        priorities = piece.weigh(factors) / (xp.floor(turns) + 1 - turns)
        (index,) = xp.nonzero(priorities > (float(drawn.priorities.min()) if len(drawn.indices) == size else 0.0))
        if index.shape[0] > 4 * size and xp is not np:  # Sorting on the device is quicker than fetching them all.
            index = xp.sort(xp.take(index, xp.argsort(-xp.take(priorities, index), stable=True)[:size]))
        found = [to_host(xp.take(values, index)) for values in (priorities, factors, piece.weigh(ones))]
        drawn = _highest([drawn, _Drawn(found[0], piece.start + to_host(index), *found[1:])], size)
    return drawn, None


def _highest(parts: list[_Drawn], size: int) -> _Drawn:
    drawn = _Drawn(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))
    if len(drawn.indices) <= size:
        return drawn
    kept = np.sort(np.argpartition(-drawn.priorities, size - 1)[:size])
    return _Drawn(*(column[kept] for column in drawn))
