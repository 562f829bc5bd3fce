"""`group_moments`: each group's mean and cost, from its running sums."""

from xpcluster._kernels.results import (
    ABS_SQUARES,
    ABS_WEIGHT,
    MAX_CANCELLATION,
    OFFSETS,
    SQUARES,
    TINY,
    WEIGHT,
    Moments,
)
from xpcluster._utils.arrays import Array, namespace, row_products, squared_norms


def group_moments(sums: Array, change: Array, anchors: Array, centers: Array, before: Array) -> Moments:
    xp, sums = namespace(sums), sums + change
    weights, offsets = sums[:, WEIGHT], sums[:, OFFSETS:]
    inexact_weight = sums[:, ABS_WEIGHT] > MAX_CANCELLATION * weights
    vacant = inexact_weight | (weights == 0)
    steps = offsets / xp.where(vacant, xp.inf, weights)[:, None]
    spreads = sums[:, SQUARES] - row_products(steps, offsets)
    # Not by way of the means, whose own rounding matters where the spread is a few units in their last place.
    costs = spreads + weights * squared_norms(centers - anchors - steps)
    inexact = inexact_weight | (sums[:, ABS_SQUARES] > MAX_CANCELLATION * spreads + TINY)
    flags = (xp.astype(flag, xp.float64) for flag in (vacant, inexact))
    figures = xp.stack([costs, *flags, change[:, ABS_WEIGHT], squared_norms(centers - before)])
    return Moments(sums, xp.where(vacant[:, None], centers, anchors + steps), figures)
