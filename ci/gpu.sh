#!/usr/bin/env bash
# The GPU tests and benchmarks, within 8 minutes. Fails if there is no card.
# Needs CuPy, Triton and the test tools. Wheels in wheels/ are used too, for a machine with no network.
set -uo pipefail
cd "$(dirname "$0")/.."
extra=$(mktemp -d)
trap 'rm -rf "$extra"' EXIT
for wheel in wheels/*.whl; do
    [ -e "$wheel" ] && python -m zipfile --extract "$wheel" "$extra"
done
export PYTHONPATH="$PWD/src:$extra${PYTHONPATH:+:$PYTHONPATH}"

python -c 'import sys, xpcluster; print(found := xpcluster.backends()); sys.exit(not found["cupy"].available)' || exit 1
failed=0
timeout 240 python -m pytest --quiet --numprocesses auto --maxprocesses 12 -m gpu || failed=1
timeout 170 python benchmarks/lloyd.py --gpu || failed=1
timeout 50 python benchmarks/medoids.py gpu || failed=1
exit $failed
