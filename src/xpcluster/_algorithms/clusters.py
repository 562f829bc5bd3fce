"""Rows divided among centres: the state that iterative methods work on, and what they report."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows, State
from xpcluster._data.rows.base import read
from xpcluster._kernels.results import Assignment
from xpcluster._utils.arrays import Array, HostArray, asarray_like, namespace


class Iteration(NamedTuple):
    cost: float  # Of the new centres, with each row at its nearest.
    shift: float  # How far the centres moved.


class Clustering(NamedTuple):
    centers: Array
    labels: Array
    cost: float
    history: list[Iteration]
    empty: int  # Clusters that could not be filled.


Callback: TypeAlias = Callable[[int, Array, Iteration], None]  # Gets an iteration's number, centres and figures.


class Partition:
    """Rows with a label each. Every block keeps its own labels, wherever it lives."""

    def __init__(self, rows: Rows, labels: HostArray | None = None) -> None:
        self.rows = rows
        self._state: State = None if labels is None else rows.distribute(labels)

    def labels(self) -> Array:
        return self.rows.collect(self._state)

    def reduce(self, function: Callable[..., Any], combine: Callable[[Any, Any], Any], *shared: Any) -> Any:
        """Return `function(block, labels, *shared)`, combined over the blocks."""
        result, self._state = self.rows.scan(read, combine, self._state, _with_labels, function, *shared)
        return result


class Clusters(Partition, ABC):
    """A partition with a centre for each part. Subclasses keep what their kind of centre is worked out from."""

    centers: Array
    weights: Array  # Of each cluster.
    cost: float  # The weighted sum of distances from rows to their centres.
    empty: int  # How many clusters have no row of any weight.

    @abstractmethod
    def assign(self, centers: Array) -> None:
        """Give each row to one of these centres."""

    def move(self, slots: HostArray, row_numbers: HostArray) -> None:
        """Move the centres in these slots to these rows, and assign anew."""
        self.assign(with_rows_replaced(self.centers, slots, self._as_centers(self.rows.take(row_numbers))))

    def centers_and_rows(self, row_numbers: HostArray) -> Rows:
        """Return the centres, followed by these rows, as rows of their own."""
        return assignment.as_rows(self.rows, self.rows.xp.concat([self.centers, self.rows.take(row_numbers)]))

    def result(self, history: list[Iteration]) -> Clustering:
        return Clustering(self.centers, self.labels(), self.cost, history, self.empty)

    def _as_centers(self, points: Array) -> Array:
        return points


def with_rows_replaced(table: Array, slots: HostArray, rows: Array) -> Array:
    """Return a copy of the table with `rows` in these slots. The array API cannot assign by index."""
    xp, order = namespace(table), np.arange(table.shape[0])
    order[slots] = len(order) + np.arange(len(slots))
    return xp.take(xp.concat([table, rows]), asarray_like(table, order), axis=0)


def _with_labels(block: Block, state: Assignment | Array, function: Callable[..., Any], *shared: Any) -> Any:
    return function(block, state.labels if isinstance(state, Assignment) else state, *shared)
