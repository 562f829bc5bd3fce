"""Scale the features, so that their units do not decide the clusters."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from xpcluster._data.memory import parse_limit
from xpcluster._kernels.metrics import METRICS
from xpcluster._kernels.transform import Transform
from xpcluster._utils.arrays import HostArray, row_slices
from xpcluster._utils.column_moments import host_moments
from xpcluster.analysis.logarithms import find_log_units, logged

MAX_COPY_BYTES = 256 << 20
MAX_SCALED = 1e100  # Squares of this can still be added up.


@dataclass(frozen=True)
class ScaledRows:
    """(logged(X[index]) - shift) / scale, computed as it is read, since X may be a file larger than memory."""

    X: HostArray
    index: HostArray
    shift: HostArray
    scale: HostArray
    log_units: HostArray
    memory_limit: str | None = None  # For `values`.

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.index), self.X.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32 if self.X.dtype.kind == "f" and self.X.dtype.itemsize <= 4 else np.float64)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: Any) -> HostArray:
        if np.ndim(index := self.index[rows]) == 0:
            return np.asarray(self[[rows]][0])
        out = np.empty((len(index), self.shape[1]), self.dtype)
        for at in row_slices(*out.shape):
            np.divide(logged(self.X[index[at]], self.log_units) - self.shift, self.scale, out=out[at])
        return out

    def with_direction(self, metric: str) -> "ScaledRows":
        """Return the rows without those that are zero under cosine, or constant under correlation."""
        if not METRICS[metric].unit or not len(self):
            return self
        lacking = [Transform(METRICS[metric]).lacks_direction(self[at]) for at in row_slices(*self.shape)]
        return replace(self, index=self.index[~np.concatenate(lacking)])

    @cached_property
    def values(self) -> Any:
        """The rows as an array, which is quicker to read, unless that is a large copy of a mapped file."""
        room = min(MAX_COPY_BYTES, (parse_limit(self.memory_limit) or 4 * MAX_COPY_BYTES) // 4)
        if isinstance(self.X, np.memmap) and len(self) * self.shape[1] * self.dtype.itemsize > room:
            return replace(self)  # Not `self`, which in its own cache would keep the file open.
        return self[:]


def scale_rows(X: HostArray, index: HostArray, scaling: str, coded: Any = False) -> ScaledRows:
    """Return X[index] scaled as one of `SCALINGS`. The `coded` columns, of categories, stay as they are."""
    shift, scale, units = np.zeros(X.shape[1]), np.ones(X.shape[1]), np.zeros(X.shape[1])
    if scaling in ("auto", "log"):
        units = find_log_units(X, index, np.logical_not(coded), tails_only=scaling == "auto")
    if units.any():
        logs: Any = ScaledRows(X, index, shift, scale, units)
        shift, scale = host_moments(logs, np.arange(len(index)))
    elif scaling == "minmax":
        shift, greatest = column_extremes(X, index)
        scale = greatest - shift
    elif scaling != "none":
        shift, scale = host_moments(X, index)
    return ScaledRows(X, index, np.where(coded, 0.0, shift), np.where(coded | (scale == 0), 1.0, scale), units)


def scale_clipped(rows: HostArray, shift: HostArray, scale: HostArray) -> HostArray:
    """Scale rows that may be far outside the usual range. Some programs write the greatest float for "no value"."""
    with np.errstate(over="ignore"):
        return np.asarray(np.clip((rows - shift) / scale, -MAX_SCALED, MAX_SCALED))


def column_extremes(X: HostArray, index: HostArray) -> tuple[HostArray, HostArray]:
    """Return the least and the greatest value in each column of X[index]."""
    least, greatest = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf)
    for block in (X[index[at]] for at in row_slices(len(index), X.shape[1])):
        least, greatest = np.minimum(least, block.min(axis=0)), np.maximum(greatest, block.max(axis=0))
    return least, greatest
