"""The primitives for NumPy arrays, in Numba."""

from xpcluster._kernels.cpu.distances import distance_matrix, distances, group_distances
from xpcluster._kernels.cpu.histogram import group_histogram
from xpcluster._kernels.cpu.matrices import nearest_two, swap_deltas
from xpcluster._kernels.cpu.moments import group_moments
from xpcluster._kernels.cpu.nearest import nearest
from xpcluster._kernels.cpu.rowwise import magnitudes, own_distances
from xpcluster._kernels.cpu.sums import group_sum, group_totals
