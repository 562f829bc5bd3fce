"""Install a wheel and a git URL outside the checkout, on the oldest declared dependencies, and try them there.

    python ci/oldest.py [PYTHON]

PYTHON is the interpreter to try them on; by default, this one.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
OLDEST = [need.replace(">=", "==") for need in PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dask"]]
TOOLS = [
    "pytest",
    "pytest-xdist",
    "hypothesis",
    "openpyxl",
    "odfpy",
    "xlwt",
    "pandas",
    "scikit-learn",
    "h5py",
    "zarr",
    "pyarrow",
]
TESTS = ["cli", "tables", "plot", "estimators/test_minibatch.py", "data/test_storage.py"]
LEFT_OUT = "not (strict or shared or memory_is or however)"

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    programs = folder / "env" / ("Scripts" if sys.platform == "win32" else "bin")

    def run(*command: object) -> None:
        print("+", *command, flush=True)
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        if code := subprocess.run([str(part) for part in command], cwd=folder, env=env).returncode:
            sys.exit(code)

    pip = programs / "python", "-m", "pip", "--quiet"
    for name in ("tests", "examples", "ci"):
        shutil.copytree(ROOT / name, folder / name)
    run(sys.argv[1] if sys.argv[1:] else sys.executable, "-m", "venv", "env")
    run(*pip, "wheel", "--no-deps", ROOT)
    run(*pip, "install", *folder.glob("*.whl"), *OLDEST, *TOOLS)
    run(programs / "python", "ci/smoke.py")
    tests = [folder / "tests" / name for name in TESTS]
    run(programs / "python", "-m", "pytest", "--quiet", "-n", "2", "--dist", "loadgroup", "-k", LEFT_OUT, *tests)
    run(*pip, "install", "--no-deps", "--force-reinstall", f"git+{ROOT.as_uri()}")
    run(programs / "xpcluster", "examples/customers.xlsx", "--lang", "zh")
