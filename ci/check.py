"""Install xpcluster into .venv with its test tools, then run lint, types and tests. Needs only Python and pip."""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
STEPS = [
    ["pip", "install", "--quiet", "--editable", ".[test]"],
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    ["pytest", "--numprocesses", "auto", "--maxprocesses", "8", "--dist", "loadgroup", "--quiet", *sys.argv[1:]],
]

venv.create(ROOT / ".venv", with_pip=True, symlinks=sys.platform != "win32")
for step in STEPS:
    print("+", *step, flush=True)
    if code := subprocess.run([PYTHON, "-m", *step], cwd=ROOT).returncode:
        sys.exit(code)
