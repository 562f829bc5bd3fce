"""Between the caller's units and those that clustering works in."""

import math
from dataclasses import dataclass

import numpy as np

from xpcluster import _checks
from xpcluster._algorithms.scaling import column_statistics
from xpcluster._arrays import Array, HostArray
from xpcluster._job import Job
from xpcluster._kernels.space import Space
from xpcluster._rows import Rows

TINY = 1e-100  # Data that is all smaller than this is scaled up, or its squares would vanish.


@dataclass(frozen=True)
class Units:
    space: Space
    length: float = 1.0  # What a distance of 1 in the space is reported as.

    @classmethod
    def of(cls, job: Job, standardize: bool) -> "Units":
        d, zoom = job.rows.d, 2.0 ** min(-math.frexp(job.largest)[1], 1000) if 0 < job.largest < TINY else 1.0
        space = Space() if zoom == 1 else Space(np.zeros(d), np.full(d, zoom))
        if not _checks.flag("standardize", standardize):
            return cls(space, 1 / zoom)
        rows = job.rows.within(space)
        pivot = rows.take(np.array([0 if job.weights is None else job.weights.argmax()]))[0, :]
        means, deviations = column_statistics(rows, pivot, job.total_weight)
        return cls(Space(means / zoom, np.divide(zoom, deviations, out=np.ones(d), where=deviations > 0)))

    def view(self, job: Job) -> Rows:
        self._check_range("X", job.largest, job.rows.d, job.total_weight)
        return job.rows.within(self.space)

    def points(self, centers: HostArray, rows: Rows) -> Array:
        """Centres in the caller's units, as points beside these rows."""
        self._check_range("a centre", float(np.abs(centers).max()), rows.d, rows.n)
        return rows.asarray(self.space.enter(centers))

    def centers(self, points: Array, job: Job) -> Array:
        """Points, as the centres that the caller is given."""
        return job.as_float(self.space.leave(points))

    def rounded(self, points: Array, job: Job) -> Array:
        return self.space.enter(self.centers(points, job))

    def _check_range(self, name: str, largest: float, d: int, total_weight: float) -> None:
        """The greatest conceivable cost must be a float64, with room for the sums that lead to it."""
        reach = largest * (1.0 if self.space.scale is None else float(self.space.scale.max()))
        if not (reach * reach * d * max(total_weight, 1.0) < 1e300 and total_weight < 1e290):
            raise ValueError(
                f"{name} holds values up to {largest:.3g}, with a total weight of {total_weight:.3g}: "
                "too large for their squared distances to be added up in float64; scale them down"
            )
