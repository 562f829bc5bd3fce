"""Test the tuned kernels on a card: a tiny case, against the portable ones on the host.

A pass is recorded in Triton's cache, and holds for that card, driver, and those versions of Triton and the kernels.
"""

import hashlib
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import triton
from triton.runtime.cache import get_cache_manager

from xpcluster._kernels import cuda, portable, source_digest
from xpcluster._kernels.cuda.launch import card_of, compile_ahead
from xpcluster._kernels.cuda.nearest import DIRECT_WIDTH, FEW_CENTERS, feature_step
from xpcluster._kernels.cuda.products import MIN_WIDTH
from xpcluster._kernels.protocol import Kernels
from xpcluster._kernels.raw_block import RawBlock, padded_width
from xpcluster._kernels.transform import Transform
from xpcluster._utils.arrays import Array, HostArray, to_host

ROWS = 300  # Several tiles of every kernel, and a part of one.
MAX_WIDTH, MAX_CENTERS = 4096, 140
ROOM = 1 << 26
RECORD = "xpcluster-self-test-passed"


def family(width: int, k: int) -> tuple[bool, ...]:
    """Return what tells apart the shapes that run different kernels. Each such family is tried once."""
    padded = padded_width(width)
    return width > DIRECT_WIDTH, width >= MIN_WIDTH, feature_step(padded) < padded, k <= FEW_CENTERS


def self_test(xp: Any, name: str, width: int, k: int) -> None:
    """Raise an error unless the kernels compile, load and agree on the current card, whose name is given.

    The case has the width and k of the job that is waiting, so that what is compiled here serves that too.
    """
    template = xp.empty(0)
    card = card_of(template)
    facts = name, card.driver, card.assembler, triton.__version__, xp.__version__, source_digest(), family(width, k)
    records = get_cache_manager(hashlib.sha256(repr(facts).encode()).hexdigest())
    if records.get_file(RECORD):
        return
    k = min(max(k, 2), MAX_CENTERS)
    X = _rows(min(width, MAX_WIDTH), k)
    compile_ahead(template, facts, lambda: _results(cast(Kernels, cuda), xp.asarray, X, k))
    found, expected = _results(cast(Kernels, cuda), xp.asarray, X, k), _results(portable, np.asarray, X, k)
    for primitive, (values, tolerance) in expected.items():
        if not np.abs(to_host(found[primitive][0]) - values).max() <= tolerance * np.abs(values).max():
            raise RuntimeError(f"{primitive} gave another result than its portable version")
    records.put(repr(facts), RECORD, binary=False)


def _rows(width: int, k: int) -> HostArray:
    """Return rows away from the origin. The last third are close calls, nearly halfway between two of the first k."""
    rng, ends = np.random.default_rng(0), np.arange(ROWS // 3) % (k - 1)
    rows = 10 + rng.standard_normal((ROWS, width), np.float32)
    rows[-len(ends) :] = rng.normal((rows[ends] + rows[ends + 1]) / 2, 1e-5)
    return rows


def _results(kernels: Kernels, move: Callable[[Any], Array], X: HostArray, k: int) -> dict[str, tuple[Array, float]]:
    """Return each primitive's result, and how far off it may be, as a share of its greatest entry."""
    rng = np.random.default_rng(1)
    block, centers = RawBlock(move(X), None, 0, Transform(), ROOM, ROOM), move(rng.normal(X[:k], 1e-6))
    labels, before = (move(rng.integers(k, size=ROWS, dtype=np.int32)) for _ in range(2))
    matrix = move(rng.random((ROWS, k), np.float32))
    sums, two = kernels.group_sum(block, centers, before, None), kernels.nearest_two(matrix)
    change = kernels.group_sum(block, centers, labels, before)
    return {
        "magnitudes": (np.array(kernels.magnitudes(block)), 0),
        "nearest": (kernels.nearest(block, centers)[0], 0),
        "group_sum": (change, 1e-12),
        "group_moments": (kernels.group_moments(sums, sums, centers, centers, centers).means, 1e-12),
        "own_distances": (kernels.own_distances(block, centers, labels), 1e-12),
        "distances": (kernels.distances(block, centers), 1e-5),
        "distance_matrix": (kernels.distance_matrix(block), 1e-5),
        "nearest_two": (two.second, 0),
        "swap_deltas": (kernels.swap_deltas(matrix, two, None, k), 1e-12),
    }
