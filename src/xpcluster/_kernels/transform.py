"""The coordinates that clustering works in, and the distance between them."""

from dataclasses import dataclass, replace

import numpy as np

from xpcluster._kernels.metrics import METRICS, Metric
from xpcluster._utils.arrays import Array, HostArray, asarray_like, astype, namespace, squared_norms

NO_LENGTH = 1e-290  # A row whose squared length is no more than this has no direction.


@dataclass(frozen=True)
class Transform:
    """Maps a stored row x to the point (x - shift) * scale in float64, and on to length 1 if the metric asks.

    Kernels do this to each row as they read it, so neither standardizing nor cosine needs a copy of the data.
    """

    metric: Metric = METRICS["sqeuclidean"]
    shift: HostArray | None = None
    scale: HostArray | None = None  # None if and only if `shift` is.
    # Points get one more feature: 1 for a row with no direction, and else 0. Such a row is then at right angles to
    # all others. Only data that has such rows pays for it, and no fit does: there they have no weight.
    zero_rows: bool = False
    needs_float64: bool = False  # The data's magnitudes are too extreme for squares in float32.
    negatives: bool = False  # Rounding has left precomputed distances just below 0, which are read as 0.
    float32_points: bool = False  # Points too are rows that float32 holds, or centres of such rows, and none is huge.

    def in_float64(self) -> "Transform":
        """Return the same transform, with its distances worked out in float64."""
        return replace(self, needs_float64=True, float32_points=False)

    @property
    def plain(self) -> bool:
        return self.scale is None and not self.metric.unit

    def apply(self, rows: Array) -> Array:
        xp = namespace(rows)
        points = astype(rows, xp.float64)
        if self.scale is not None:
            points = (points - asarray_like(points, self.shift)) * asarray_like(points, self.scale)
        if self.metric.centered:
            points = points - points[:, :1]  # So that a constant row comes to exactly 0.
            points = points - xp.mean(points, axis=1, keepdims=True)
        return self.to_sphere(points) if self.metric.unit else points

    def lacks_direction(self, rows: HostArray) -> HostArray:
        """Return which rows cannot be scaled to length 1, if the metric asks for that."""
        if not self.metric.unit:
            return np.zeros(len(rows), bool)
        return np.asarray(~replace(self, zero_rows=False).apply(rows).any(axis=1))

    def to_sphere(self, points: Array) -> Array:
        xp, squares = namespace(points), squared_norms(points)[:, None]
        zero = squares <= NO_LENGTH
        points = points / xp.sqrt(xp.where(zero, xp.inf, squares))
        return xp.concat([points, xp.astype(zero, xp.float64)], axis=1) if self.zero_rows else points

    def invert(self, points: Array) -> Array:
        """Return a row that `apply` takes to each point."""
        return (
            points
            if self.scale is None
            else points / asarray_like(points, self.scale) + asarray_like(points, self.shift)
        )


PLAIN = Transform()
