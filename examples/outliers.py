"""Ten far outliers among three groups of 100: k-medoids' centres stay put, and k-means' do not."""

import numpy as np

from xpcluster import KMeans, KMedoids, pairwise_distances

rng = np.random.default_rng(0)
clean = np.repeat([[0, 0], [10, 0], [5, 9]], 100, axis=0) + rng.standard_normal((300, 2))
dirty = np.vstack([clean, rng.normal([45, 35], 8, (10, 2))])

for method in (KMeans, KMedoids):
    before, after = (method(3, random_state=0).fit(X).cluster_centers_ for X in (clean, dirty))
    moved = pairwise_distances(after, before).min(axis=1)
    print(f"{method.__name__}: the centres moved by", ", ".join(f"{distance:.1f}" for distance in np.sort(moved)))
