"""Compile every Triton kernel for one card, through the primitives themselves. Prints what each takes, as JSON.

python tests/compile_kernels.py CAPABILITY SHARED_BYTES DRIVER
"""

import json
import re
import subprocess
import sys
import tempfile

import numpy as np
import triton
from cards import Compiler

from xpcluster._kernels import cuda
from xpcluster._kernels.cuda import launch
from xpcluster._kernels.metrics import METRICS
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import Brackets, NearestTwo
from xpcluster._kernels.transform import Transform


def block(d, dtype=np.float32, transform=None, weights=None, order="C"):
    data = np.random.default_rng(0).random((2048, d)).astype(dtype, order=order)
    return RawBlock(data, weights, 0, transform or Transform(), 1 << 26, 1 << 26)


def call_everything():
    labels = np.zeros(2048, np.int32)
    for d, k in ((3, 64), (16, 10), (128, 1024), (256, 1024), (784, 256)):
        cuda.nearest(block(d), np.ones((k, d)))
    awkward = Transform(METRICS["correlation"], np.zeros(37), np.ones(37), zero_rows=True)
    for rows, previous in ((block(128), labels), (block(37, np.float16, awkward, np.ones(2048), "F"), None)):
        centers = np.ones((40, rows.width))
        cuda.nearest(rows, centers)
        cuda.magnitudes(rows)
        sums = cuda.group_sum(rows, centers, labels, previous)
        cuda.group_moments(sums, sums, centers, centers, centers)
        cuda.own_distances(rows, centers, labels)
        cuda.group_histogram(
            rows, labels, None if previous is None else labels.astype(np.int64), Brackets(*[centers] * 4), 8
        )
    cuda.distances(block(5, np.float64, Transform(METRICS["gower"])), np.ones((10, 5)))
    for name in ("euclidean", "manhattan", "chebyshev", "hamming"):
        matrix = cuda.distances(block(5, transform=Transform(METRICS[name])), np.ones((100, 5)))
    cuda.distances(block(5, np.float64, Transform(METRICS["euclidean"])), np.ones((10, 5)))
    cuda.distance_matrix(block(784, transform=Transform(METRICS["euclidean"])))
    cuda.group_totals(np.ones((2048, 2)), labels, None, 5)
    cuda.nearest_two(matrix)
    cuda.swap_deltas(matrix, NearestTwo(labels, matrix[:, 0].copy(), matrix[:, 0].copy()), np.ones(2048), 5)


def resources(kernel):
    """Registers for each thread, and bytes spilled from them."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
    return dict(
        zip(("registers", "spilled"), map(int, re.search(r"REG:(\d+) STACK:(\d+)", usage).groups()), strict=True)
    )


def assembled_by(kernel):
    """The major version of CUDA, from the note that the assembler leaves in a cubin, or else from the PTX it took."""
    note = re.search(rb"Cuda compilation tools, release (\d+)", kernel.asm["cubin"])
    return int(note[1]) if note else 4 + int(re.search(r"\.version (\d+)", kernel.asm["ptx"])[1])


def loads_per_multiply_add(kernel):
    """In the straight run of PTX that has the most multiply-adds, if any has a tile's worth."""
    run = max(re.split(r"\$L__BB\w+:", kernel.asm["ptx"]), key=lambda run: run.count("fma.rn"))
    return run.count("ld.global") / run.count("fma.rn") if run.count("fma.rn") >= 64 else None


if __name__ == "__main__":
    card = Compiler(*map(int, sys.argv[1:]))
    launch.card_of = lambda array: card
    with np.errstate(all="ignore"):  # Nothing runs, so results are whatever was in memory.
        launch.compile_ahead(None, "everything", call_everything)
        call_everything()
    facts = [
        {"name": kernel.metadata.name, "shared": kernel.metadata.shared, "tensor_cores": "mma" in kernel.asm["ptx"]}
        | {"cuda": assembled_by(kernel), "loads_per_multiply_add": loads_per_multiply_add(kernel)}
        | resources(kernel)
        for kernel in card.compiled
    ]
    print(json.dumps(facts))
