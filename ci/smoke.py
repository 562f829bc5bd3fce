"""Try an installed xpcluster: the README's command, and every kernel against float64 at each CPU level.

python ci/smoke.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import xpcluster
from xpcluster._kernels.aot.targets import host_levels

WORKBOOK = Path(__file__).resolve().parents[1] / "examples" / "customers.xlsx"


def differences(X, centers):
    return X.astype(float)[:, None] - centers.astype(float)


def check_kernels():
    """Check labels and distances, with shapes and types that reach every module of kernels."""
    rng = np.random.default_rng(0)
    for n, d, k in [(150, 4, 3), (6000, 45, 7), (3000, 45, 90)]:
        rows = rng.random((n, d)) * 200
        for X in rows, np.asfortranarray(rows), *(rows.astype(kind) for kind in ("f4", "f2", "u1", "i8")):
            model = xpcluster.KMeans(k, max_iter=3, n_swaps=2 * (k == 3), n_init=1, random_state=0).fit(X)
            squares = (differences(X, model.cluster_centers_) ** 2).sum(axis=2)
            np.testing.assert_array_equal(model.labels_, squares.argmin(axis=1))
            np.testing.assert_allclose(model.inertia_, squares.min(axis=1).sum(), rtol=1e-9)
    for X in rows[:400], rows[:400].astype("f4"):
        for model in xpcluster.KMeans(4, n_swaps=0), xpcluster.KMedoids(4, n_swaps=0), xpcluster.KMedoids(9, n_swaps=2):
            model.set_params(metric="manhattan", random_state=0).fit(X)
            distances = np.abs(differences(X, model.cluster_centers_)).sum(axis=2)
            np.testing.assert_array_equal(model.labels_, distances.argmin(axis=1))
        matrix = np.linalg.norm(differences(X, X), axis=2)
        np.testing.assert_allclose(xpcluster.pairwise_distances(X), matrix, rtol=1e-5)
        widths = xpcluster.silhouette_samples(matrix, model.labels_, metric="precomputed")
        np.testing.assert_allclose(xpcluster.silhouette_samples(X, model.labels_), widths, atol=1e-5)


def check_command():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "xpcluster", shutil.copy(WORKBOOK, folder)], cwd=folder, check=True)
        written = {path.name for path in Path(folder, "customers_clusters").iterdir()}
    assert written >= {"clusters.xlsx", "model.json", "report.html"}, written


if sys.argv[1:] == ["kernels"]:
    check_kernels()
    print("Every label is right:", xpcluster.backends()["numpy"])
else:
    for level in host_levels():
        settings = {"XPCLUSTER_CPU_LEVEL": level, "OMP_NUM_THREADS": "2"}
        subprocess.run([sys.executable, __file__, "kernels"], env=os.environ | settings, check=True)
    check_command()
