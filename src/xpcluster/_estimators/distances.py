"""Distances between the rows of two tables."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import array_api_compat as compat
import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._data import validation
from xpcluster._data.dataset import open_dataset
from xpcluster._data.gower import coder_for
from xpcluster._data.units import Units, metric_of
from xpcluster._kernels.metrics import PRECOMPUTED
from xpcluster._utils.arrays import Array, HostArray, concat, namespace, symmetrized, to_host


def pairwise_distances(
    X: Any,
    Y: Any = None,
    *,
    metric: str | Callable[[HostArray, HostArray], float] = "euclidean",
    backend: str = "auto",
    memory_limit: float | str | None = None,
) -> Array:
    """The distance from each row of X to each row of Y, or of X itself, under any metric that `KMedoids` takes.

    Close rows keep their digits, however far they are from the origin. The result is float32 if
    both tables are, and else float64.
    """
    measure, Y = metric_of(metric), X if Y is None else Y
    options: dict[str, Any] = {
        "k": 1,
        "metric": measure,
        "backend": backend,
        "memory_limit": memory_limit,
        "coder": coder_for(metric, X, Y),
    }
    with (
        open_dataset(Y, None, passes=1, name="X" if Y is X else "Y", **options) as other,
        open_dataset(X, None, passes=other.rows.n, **options) as dataset,
    ):
        if measure.term == PRECOMPUTED:
            negatives = validation.distance_matrix(dataset.rows, other.rows.n, dataset.largest, square=Y is X)
            given = dataset.as_float(dataset.given)
            return namespace(given).where(given < 0, 0.0, given) if negatives else given
        if dataset.rows.d != other.rows.d:
            raise ValueError(f"X has {dataset.rows.d} features and Y has {other.rows.d}; they must have the same")
        both = replace(dataset, largest=max(dataset.largest, other.largest))
        units = Units.of(both, measure).covering(other)
        rows, points = units.view(dataset), units.view(other)

        def measured(begin: int, end: int) -> Array:
            found = assignment.distances(rows, rows.asarray(to_host(points.take(np.arange(begin, end)))))
            return dataset.as_float(found if units.distance == 1 else found * units.distance, other)

        square = rows.distance_matrix() if Y is X and units.distance == 1 else None
        if square is not None:
            out = dataset.as_float(square)
        elif points.n <= rows.batch_size(points.d, lasting=True) or dataset.chunks:
            out = measured(0, points.n)
        else:
            width = rows.batch_size(points.d + rows.n, lasting=True)
            out = _side_by_side(
                (measured(begin, min(begin + width, points.n)) for begin in range(0, points.n, width)), points.n
            )
        if Y is X and square is None and measure.symmetric:  # A product may round the two halves apart.
            out = symmetrized(out)
        if Y is X and measure.unit and hasattr(namespace(out), "fill_diagonal"):
            namespace(out).fill_diagonal(out, 0)  # A tuned kernel may scale a row to length 1 with another last bit.
        return dataset.deliver_rows(out)


def _side_by_side(parts: Iterator[Array], width: int) -> Array:
    """Join the parts by columns. Each is written into its place as it comes, in a library that allows it."""
    part, begin = next(parts), 0
    if not compat.is_writeable_array(part):
        return concat([part, *parts], axis=1)
    out = namespace(part).empty((part.shape[0], width), dtype=part.dtype, device=compat.device(part))
    while part is not None:
        out[:, begin : begin + part.shape[1]] = part
        begin += part.shape[1]
        part = next(parts, None)
    return out
