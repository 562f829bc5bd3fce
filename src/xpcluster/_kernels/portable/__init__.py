"""The primitives in the array API alone: their definition, and what the tuned ones are tested against."""

from xpcluster._kernels.portable.direct import distances, largest, own_distances
from xpcluster._kernels.portable.nearest import nearest
from xpcluster._kernels.portable.sums import group_sum

__all__ = ["distances", "group_sum", "largest", "nearest", "own_distances"]
