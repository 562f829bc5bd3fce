"""Distances as data: a term for each feature, and a finish. Each family of kernels spells out each term once."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from xpcluster._utils.arrays import HostArray

# The terms. Plain integers, since Numba and Triton both read them.
SQUARE = 0  # (x - y)², summed.
ABSOLUTE = 1  # |x - y|, summed.
GREATEST = 2  # |x - y|, the greatest.
UNEQUAL = 3  # 1 where x and y differ, averaged.
CAPPED = 4  # |x - y| up to 1, averaged over the features that neither lacks; 1 if there are none.
# These two have no kernel.
PRECOMPUTED = 5  # A row holds its distances, and a point is the number of a column.
CALLABLE = 6

# A squared distance that is under this share of |x|² + |y|² has lost too many digits as |x|² + |y|² - 2 x·y.
CANCELLED = 1 / 16
MIN_SQUARE = 1e-25  # Below this, a float32 sum of squares may have lost some of its terms.

CALL_WORK = 1e6  # A call of a Python function that uses NumPy takes some 10 µs, as this many multiply-adds do.
MAX_MATRIX_WORK = 1e12  # Some ten seconds on a laptop.


@dataclass(frozen=True)
class Metric:
    term: int
    root: bool = False  # The finish: take the square root ...
    factor: float = 1.0  # ... or multiply by this.
    unit: bool = False  # Each row is first scaled to length 1,
    centered: bool = False  # after its own mean is taken off.
    function: Callable[[HostArray, HostArray], float] | None = None

    @property
    def symmetric(self) -> bool:
        """Whether the distance from x to y is sure to be that from y to x."""
        return self.term not in (PRECOMPUTED, CALLABLE)

    def pair_work(self, d: int) -> float:
        """Return the multiply-adds that one distance between rows of d features takes."""
        return {PRECOMPUTED: 0, CALLABLE: CALL_WORK}.get(self.term, d)

    def affordable_rows(self, d: int) -> float:
        """Return the most rows for which all pairs may be measured: a cap on every sample."""
        return math.sqrt(MAX_MATRIX_WORK / work) if (work := self.pair_work(d)) else math.inf

    @property
    def degree(self) -> int:
        """Scaling the data by s scales its distances by s to this power."""
        if self.unit or self.term not in (SQUARE, ABSOLUTE, GREATEST):
            return 0
        return 2 if self.term == SQUARE and not self.root else 1


METRICS = {
    "euclidean": Metric(SQUARE, root=True),
    "sqeuclidean": Metric(SQUARE),
    "manhattan": Metric(ABSOLUTE),
    "cityblock": Metric(ABSOLUTE),
    "chebyshev": Metric(GREATEST),
    # Between unit vectors 1 - x·y is |x - y|² / 2, which keeps its digits when they are nearly parallel.
    "cosine": Metric(SQUARE, factor=0.5, unit=True),
    "correlation": Metric(SQUARE, factor=0.5, unit=True, centered=True),
    "hamming": Metric(UNEQUAL),
    "gower": Metric(CAPPED),
    "precomputed": Metric(PRECOMPUTED),
}
