"""The primitives for CuPy arrays, in Triton."""

from functools import partial

from xpcluster._kernels import composed
from xpcluster._kernels.cuda.ahead import distances, nearest
from xpcluster._kernels.cuda.distances import distance_matrix
from xpcluster._kernels.cuda.histogram import group_histogram
from xpcluster._kernels.cuda.matrices import group_totals, nearest_two, swap_deltas
from xpcluster._kernels.cuda.moments import group_moments
from xpcluster._kernels.cuda.rowwise import magnitudes, own_distances
from xpcluster._kernels.cuda.sums import group_sum

group_distances = partial(composed.group_distances, distances, group_totals)
