"""What an algorithm may ask of its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from xpcluster._arrays import Array, HostArray, to_host
from xpcluster._kernels.metrics import GIVEN
from xpcluster._kernels.space import Space

Result = TypeVar("Result")
State: TypeAlias = Any  # A value for each block, kept wherever that block is. None before the first scan.


class Rows(ABC):
    """n weighted rows of d features, seen as float64 points in a space."""

    n: int
    d: int  # The features of a row in the space.
    space: Space
    scratch: int  # Bytes that an algorithm may spend on its own temporaries,
    spare: int  # and on caches.
    unweighted: bool
    xp: Any  # The library of the small arrays that algorithms hold, such as centres.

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
    def collect(self, state: State, pick: Callable[[Any], Array]) -> Array:
        """Join an array from each block's state into one for all rows."""

    @abstractmethod
    def take(self, indices: HostArray) -> Array:
        """The points of a few rows. Where rows hold their own distances, a point is its row's number."""

    @abstractmethod
    def subset(self, indices: HostArray, weights: HostArray | None) -> "Rows":
        """Some of the rows, with new weights. What `collect` gives for them is at hand, like a centre."""

    @abstractmethod
    def measured(self, by_column: bool) -> "Rows":
        """The same rows as a precomputed matrix of their distances, if it fits in memory, and else themselves.

        `by_column` asks for each column to be contiguous.
        """

    @property
    def point_width(self) -> int:
        return 1 if self.space.metric.term == GIVEN else self.d

    @abstractmethod
    def of_points(self, points: Array) -> "Rows":
        """Points, such as centres, as rows of their own under the same distance."""

    @abstractmethod
    def within(self, space: Space) -> "Rows":
        """The same rows seen in another space."""

    @abstractmethod
    def asarray(self, values: Any) -> Array:
        """Host values as an array that a step can use."""

    def weights_on_host(self) -> HostArray:
        return to_host(self.map(_weights))

    def total(self, function: Callable[..., Result], *shared: Any) -> Result:
        """The sum over blocks of `function(block, *shared)`."""
        summed: Result = self.scan(_stateless, add, None, function, *shared)[0]
        return summed

    def map(self, function: Callable[..., Array], *shared: Any) -> Array:
        """`function(block, *shared)`, which gives something for each row, for all rows."""
        return self.collect(self.scan(_keep, ignore, None, function, *shared)[1], lambda kept: kept)


def add(left: Any, right: Any) -> Any:
    return left + right


def ignore(left: None, right: None) -> None:
    """The `combine` of a step that has no result."""


def look(block: Any, state: Any, function: Callable[..., Any], *shared: Any) -> tuple[Any, Any]:
    """The step that gives `function(block, state, *shared)` and leaves the state as it is."""
    return function(block, state, *shared), state


def _weights(block: Any) -> Array:
    return block.weigh(block.xp.ones_like(block.data[:, 0], dtype=block.xp.float64))


def _stateless(block: Any, _: None, function: Callable[..., Any], *shared: Any) -> tuple[Any, None]:
    return function(block, *shared), None


def _keep(block: Any, _: None, function: Callable[..., Any], *shared: Any) -> tuple[None, Any]:
    return None, function(block, *shared)
