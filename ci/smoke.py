"""Try an installed xpcluster: the README's command, and every kernel against float64 at each CPU level.

python ci/smoke.py
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np

import xpcluster
from xpcluster._kernels.aot.targets import host_levels
from xpcluster.cli import main

WORKBOOK = Path(__file__).resolve().parents[1] / "examples" / "customers.xlsx"


def differences(X, centers):
    return X.astype(float)[:, None] - centers.astype(float)


def check_kernels():
    """Check labels and distances, with shapes and types that reach every module. Return a digest of the labels."""
    rng, digest = np.random.default_rng(0), hashlib.sha256()
    for n, d, k in [(150, 4, 3), (6000, 45, 7), (3000, 45, 90)]:
        rows = rng.random((n, d)) * 200
        for X in rows, np.asfortranarray(rows), *(rows.astype(kind) for kind in ("f4", "f2", "u1", "i8")):
            model = xpcluster.KMeans(k, max_iter=3, n_swaps=2 * (k == 3), n_init=1, random_state=0).fit(X)
            squares = (differences(X, model.cluster_centers_) ** 2).sum(axis=2)
            np.testing.assert_array_equal(model.labels_, squares.argmin(axis=1))
            np.testing.assert_allclose(model.inertia_, squares.min(axis=1).sum(), rtol=1e-9)
            digest.update(model.labels_)
    for X in rows[:400], rows[:400].astype("f4"):
        for model in xpcluster.KMeans(4, n_swaps=0), xpcluster.KMedoids(4, n_swaps=0), xpcluster.KMedoids(9, n_swaps=2):
            model.set_params(metric="manhattan", random_state=0).fit(X)
            distances = np.abs(differences(X, model.cluster_centers_)).sum(axis=2)
            np.testing.assert_array_equal(model.labels_, distances.argmin(axis=1))
            digest.update(model.labels_)
        matrix = np.linalg.norm(differences(X, X), axis=2)
        np.testing.assert_allclose(xpcluster.pairwise_distances(X), matrix, rtol=1e-5)
        widths = xpcluster.silhouette_samples(matrix, model.labels_, metric="precomputed")
        np.testing.assert_allclose(xpcluster.silhouette_samples(X, model.labels_), widths, atol=1e-5)
    return digest.hexdigest()


def check_command():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        with suppress(SystemExit):
            main([shutil.copy(WORKBOOK, folder)])
        written = {path.name for path in Path("customers_clusters").iterdir()}
    assert written >= {"clusters.xlsx", "model.json", "report.html"}, written


digest = check_kernels()
print("Every label is right:", xpcluster.backends()["numpy"], flush=True)
if sys.argv[1:]:  # A child, at a lower level.
    assert digest == sys.argv[1], "the levels give different labels"
else:
    for level in host_levels()[:-1]:
        subprocess.run([sys.executable, __file__, digest], env=os.environ | {"XPCLUSTER_CPU_LEVEL": level}, check=True)
    check_command()
