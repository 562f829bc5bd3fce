"""Between the caller's units and those that clustering works in."""

import math
from dataclasses import dataclass, replace

import numpy as np

from xpcluster._data import validation
from xpcluster._data.dataset import Dataset
from xpcluster._data.rows import Rows
from xpcluster._data.statistics import column_statistics, has_zero_rows
from xpcluster._kernels.metrics import CALLABLE, CAPPED, METRICS, PRECOMPUTED, UNEQUAL, Metric
from xpcluster._kernels.raw_block import FLOAT32_RANGE
from xpcluster._kernels.transform import Transform
from xpcluster._utils import checks
from xpcluster._utils.arrays import Array, HostArray, fits_float32

TINY = 1e-100  # Data that is all smaller than this is scaled up, or its squares would vanish.


def metric_of(metric: object) -> Metric:
    if isinstance(metric, Metric):
        return metric
    if callable(metric):
        return Metric(CALLABLE, function=metric)
    if not isinstance(metric, str) or metric not in METRICS:
        raise ValueError(f"metric must be a function of two rows or one of {', '.join(METRICS)}, not {metric!r}")
    return METRICS[metric]


@dataclass(frozen=True)
class Units:
    transform: Transform
    length: float = 1.0  # What a length of 1 after the transform is reported as.

    @classmethod
    def of(cls, dataset: Dataset, metric: Metric, standardize: object = False) -> "Units":
        d, zoom = dataset.rows.d, 1.0
        if 0 < dataset.largest < TINY and (metric.degree or metric.unit):
            zoom = 2.0 ** min(-math.frexp(dataset.largest)[1], 1000)
        units = cls(Transform(metric) if zoom == 1 else Transform(metric, np.zeros(d), np.full(d, zoom)), 1 / zoom)
        if checks.flag("standardize", standardize) and metric.term == PRECOMPUTED:
            raise ValueError('standardize needs features, and metric="precomputed" has none')
        if standardize and metric.term not in (UNEQUAL, CAPPED):  # Scaling changes neither of these.
            rows = replace(units, transform=replace(units.transform, metric=METRICS["sqeuclidean"])).view(dataset)
            pivot = rows.take(np.array([0 if dataset.weights is None else dataset.weights.argmax()]))[0, :]
            means, deviations = column_statistics(rows, pivot, dataset.total_weight)
            # Where only differences count, the means stay in: beside an outlier, taking them off would lose the rest.
            shift = np.zeros(d) if metric.degree else means / zoom
            units = cls(Transform(metric, shift, np.divide(zoom, deviations, out=np.ones(d), where=deviations > 0)))
        if metric.term == PRECOMPUTED:
            negatives = validation.distance_matrix(dataset.rows, dataset.rows.n, dataset.largest, square=True)
            units = replace(units, transform=replace(units.transform, negatives=negatives))
        return replace(units, transform=replace(units.transform, float32_points=True)).covering(dataset)

    def covering(self, dataset: Dataset) -> "Units":
        """Return these units, with float64 or the feature for rows with no direction if this dataset needs them."""
        transform, float32_data = self.transform, fits_float32(dataset.given) and dataset.largest <= FLOAT32_RANGE[1]
        if not float32_data and (transform.float32_points or not transform.needs_float64):
            transform = transform.in_float64()
        elif not transform.needs_float64 and (dataset.float_name != "float32" or dataset.smallest < FLOAT32_RANGE[0]):
            transform = replace(transform, needs_float64=True)
        if transform.metric.unit and not transform.zero_rows:
            transform = replace(transform, zero_rows=has_zero_rows(self.view(dataset)))
        return self if transform is self.transform else replace(self, transform=transform)

    @property
    def distance(self) -> float:
        """What a distance or cost of 1 after the transform is reported as."""
        return self.length**self.transform.metric.degree

    def view(self, dataset: Dataset) -> Rows:
        self._check_range("X", dataset.largest, dataset.rows.d, dataset.total_weight)
        return dataset.rows.view(self.transform)

    def points(self, centers: HostArray, rows: Rows) -> Array:
        """Centres in the caller's units, as points beside these rows."""
        self._check_range("a centre", float(np.abs(centers).max()), rows.d, rows.n)
        if self.transform.lacks_direction(centers).any():
            raise ValueError("a centre is zero (or, for correlation, constant), and so has no direction")
        return rows.asarray(self.transform.apply(centers))

    def _check_range(self, name: str, largest: float, d: int, total_weight: float) -> None:
        """Refuse values so large that the greatest possible cost, or the sums that lead to it, could overflow."""
        reach = largest * (1.0 if self.transform.scale is None else float(self.transform.scale.max()))
        if not (reach * reach * d * max(total_weight, 1.0) < 1e300 and total_weight < 1e290):
            raise ValueError(
                f"{name} holds values up to {largest:.3g}, with a total weight of {total_weight:.3g}: "
                "too large for their squared distances to be added up in float64; scale them down"
            )
