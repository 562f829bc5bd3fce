"""The primitives in the array API alone: their definition, and what the tuned ones are tested against."""

from functools import partial

from xpcluster._kernels import composed
from xpcluster._kernels.portable.direct import magnitudes, nearest_two, own_distances
from xpcluster._kernels.portable.distances import distance_matrix, distances
from xpcluster._kernels.portable.histogram import group_histogram
from xpcluster._kernels.portable.moments import group_moments
from xpcluster._kernels.portable.nearest import nearest
from xpcluster._kernels.portable.sums import group_sum, group_totals, swap_deltas

group_distances = partial(composed.group_distances, distances, group_totals)
