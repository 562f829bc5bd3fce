"""Group embeddings by direction, on a GPU if there is one.

    python examples/embeddings.py [vectors.npy]

A file is read in blocks, so it may be larger than the GPU, and than memory. Without one, the vectors are made up.
"""

import sys
import time

import numpy as np

import xpcluster

gpu = xpcluster.backends()["cupy"]
print("GPU:", gpu)
if sys.argv[1:]:
    X = np.load(sys.argv[1], mmap_mode="r")
else:
    rng, n = np.random.default_rng(0), 1_000_000 if gpu.available else 20_000
    topics = rng.standard_normal((100, 128), np.float32)
    X = topics[rng.integers(100, size=n)] + rng.standard_normal((n, 128), np.float32)

# A CuPy array or CUDA tensor needs no `backend`, and its results stay on the card.
model = xpcluster.KMeans(100, metric="cosine", backend="cupy" if gpu.available else "numpy", random_state=0)
began = time.perf_counter()
sizes = np.bincount(model.fit_predict(X))
print(f"{len(X):,} vectors in {time.perf_counter() - began:.1f} s")
print(f"Clusters hold {sizes.min():,} to {sizes.max():,} of them")
print(f"Their mean cosine with their centre is {1 - model.inertia_ / len(X):.2f}")
