"""Describe each cluster by its means, beside those of all clustered rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.column_moments import host_moments
from xpcluster.tables import Table


@dataclass(frozen=True)
class Profiles:
    """The clusters' means and the overall ones, without outliers. An empty cluster's means are NaN."""

    means: HostArray  # A row for each cluster.
    overall: HostArray
    spread: HostArray  # The standard deviation; 0 for a constant.
    numeric: HostArray  # The columns that hold numbers, and not codes for text.
    counts: dict[int, HostArray]  # For each other column, how many rows of each cluster have each level.

    @cached_property
    def z_scores(self) -> HostArray:
        """The clusters' means, in standard deviations from the overall means."""
        return np.asarray((self.means - self.overall) / np.where(self.spread > 0, self.spread, 1))


def profile_clusters(table: Table, labels: HostArray, k: int) -> Profiles:
    """Return the profiles, reading the table in blocks. `labels` are from 1 to k, and 0 for an outlier."""
    d = len(table.features)
    means, overall, spread = np.full((k, d), np.nan), np.full(d, np.nan), np.zeros(d)
    if len(clustered := np.flatnonzero(labels)):  # All rows may be far from a saved model's centres.
        overall, spread = host_moments(table.X, clustered)
    levels = {column: table.levels[name] for column, name in enumerate(table.features) if name in table.levels}
    counts = {column: np.zeros((k, len(texts)), np.int64) for column, texts in levels.items()}
    for cluster in np.flatnonzero(np.bincount(labels)[1:]):
        members = np.flatnonzero(labels == cluster + 1)
        means[cluster] = host_moments(table.X, members)[0]
        for column, texts in levels.items():
            counts[column][cluster] = np.bincount(table.X[members, column].astype(np.intp), minlength=len(texts))
    return Profiles(means, overall, spread, np.setdiff1d(np.arange(d), list(counts)), counts)
