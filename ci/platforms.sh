#!/usr/bin/env bash
# Build a platform's wheel, and run ci/smoke.py on it: as Windows under Wine, or as ARM64 Linux under qemu.
#
#     bash ci/platforms.sh [windows] [arm]
#
# Needs root, micromamba, the folder `shared` beside the checkout, and the environment that ci/check.py makes.
set -euo pipefail
cd "$(dirname "$0")/.."
if [ ! -d ../shared/platforms ]; then
    echo "There is no ../shared/platforms, so nothing has run as another platform."
    exit 0
fi
export PATH=$PWD/.venv/bin:$PATH
python -m pip install --quiet uv

declare -A tags=([windows]=win_amd64 [arm]=linux_aarch64)
for name in ${*:-${!tags[*]}}; do
    rm -f dist/*-"${tags[$name]}".whl
    python ci/wheels.py "${tags[$name]}"
    bash "../shared/platforms/$name.sh" ".venv/$name" dist/*-"${tags[$name]}".whl ci/smoke.py
done
