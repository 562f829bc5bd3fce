"""A dataset in the units of a fit: what an estimator hands to an algorithm, and how results come back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xpcluster._data.dataset import Dataset
from xpcluster._data.rows import Rows
from xpcluster._data.statistics import has_direction
from xpcluster._data.units import Units
from xpcluster._utils.arrays import Array, HostArray, namespace, to_host


@dataclass(frozen=True)
class Problem:
    dataset: Dataset
    units: Units
    # If there are rows with no direction: the weight that they had. Each is at distance 1 from every centre.
    zero_row_weight: float | None = None

    @classmethod
    def of(cls, dataset: Dataset, units: Units) -> "Problem":
        """Return the problem with no weight on rows that have no direction, so that those move no centre."""
        if not units.transform.zero_rows:
            return cls(dataset, units)
        directed = to_host(units.view(dataset).map(has_direction))
        weights = np.where(directed, 1.0 if dataset.weights is None else dataset.weights, 0.0)
        reweighted = replace(dataset, rows=dataset.rows.view(dataset.rows.transform, weights), weights=weights)
        units = replace(units, transform=replace(units.transform, zero_rows=False))
        return cls(reweighted, units, dataset.total_weight - reweighted.total_weight)

    @cached_property
    def rows(self) -> Rows:
        return self.units.view(self.dataset)

    @cached_property
    def count(self) -> int:
        """How many rows have any weight."""
        return self.dataset.rows.n if self.dataset.weights is None else int(np.count_nonzero(self.dataset.weights))

    @cached_property
    def present(self) -> HostArray | None:
        """The numbers of the rows that have any weight, or None if all have."""
        weights = self.dataset.weights
        return None if weights is None or self.count == len(weights) else np.flatnonzero(weights)

    @cached_property
    def present_rows(self) -> Rows:
        if self.present is None or self.dataset.weights is None:
            return self.rows
        return self.rows.subset(self.present, self.dataset.weights[self.present], gather=False)

    def describe_count(self) -> str:
        """Return `count` in words, for a message."""
        if self.zero_row_weight is not None:
            return f"{self.count} rows with a direction (not zero or, for correlation, constant)"
        return f"{self.count} rows" + (" of positive weight" if self.count < self.dataset.rows.n else "")

    def cost(self, cost: float) -> float:
        """Return an algorithm's cost as the caller is told it."""
        return cost * self.units.distance + (self.zero_row_weight or 0.0)

    def centers(self, points: Array) -> Array:
        """Return points as a new array of the centres that the caller is given."""
        return self.dataset.deliver(self._as_centers(namespace(points).asarray(points, copy=True)))

    def rounded(self, points: Array) -> Array:
        """Return the points rounded as the caller's centres are, but still in the units of the fit."""
        return self.units.transform.apply(self._as_centers(points))

    def _as_centers(self, points: Array) -> Array:
        return self.dataset.as_float(self.units.transform.invert(points))
