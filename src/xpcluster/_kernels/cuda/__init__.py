"""The primitives for CuPy arrays, in Triton."""

from xpcluster._kernels.composed import distance_matrix, group_distances
from xpcluster._kernels.cuda.distances import distances
from xpcluster._kernels.cuda.histogram import group_histogram
from xpcluster._kernels.cuda.matrices import nearest_two, swap_deltas
from xpcluster._kernels.cuda.moments import group_moments
from xpcluster._kernels.cuda.nearest import nearest
from xpcluster._kernels.cuda.rowwise import magnitudes, own_distances
from xpcluster._kernels.cuda.sums import group_sum

__all__ = [
    "distance_matrix",
    "distances",
    "group_distances",
    "group_histogram",
    "group_moments",
    "group_sum",
    "magnitudes",
    "nearest",
    "nearest_two",
    "own_distances",
    "swap_deltas",
]
