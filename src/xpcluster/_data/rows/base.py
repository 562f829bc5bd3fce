"""What an algorithm may ask of its rows, wherever they live."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from xpcluster._data.blocks import Block
from xpcluster._data.rows.budget import Budget
from xpcluster._kernels.metrics import PRECOMPUTED, Metric
from xpcluster._kernels.protocol import Kernels
from xpcluster._kernels.transform import Transform
from xpcluster._utils.arrays import Array, HostArray, asarray_like, to_host

Result = TypeVar("Result")
State: TypeAlias = Any  # A value for each block, kept wherever that block is. None before the first scan.


class Rows(ABC):
    """n weighted rows, which a transform makes float64 points of d features.

    A kind of storage implements the seven abstract methods. The others are built on those.
    """

    n: int
    d: int
    transform: Transform
    unweighted: bool
    budget: Budget
    remote = False  # Whether `take` and `subset` may cost a pass over a file, or a round trip.
    # For the small arrays that algorithms hold, such as centres: an array on their device, its library, and kernels.
    template: Array
    xp: Any
    kernels: Kernels

    @abstractmethod
    def scan(
        self,
        step: Callable[..., tuple[Result, Any]],
        combine: Callable[[Result, Result], Result],
        state: State,
        *shared: Any,
    ) -> tuple[Result, State]:
        """Call `step(block, block_state, *shared)` on each block. It returns a small result and the block's new state.

        Results are combined in row order. The state passed in is used up. A step must be safe to run twice.
        """

    @abstractmethod
    def collect(self, state: State) -> Array:
        """Join the blocks' arrays, or the labels of their `Assignment`s, into one array for all rows."""

    @abstractmethod
    def distribute(self, values: HostArray) -> State:
        """Return the state that gives each block its own part of a value for each row."""

    @abstractmethod
    def take(self, indices: HostArray) -> Array:
        """Return the points of a few rows. For a precomputed matrix, a point is its row's number."""

    @abstractmethod
    def subset(self, indices: HostArray, weights: HostArray | None = None, gather: bool = True) -> "Rows":
        """Return some of the rows, with new weights, gathered so that many passes over them are quick.

        Without `gather` they stay where they live, and the indices must ascend.
        """

    @abstractmethod
    def view(self, transform: Transform, weights: HostArray | None = None) -> "Rows":
        """Return the same rows under another transform, and with other weights if any are given."""

    @abstractmethod
    def of_points(self, points: Array) -> "Rows":
        """Return points, such as centres, as rows of their own under the same metric."""

    def total(self, function: Callable[..., Result], *shared: Any) -> Result:
        """Return the sum over blocks of `function(block, *shared)`."""
        summed: Result = self.scan(_stateless, add, None, function, *shared)[0]
        return summed

    def map(self, function: Callable[..., Array], *shared: Any) -> Array:
        """Return `function(block, *shared)`, which gives something for each row, for all rows.

        Like what `collect` gives, it may be on the host or in a Dask array if the rows are.
        """
        return self.collect(self.scan(keep, ignore, None, function, *shared)[1])

    def in_memory(self) -> "Rows":
        """Return all the rows, which are few, gathered."""
        return (
            self.subset(np.arange(self.n), None if self.unweighted else self.weights_on_host()) if self.remote else self
        )

    def precomputed(self, by_column: bool) -> "Rows":
        """Return the rows as the matrix of their distances, if that fits in memory, and else as they are.

        `by_column` says that columns will be read one at a time.
        """
        return self

    def distance_matrix(self) -> Array | None:
        """Return the distances between all rows, at about half the cost of all pairs, or None if not in one array."""
        return None

    def weights_on_host(self) -> HostArray:
        """Return every row's weight, in a new array."""
        return to_host(self.map(_weights))

    def asarray(self, values: Any) -> Array:
        """Return host values as an array that a step can use."""
        return asarray_like(self.template, values)

    def batch_size(self, values_each: int, lasting: bool = False) -> int:
        """Return how many things of so many numbers each may be held at once: more if they are kept for many passes."""
        budget = self.budget.now
        return max(1, max(budget.scratch, lasting * budget.cache_bytes // 4) // (8 * values_each))

    @property
    def metric(self) -> Metric:
        return self.transform.metric

    @property
    def point_width(self) -> int:
        """The numbers in a point that `take` gives."""
        return 1 if self.metric.term == PRECOMPUTED else self.d


def add(left: Any, right: Any) -> Any:
    return left + right


def ignore(left: None, right: None) -> None:
    """Combine the results of a step that has none."""


def read(block: Block, state: Any, function: Callable[..., Any], *shared: Any) -> tuple[Any, Any]:
    """The step that returns `function(block, state, *shared)` and leaves the state as it is."""
    return function(block, state, *shared), state


def keep(block: Block, _: None, function: Callable[..., Any], *shared: Any) -> tuple[None, Any]:
    """The step whose state is `function(block, *shared)`."""
    return None, function(block, *shared)


def _stateless(block: Block, _: None, function: Callable[..., Any], *shared: Any) -> tuple[Any, None]:
    return function(block, *shared), None


def _weights(block: Block) -> Array:
    return block.weigh(block.xp.ones_like(block.data[:, 0], dtype=block.xp.float64))
