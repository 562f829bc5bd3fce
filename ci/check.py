"""Install xpcluster into .venv with its test tools, then run lint, types and tests. Needs only Python and pip.

    python ci/check.py [--with PACKAGE] [pytest's arguments]

The tests of tensors run only `--with torch`, and that of the report in a browser only if Chromium is on the path.
"""

import argparse
import subprocess
import sys
import venv
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--with", action="append", default=[], dest="more")
options, for_pytest = parser.parse_known_args()

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
STEPS = [
    ["pip", "install", "--quiet", "--editable", ".[test]", *options.more],
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    ["pytest", "--numprocesses", "auto", "--maxprocesses", "8", "--dist", "loadgroup", "--quiet", *for_pytest],
]

venv.create(ROOT / ".venv", with_pip=True, symlinks=sys.platform != "win32")
for step in STEPS:
    print("+", *step, flush=True)
    if code := subprocess.run([PYTHON, "-m", *step], cwd=ROOT).returncode:
        sys.exit(code)
