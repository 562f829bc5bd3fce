"""Prepare the rows that a figure shows: check them, sample them where they are, and move the sample to the host."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xpcluster import NotFittedError
from xpcluster._data import validation
from xpcluster._data.rows.stored import Stored, is_stored, refuse_masked
from xpcluster._utils import checks
from xpcluster._utils.arrays import Array, HostArray, asarray_like, take_rows, to_host
from xpcluster._utils.column_moments import host_moments
from xpcluster._utils.text import Language, Text
from xpcluster.plot._typography import language_for

MAX_POINTS = 20_000  # More only darken what is already covered.
MAX_VALUES = 4_000_000  # 32 MB, and a second's PCA, however wide the rows.
WHOLE_CLUSTER = 200  # A cluster keeps this many rows, or all that it has, however small its share.
LARGEST_NUMBER = 100_000  # Greater labels are codes, such as postcodes, and not cluster numbers.


@dataclass(frozen=True)
class ClusterLabels:
    """Labels of any kind, as codes and a name for each code."""

    codes: HostArray  # Each row's cluster from 0, or -1 for an outlier.
    names: list[str]
    numbered: bool  # Whether the labels were cluster numbers, and not texts or codes.

    @property
    def sizes(self) -> HostArray:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def titles(self, language: Language) -> list[str]:
        return [cluster_title(name).to(language) for name in self.names] if self.numbered else self.names


@dataclass(frozen=True)
class PlotData:
    """The sampled rows that a figure shows, with all that is needed to draw them."""

    points: HostArray
    groups: ClusterLabels  # Of the points.
    weights: HostArray  # How many rows each point stands for; 0 for an outlier, which must not move any axis.
    centers: HostArray | None
    features: list[str]
    language: Language

    def moments(self) -> tuple[HostArray, HostArray]:
        """Return each feature's mean and standard deviation. The deviation of a constant is given as 1."""
        mean, deviation = host_moments(self.points, np.flatnonzero(self.weights), self.weights)
        return mean, np.where(deviation > 0, deviation, 1)

    def z_scores(self) -> HostArray:
        """Return the z-scores of the centres, or without them of the clusters' means: NaN for an empty one."""
        centers, (mean, deviation) = self.centers, self.moments()
        if centers is None:
            centers = np.full((len(self.groups.names), len(self.features)), np.nan)
            for code in np.flatnonzero(self.groups.sizes):
                centers[code] = self.points[self.groups.codes == code].mean(axis=0)
        return np.asarray((centers - mean) / deviation)

    def mapped(self, function: Callable[[HostArray], HostArray], features: list[str]) -> "PlotData":
        """Return the points and the centres in other coordinates, which have the names `features`."""
        centers = None if self.centers is None else function(self.centers)
        return replace(self, points=function(self.points), centers=centers, features=features)


def cluster_title(number: object) -> Text:
    return Text(f"Cluster {number}", f"第 {number} 类")


def labels_and_centers(labels: Any, centers: Any) -> tuple[Any, Any]:
    """Return the labels and the centres, taking them from `labels` if that is a fitted model."""
    if not hasattr(labels, "fit"):
        return labels, centers
    if not hasattr(labels, "labels_"):
        raise NotFittedError(f"this {type(labels).__name__} is not fitted yet; call fit first")
    return labels.labels_, getattr(labels, "cluster_centers_", None) if centers is None else centers


def encode_labels(labels: Any, n: int, first: int, k: int = 0) -> ClusterLabels:
    """Check n labels, and return their codes. Numbered clusters are at least k, and their names start at `first`."""
    first = checks.whole_number("first", first, least=0)
    refuse_masked(labels, "labels")
    given = np.zeros(n, np.int32) if labels is None else to_host(labels)
    if given.shape != (n,):
        raise ValueError(f"labels must be 1-D with one label for each of the {n} rows, but its shape is {given.shape}")
    if given.dtype.kind == "f" and (np.abs(given) <= LARGEST_NUMBER).all() and not (given % 1).any():
        given = given.astype(np.int32)
    if given.dtype.kind in "iu" and given.max() <= LARGEST_NUMBER:
        codes = np.maximum(given.astype(np.int32), -1)
        if codes.max() < 0:
            raise ValueError("every label is negative, which marks an outlier, so there is no cluster to draw")
        return ClusterLabels(codes, [str(first + code) for code in range(max(k, codes.max() + 1))], labels is not None)
    codes = validation.labels("labels", given, n)
    return ClusterLabels(codes, [str(label) for label in given[np.unique(codes, return_index=True)[1]]], False)


def prepare_plot_data(
    X: Any,
    labels: Any,
    centers: Any,
    names: Sequence[str] | None,
    first: int,
    language: Language | None,
    max_points: int = MAX_POINTS,
) -> PlotData:
    """Check the arguments of `scatter` and its kin, and return a sample of about `max_points` rows."""
    labels, centers = labels_and_centers(labels, centers)
    rows = validation.matrix(X)
    n, d = rows.shape
    columns = validation.column_names(X) if names is None else names
    features = [f"x{column + 1}" for column in range(d)] if columns is None else [str(name) for name in columns]
    if len(features) != d or isinstance(names, str):
        raise ValueError(f"names must list one name for each of the {d} features, not {names!r}")
    if centers is not None:
        centers = validation.centers("centers", centers, validation.matrix(centers, "centers").shape[0], d)
    groups = encode_labels(labels, n, first, 0 if centers is None or labels is None else len(centers))
    if centers is not None and labels is not None and len(centers) != len(groups.names):
        raise ValueError(f"labels name {len(groups.names)} clusters, but centers has {len(centers)} rows")
    limit = min(checks.whole_number("max_points", max_points), max(MAX_VALUES // d, 1))
    drawn, weights = _sample(groups.codes, limit)
    points = _gathered(rows, drawn).astype(np.float64)
    if not np.isfinite(points).all():
        row, column = np.argwhere(~np.isfinite(points))[0]
        place = validation.place(drawn[row], column, None if columns is None else features)
        raise ValueError(f"X holds NaN or infinity in {place}; fill it in or drop the row")
    shown = replace(groups, codes=groups.codes[drawn])
    return PlotData(points, shown, weights, centers, features, language_for(language, *features, *groups.names))


def _gathered(rows: Array, index: HostArray) -> HostArray:
    if is_stored(rows):
        return Stored(rows).gather(index, max(1, MAX_VALUES // rows.shape[1]), 8 * MAX_VALUES)
    return to_host(take_rows(rows, asarray_like(rows, index)))


def _sample(codes: HostArray, limit: int) -> tuple[HostArray, HostArray]:
    """Return about `limit` rows in order, and their weights. Small clusters and outliers get more than their share."""
    sizes = np.bincount(codes + 1)
    least = max(1, min(WHOLE_CLUSTER, limit // int(np.count_nonzero(sizes))))
    quotas = np.minimum(sizes, np.maximum(least, sizes * limit // len(codes)))
    rng = np.random.default_rng(0)  # The same rows each time, so that a figure can be made again.
    ranks = [
        start + rng.choice(size, quota, replace=False)
        for start, size, quota in zip(np.cumsum(sizes) - sizes, sizes, quotas, strict=True)
        if size
    ]
    narrow = (codes + 1).astype(np.min_scalar_type(len(sizes)))  # NumPy sorts 16 bits or fewer in linear time.
    drawn = np.sort(np.argsort(narrow, kind="stable")[np.concatenate(ranks)])
    weights = sizes / np.maximum(quotas, 1)
    weights[0] = 0
    return drawn, weights[codes[drawn] + 1]
