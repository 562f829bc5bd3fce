"""The scaling and the centres that a fit leaves, which can be applied to the rows of another table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._data.dataset import open_dataset
from xpcluster._data.units import Units, metric_of
from xpcluster._kernels.transform import Transform
from xpcluster._utils.arrays import HostArray, row_slices, to_host
from xpcluster._utils.text import Refusal
from xpcluster.analysis.logarithms import logged
from xpcluster.analysis.scaled_rows import scale_clipped
from xpcluster.tables import Table
from xpcluster.tables.read_options import listing


@dataclass(frozen=True)
class SavedModel:
    """All that is needed to assign rows to clusters. Distances are between `scaled` rows."""

    method: str  # "kmeans" or "kmedoids".
    metric: str
    scaling: str  # What follows any logarithms: "zscore", "minmax" or "none".
    features: list[str]
    log_units: HostArray
    shift: HostArray
    scale: HostArray
    centers: HostArray  # In the units of X; cluster 1 is row 0.
    levels: dict[str, list[str]]
    percents: list[str]
    fills: dict[str, float]
    reach: float | None = None  # A row that is farther than this from every centre is an outlier.

    @property
    def numeric_scale(self) -> HostArray:
        """The scale under which text features count for nothing."""
        return np.where(np.isin(self.features, list(self.levels)), np.inf, self.scale)

    def scaled(self, rows: HostArray) -> HostArray:
        """Return rows in the units in which distances are measured."""
        return scale_clipped(logged(rows, self.log_units), self.shift, self.scale)

    def predict(self, X: HostArray, resources: dict[str, Any]) -> tuple[HostArray, HostArray]:
        """Return each row's nearest centre, from 0, and its distance, by the code of the estimators' `predict`."""
        metric, centers = metric_of(self.metric), (logged(self.centers, self.log_units) - self.shift) / self.scale
        # A row with no direction goes to the first centre. If a centre has none either, that must be the one.
        order, k = np.argsort(~Transform(metric).lacks_direction(centers), stable=True), len(centers)
        labels, distances = np.empty(len(X), np.int32), np.empty(len(X))
        for at in row_slices(*X.shape):
            both = np.vstack([centers[order], self.scaled(X[at])])  # To get the same units.
            with open_dataset(both, None, k=k, passes=2, metric=metric, **resources) as dataset:
                units = Units.of(dataset, metric)
                rows = units.view(dataset)
                points = rows.take(np.arange(k))
                labels[at] = order[to_host(assignment.labels(rows, points))[k:]]
                distances[at] = to_host(rows.map(assignment.nearest_distances, points))[k:] * units.distance
        return labels, distances

    def outlier_distances(self, X: HostArray, distances: HostArray, resources: dict[str, Any]) -> HostArray:
        """Return the distances that `reach` limits: Euclidean, in the numeric features. `distances` are `predict`'s."""
        if self.metric == "euclidean":
            return distances
        return replace(self, metric="euclidean", scale=self.numeric_scale).predict(X, resources)[1]

    def read_options(self) -> dict[str, Any]:
        """Return the options of `read_table` that read a new file for this model."""
        options = {"columns": self.features, "levels": self.levels} | ({"fill": self.fills} if self.fills else {})
        return options | {"text": bool(self.levels), "least_rows": 1}

    def in_units_of(self, table: Table) -> "SavedModel":
        """Return the model with its percentages written as the table has them.

        12% is 12 where it is typed, and 0.12 in a workbook's cell. A bare number may be either, and its size tells.
        """
        if len(table.features) < len(self.features):  # Names are matched whatever their case and spaces.
            names = listing([name for name in self.features if name not in table.features])
            raise Refusal(
                f"two of the model's features match the same column; give each a column of exactly its name: {names}",
                f"模型中有两个特征对应到了同一列；请让每个特征都有名称完全相同的列：{names}",
            )
        factors = np.ones(len(self.features))
        for j, (fitted, name) in enumerate(zip(self.features, table.features, strict=True)):
            was_typed, is_typed = fitted in self.percents, name in table.percents
            if was_typed == is_typed:
                continue
            if not len(known := table.X[np.isfinite(table.X[:, j]), j]):
                continue
            old, new = np.abs(self.centers[:, j]).mean(), np.abs(known).mean()
            typed, bare = (old, new) if was_typed else (new, old)
            if typed > 10 * bare:
                factors[j] = 0.01 if was_typed else 100
            if fitted in self.fills and table.filled:  # The values filled in may be in the other unit.
                raise Refusal(
                    f'column "{name}" is written with % in only one of this file and the model\'s; '
                    "write it alike in both",
                    f"列“{name}”只在本文件和模型的原文件之一中带有 %，请统一写法",
                )
        linear = np.where(self.log_units > 0, 1, factors)  # A logarithm has no unit.
        rescaled = replace(self, shift=self.shift * linear, scale=self.scale * linear)
        return replace(rescaled, log_units=self.log_units * factors, centers=self.centers * factors)
