"""Build wheels into `dist`, on any one machine. Each holds its platform's machine code, for every version of Python.

python ci/wheels.py [PLATFORM ...]

By default, for all the platforms that `pyproject.toml` lists.
"""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["hatch"]["build"]

for platform in sys.argv[1:] or BUILD["targets"]["wheel"]["hooks"]["custom"]["platforms"]:
    print("+", platform, flush=True)
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", ROOT / "dist", ROOT]
    if code := subprocess.run(command, env=os.environ | {"XPCLUSTER_PLATFORM": platform}).returncode:
        sys.exit(code)
