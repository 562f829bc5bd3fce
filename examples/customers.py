"""Group 3,000 made-up customers, without being told how many groups there are."""

import numpy as np

from xpcluster import KMeans, choose_k

COLUMNS = ["age", "visits a year", "spent a year"]
KINDS = [[24, 40, 900], [38, 8, 5200], [45, 30, 7800], [66, 12, 1500]]

rng = np.random.default_rng(0)
X = np.repeat(KINDS, 750, axis=0) + rng.standard_normal((3000, 3)) * [4, 3, 350]

# Without standardizing, the column with the largest numbers would decide alone.
choice = choose_k(X, range(2, 8), estimator=KMeans(standardize=True), random_state=0)
print(choice, end="\n\n")
for center, size in zip(choice.model.cluster_centers_, np.bincount(choice.model.labels_), strict=True):
    print(f"{size} customers:", ", ".join(f"{name} {value:.0f}" for name, value in zip(COLUMNS, center, strict=True)))
