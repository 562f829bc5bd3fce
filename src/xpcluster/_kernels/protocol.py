"""The primitives that each family of kernels provides."""

from typing import Protocol

from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import Assignment, Brackets, Histogram, Labelled, Moments, NearestTwo
from xpcluster._utils.arrays import Array


class KernelError(RuntimeError):
    """A tuned kernel cannot be compiled or loaded."""


class Kernels(Protocol):
    """The primitives. Centres, anchors and points are transformed rows in float64. Labels are int32."""

    def magnitudes(self, block: RawBlock) -> tuple[float, float]:
        """A floor under the stored magnitudes that are not 0, and the greatest: not finite if any value is not."""

    def nearest(self, block: RawBlock, centers: Array, previous: Assignment | None = None) -> Assignment:
        """Each row's nearest centre by Euclidean distance in float64, the first of equals.

        `previous` is the block's last result, whose cache only saves time, and keeps within `block.cache_bytes`. If it
        `holds_copy` of the rows, the block may be one that has a `fetch`, here and in `group_sum`.
        """

    def group_sum(self, block: RawBlock, anchors: Array, labels: Array, previous: Array | None) -> Array:
        """How each group's sums change as rows go from `previous` (None: no group) to `labels`: (k, OFFSETS + d)."""

    def group_totals(self, values: Array, labels: Array, weights: Array | None, k: int) -> Array:
        """Each group's weighted sum of each column of a matrix, and then its weight, in float64: (k, columns + 1)."""

    def group_moments(self, sums: Array, change: Array, anchors: Array, centers: Array, before: Array) -> Moments:
        """Add a change to a `group_sum` table, and read it for centres that were at `before`."""

    def own_distances(self, block: RawBlock, centers: Array, labels: Array) -> Array:
        """The squared Euclidean distance from each row to the centre that its label names, in float64."""

    def distances(self, block: RawBlock, points: Array) -> Array:
        """The distance from each row to each point, in `block.distance_type`.

        Close pairs keep their digits. The last few may depend on the other points, as those of a matrix product do.
        """

    def distance_matrix(self, block: RawBlock) -> Array:
        """The distances between the block's own rows, as `distances` gives them."""

    def group_distances(
        self, block: RawBlock, labels: Array, k: int, points: Array, mirror: Labelled | None
    ) -> tuple[Array, Array | None]:
        """Each group's weighted sum of distances to each point, (k, points), in float64.

        If `mirror` puts the points in groups too, also each of those groups' sum to each row, (k, rows).
        """

    def nearest_two(self, distances: Array) -> NearestTwo:
        """In each row of a matrix: the column of the least entry, the first of equals, and the least two entries."""

    def swap_deltas(self, distances: Array, two: NearestTwo, weights: Array | None, k: int) -> Array:
        """How the cost would change if a column of `distances` became a centre, in float64: (k + 1, columns).

        The last row is the change from adding it. Row i is the further change from then dropping centre i.
        """

    def group_histogram(
        self, block: RawBlock, labels: Array, counts: Array | None, brackets: Brackets, bins: int
    ) -> Histogram:
        """A histogram of each feature in each group, in which a row counts `counts` (int64) times, or once."""
