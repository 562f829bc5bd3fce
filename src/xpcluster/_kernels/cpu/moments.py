"""`group_moments` on the CPU. On small data, the portable version's thirty array calls are most of an iteration."""

import numpy as np

from xpcluster._kernels.aot.declarations import Array2, kernel
from xpcluster._kernels.results import (
    ABS_SQUARES,
    ABS_WEIGHT,
    FIGURES,
    MAX_CANCELLATION,
    OFFSETS,
    SQUARES,
    TINY,
    WEIGHT,
    Moments,
)
from xpcluster._utils.arrays import HostArray

Table = Array2[np.float64]


def group_moments(
    sums: HostArray, change: HostArray, anchors: HostArray, centers: HostArray, before: HostArray
) -> Moments:
    sums, means, figures = sums + change, np.empty(centers.shape), np.empty((FIGURES, len(centers)))
    _moments(np.ascontiguousarray(sums), means, figures, *map(np.ascontiguousarray, (anchors, centers, before)))
    figures[3] = change[:, ABS_WEIGHT]
    return Moments(sums, means, figures)


@kernel()
def _moments(sums: Table, means: Table, figures: Table, anchors: Table, centers: Table, before: Table) -> None:
    for group in range(len(sums)):
        weight = sums[group, WEIGHT]
        inexact_weight = sums[group, ABS_WEIGHT] > MAX_CANCELLATION * weight
        vacant, pull, away, shift = inexact_weight or weight == 0, 0.0, 0.0, 0.0
        for j in range(means.shape[1]):
            offset, center = sums[group, OFFSETS + j], centers[group, j]
            step = 0.0 if vacant else offset / weight
            difference, move = center - anchors[group, j] - step, center - before[group, j]
            means[group, j] = center if vacant else anchors[group, j] + step
            pull, away, shift = pull + step * offset, away + difference * difference, shift + move * move
        spread = sums[group, SQUARES] - pull
        figures[0, group], figures[1, group], figures[4, group] = spread + weight * away, vacant, shift
        figures[2, group] = inexact_weight or sums[group, ABS_SQUARES] > MAX_CANCELLATION * spread + TINY
