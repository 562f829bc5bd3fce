"""`group_moments` on the GPU: one launch for the portable version's thirty, each of which takes about 25 µs."""

import numpy as np
import triton
import triton.language as tl

from xpcluster._kernels import results
from xpcluster._kernels.cuda.launch import cdiv, launch
from xpcluster._kernels.cuda.row_reader import tile_rows
from xpcluster._kernels.cuda.sums import ABS_SQUARES, ABS_WEIGHT, OFFSETS, SQUARES, WEIGHT
from xpcluster._kernels.results import FIGURES, Moments
from xpcluster._utils.arrays import Array, namespace

MAX_CANCELLATION = tl.constexpr(results.MAX_CANCELLATION)


def group_moments(sums: Array, change: Array, anchors: Array, centers: Array, before: Array) -> Moments:
    xp, (k, d) = namespace(sums), centers.shape
    found = Moments(*(xp.empty(shape, dtype=np.float64) for shape in (sums.shape, (k, d), (FIGURES, k))))
    given = (xp.asarray(part, order="C") for part in (sums, change, anchors, centers, before))
    launch(_moments, cdiv(k, 4), *given, *found, np.float64(results.TINY), k, d, BM=4, BD=128)
    return found


@triton.jit
def _summed(OLD: tl.tensor, CHANGE: tl.tensor, SUMS: tl.tensor, places: tl.tensor, mask: tl.tensor) -> tl.tensor:
    total = tl.load(OLD + places, mask=mask, other=0) + tl.load(CHANGE + places, mask=mask, other=0)
    tl.store(SUMS + places, total, mask=mask)
    return total


@triton.jit(
    do_not_specialize_on_alignment=["OLD", "CHANGE", "ANCHORS", "CENTERS", "BEFORE", "SUMS", "MEANS", "FIGURES"]
)
def _moments(
    OLD: tl.tensor,
    CHANGE: tl.tensor,
    ANCHORS: tl.tensor,
    CENTERS: tl.tensor,
    BEFORE: tl.tensor,
    SUMS: tl.tensor,
    MEANS: tl.tensor,
    FIGURES: tl.tensor,
    tiny: tl.tensor,
    k: tl.tensor,
    D: tl.tensor,
    BM: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    groups, live = tile_rows(k, BM)
    tallies = groups.to(tl.int64) * (OFFSETS + D)
    weight = _summed(OLD, CHANGE, SUMS, tallies + WEIGHT, live)
    spread = _summed(OLD, CHANGE, SUMS, tallies + SQUARES, live)
    inexact_weight = _summed(OLD, CHANGE, SUMS, tallies + ABS_WEIGHT, live) > MAX_CANCELLATION * weight
    vacant = inexact_weight | (weight == 0)
    away = tl.zeros([BM], tl.float64)
    shift = away
    for d0 in range(0, D, BD):
        d = (d0 + tl.arange(0, BD))[None, :]
        mask, places = live[:, None] & (d < D), groups.to(tl.int64)[:, None] * D + d
        offsets = _summed(OLD, CHANGE, SUMS, tallies[:, None] + OFFSETS + d, mask)
        anchors, centers = tl.load(ANCHORS + places, mask=mask, other=0), tl.load(CENTERS + places, mask=mask, other=0)
        steps = tl.where(vacant[:, None], 0, offsets / tl.where(vacant, 1, weight)[:, None])
        tl.store(MEANS + places, tl.where(vacant[:, None], centers, anchors + steps), mask=mask)
        differences, moves = centers - anchors - steps, centers - tl.load(BEFORE + places, mask=mask, other=0)
        spread -= tl.sum(steps * offsets, 1)
        away += tl.sum(differences * differences, 1)
        shift += tl.sum(moves * moves, 1)
    inexact = inexact_weight | (
        _summed(OLD, CHANGE, SUMS, tallies + ABS_SQUARES, live) > MAX_CANCELLATION * spread + tiny
    )
    tl.store(FIGURES + groups, spread + weight * away, mask=live)
    tl.store(FIGURES + k + groups, vacant.to(tl.float64), mask=live)
    tl.store(FIGURES + 2 * k + groups, inexact.to(tl.float64), mask=live)
    tl.store(FIGURES + 3 * k + groups, tl.load(CHANGE + tallies + ABS_WEIGHT), mask=live)
    tl.store(FIGURES + 4 * k + groups, shift, mask=live)
