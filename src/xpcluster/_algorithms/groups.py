"""Rows divided among centres: what Lloyd's iteration asks of a metric."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import array_api_compat as compat

from xpcluster._arrays import Array
from xpcluster._kernels.block import OFFSETS, Block
from xpcluster._kernels.space import Space
from xpcluster._rows import Rows, State


class Membership(NamedTuple):
    labels: Array
    cache: Any


class Groups(ABC):
    weights: Array  # Of each group.
    cost: float  # The weighted sum of distances from rows to their centres.
    empty: int  # How many groups have no row of any weight.
    changed: bool  # Whether the last `assign` moved a row.
    shift: float  # How far it moved the centres: the root of the summed squares.

    def __init__(self, rows: Rows, centers: Array) -> None:
        self.rows, self.centers = rows, centers
        self._state: State = None  # A `Membership` for each block.
        self.assign(centers)

    @abstractmethod
    def assign(self, centers: Array) -> None:
        """Give each row to the nearest of these centres."""

    @abstractmethod
    def middles(self) -> Array:
        """For each group, the point that costs its rows least. An empty group's is its centre."""

    def labels(self) -> Array:
        return self.rows.collect(self._state, lambda membership: membership.labels)

    def inspect(self, function: Callable[..., Any], combine: Callable[[Any, Any], Any], *shared: Any) -> Any:
        """Combine `function(block, labels, *shared)` over the blocks."""
        result, self._state = self.rows.scan(_inspect, combine, self._state, function, *shared)
        return result


def group_totals(block: Block, values: Array, labels: Array, k: int) -> Array:
    """The `group_sum` table of a matrix that has a row for each row of the block, about zero."""
    matrix = Block(values, block.weights, 0, Space(), block.kernels, block.scratch, 0)
    zeros = block.xp.zeros((k, values.shape[1]), dtype=block.xp.float64, device=compat.device(values))
    return block.kernels.group_sum(matrix, zeros, labels, None)


def column_totals(block: Block, values: Array) -> Array:
    """The weighted sum of each column of such a matrix, in float64."""
    return group_totals(block, values, block.xp.zeros_like(values[:, 0], dtype=block.xp.int32), 1)[0, OFFSETS:]


def _inspect(block: Block, state: Membership, function: Callable[..., Any], *shared: Any) -> tuple[Any, Membership]:
    return function(block, state.labels, *shared), state
