"""Time what a new user meets: the install, the first calls and the first command. Each has an empty home folder.

python benchmarks/first_call.py
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import timing

ROOT = Path(__file__).parents[1]
REPEATS = 5

FIRST_FIT = """
import numpy as np
from {} import KMeans
KMeans(3, random_state=0).fit(np.random.default_rng(0).random((150, 4)))
"""
DOZEN_CALLS = """
import numpy as np, xpcluster as xc
rng = np.random.default_rng(0)
X = (rng.normal(size=(100_000, 32)) + rng.normal(scale=4, size=(20, 32))[rng.integers(20, size=100_000)]).astype("f4")
xc.KMeans(3).fit(rng.random((150, 4)))
model = xc.KMeans(20).fit(X)
xc.KMeans(200).fit(X)
xc.KMeans(20, metric="cosine").fit(X)
for other in X.astype("f8"), np.asfortranarray(X), (4 * X + 128).astype("u1"), X.astype("f2"):
    xc.KMeans(20).fit(other)
model.transform(X)
xc.MiniBatchKMeans(20).fit(X)
xc.KMedoids(20).fit(X[:3000])
xc.silhouette_score(X[:10_000], model.labels_[:10_000])
"""


def seconds(*command: object, folder: Path, environment: dict[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run([str(part) for part in command], cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def new_environment(folder: Path) -> Path:
    """Return the folder of its programs."""
    venv.create(folder, with_pip=True)
    return folder / ("Scripts" if sys.platform == "win32" else "bin")


def as_new_user(*command: object, scratch: Path) -> float:
    home = Path(tempfile.mkdtemp(dir=scratch))
    shutil.copy(ROOT / "examples" / "customers.xlsx", home)
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "MPL", "PYTHON"))}
    return seconds(*command, folder=home, environment=plain | dict.fromkeys(("HOME", "USERPROFILE"), str(home)))


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    usual = {"folder": scratch, "environment": dict(os.environ)}
    timing.header("Step", "The first time, s", f"Median of {REPEATS}, s")
    programs = new_environment(scratch / "from-source")
    seconds(programs / "pip", "wheel", "--no-deps", ROOT, **usual)
    timing.row("`pip install .`", f"{seconds(programs / 'pip', 'install', ROOT, **usual):.0f}", "")
    programs, (wheel,) = new_environment(scratch / "from-wheel"), scratch.glob("*.whl")
    timing.row("`pip install` of a wheel", f"{seconds(programs / 'pip', 'install', wheel, **usual):.0f}", "")
    seconds(programs / "pip", "install", "scikit-learn", **usual)
    for title, command in {
        "Import, and fit 150 × 4": ("python", "-c", FIRST_FIT.format("xpcluster")),
        "The same with scikit-learn": ("python", "-c", FIRST_FIT.format("sklearn.cluster")),
        "A dozen calls, most on 100,000 × 32, in five types and layouts": ("python", "-c", DOZEN_CALLS),
        "`xpcluster customers.xlsx`": ("xpcluster", "customers.xlsx"),
    }.items():
        times = [as_new_user(programs / command[0], *command[1:], scratch=scratch) for _ in range(REPEATS)]
        timing.row(title, f"{times[0]:.2f}", f"{statistics.median(times):.2f}")
