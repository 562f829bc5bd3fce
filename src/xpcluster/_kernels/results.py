"""The tables that primitives take and give."""

from typing import Any, NamedTuple

from xpcluster._utils.arrays import Array

# The columns of a `group_sum` table. With w a row's weight and t its offset from the group's anchor, a row that
# joins adds w, w|t|², w, w|t|² and wt. A row that leaves subtracts them, but for the two ABS columns, which
# grow either way: they measure how much has passed through the sums, and so how much rounding these carry.
WEIGHT, SQUARES, ABS_WEIGHT, ABS_SQUARES, OFFSETS = range(5)

# A sum carries rounding in proportion to all that has passed through it. Once that is this many times what is
# left, 16 of its 53 bits are noise, and it is inexact.
MAX_CANCELLATION = 2.0**16
TINY = 1e-290  # Below this, float64 itself runs out of digits.
FIGURES = 5


class Assignment(NamedTuple):
    """A block's labels, and whatever the kernels keep to find the next ones sooner."""

    labels: Array
    cache: Any = None
    holds_copy: bool = False  # Whether the cache stands in for the rows, so that the next call fetches only a few.

    def __reduce__(self) -> tuple[Any, ...]:
        return Assignment, (self.labels,)  # A cache is quicker made anew than sent to another process.


class Moments(NamedTuple):
    sums: Array
    means: Array  # An empty group's is its centre.
    # By [figure, group]: its cost; 1 if it is empty; 1 if it is inexact; the weight that came or went; and the square
    # of its centre's shift.
    figures: Array


class NearestTwo(NamedTuple):
    labels: Array
    near: Array
    second: Array  # Infinite if there is one column only.


class Labelled(NamedTuple):
    labels: Array
    weights: Array | None


class Brackets(NamedTuple):
    """The range and the bins of a histogram, for each group and feature.

    Values from `low` to `high` count in bin floor((value - origin) * zoom), or in the first or last if beyond them.
    """

    low: Array
    high: Array
    origin: Array
    zoom: Array


class Histogram(NamedTuple):
    """Counts and extreme values, by [group, feature, bin]. An empty bin's least is +inf, and its greatest -inf."""

    counts: Array
    least: Array
    greatest: Array
