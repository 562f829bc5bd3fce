"""The primitives for NumPy arrays, in Numba."""

from xpcluster._kernels.cpu.distances import distances
from xpcluster._kernels.cpu.nearest import nearest
from xpcluster._kernels.cpu.rowwise import largest, own_distances
from xpcluster._kernels.cpu.sums import group_sum

__all__ = ["distances", "group_sum", "largest", "nearest", "own_distances"]
