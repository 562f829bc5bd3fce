"""Exact, fast clustering for NumPy and CuPy arrays."""

from xpcluster._backend import backends
from xpcluster._estimator import NotFittedError
from xpcluster.kmeans import KMeans

__version__ = "0.1.0"
__all__ = ["KMeans", "NotFittedError", "backends"]
