"""What the CPU screens know about a chunk of rows, and how they tell which rows need another look.

Each row keeps an upper bound on the distance to its own centre and, for each group of centres, a lower bound on
the distance to the others there (Yinyang k-means: Ding, Zhao, Shen, Musuvathi and Mytkowicz, 2015; with one group,
Hamerly, 2010). A row is sure while its upper bound is below all its lower bounds. Bounds are whole steps of the
grid, rounded outward.
"""

from typing import Any, NamedTuple

import numpy as np

from xpcluster._kernels.aot.declarations import Array1, Array2, Array3, Real, inline, step
from xpcluster._kernels.cpu.lists import LIST_PADDING, append, pad, trim
from xpcluster._kernels.cpu.packed_centers import PackedCenters
from xpcluster._kernels.cpu.quantize import FAR
from xpcluster._kernels.cpu.row_reader import empty_stage
from xpcluster._kernels.cpu.vectors import filled, gather, greatest, least, load, store
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._utils.arrays import HostArray

BATCH = 64  # Rows whose partial sums are held before they are added up.


class Bounds(NamedTuple):
    """Each row's bounds, by chunk. Rows are the last axis, so vectors run across rows however few the groups are."""

    upper: Array2[np.uint16]
    lower: Array3[np.uint16]  # [chunk, group, row]


class QuantizedRows(NamedTuple):
    """Rows on the grid, by chunk."""

    values: Array2[np.int16]  # Row after row, each of an even length, and a vector of room after the last.
    pairs: Array2[np.int32]  # The same memory as int32.
    half_norm: Array2[np.int32]  # The lowest bit is set for a row outside the ball.


class Chunk(NamedTuple):
    first: int  # The number of its first row.
    labels: HostArray
    upper: HostArray
    lower: HostArray
    values: HostArray
    pairs: HostArray
    half_norm: HostArray


class Scratch(NamedTuple):
    unsure: Array1[np.uint16]
    group_rows: Array1[np.uint16]  # The rows whose bounds cannot rule out the present group.
    # The least distance so far, its slot and the next distance in its group: 16, 32 and 16 bits.
    best: Array1[np.uint64]
    own: Array1[np.uint16]  # For each unsure row, the distance to the centre that it had.
    found: Array1[np.uint64]  # What each of `group_rows` found, in the form of `best`.
    parts: Array1[np.int32]
    coming: Array1[np.int64]  # The addresses of the next 16 rows.
    tile: Array2[np.int32]  # [pair of features, row]
    point: Array1[np.int16]  # The same memory as int16, for one quantized row.
    stage: Array2[Real]


def empty_bounds(chunks: int, size: int, groups: int) -> Bounds:
    return Bounds(np.empty((chunks, size), np.uint16), np.empty((chunks, groups, size), np.uint16))


def empty_quantized(chunks: int, size: int, width: int) -> QuantizedRows:
    values = np.empty((chunks, size * (width + width % 2) + 16), np.int16)
    return QuantizedRows(values, values.view(np.int32), np.empty((chunks, size), np.int32))


def empty_scratch(size: int, block: RawBlock) -> Scratch:
    unsure, group_rows, own = np.zeros((3, size + LIST_PADDING), np.uint16)
    best, found = np.empty((2, size + LIST_PADDING), np.uint64)
    tile = np.empty((-(-block.width // 16) * 8, 16), np.int32)
    return Scratch(
        unsure,
        group_rows,
        best,
        own,
        found,
        np.zeros(8 * BATCH, np.int32),
        np.empty(16, np.int64),
        tile,
        tile.view(np.int16).ravel(),
        empty_stage(block),
    )


@step
def reset_bounds(chunk: Chunk) -> None:
    for r in range(0, len(chunk.upper), 16):
        store(chunk.upper, r, filled(FAR, np.uint16, 16))
    for r in range(0, chunk.lower.size, 16):
        store(chunk.lower, r, filled(0, np.uint16, 16))


@step
def update_bounds(chunk: Chunk, before: HostArray, packed: PackedCenters) -> None:
    """Widen the bounds by how far the centres have moved."""
    labels, upper, lower = chunk.labels, chunk.upper, chunk.lower
    whole = len(labels) & -8
    for r in range(0, whole, 8):
        store(labels, r, load(before, r, 8))
        drift = gather(packed.drift, load(before, r, 8))
        store(upper, r, least(load(upper, r, 8), filled(FAR, np.uint16, 8) - drift) + drift)
    for r in range(whole, len(labels)):
        labels[r], upper[r] = before[r], FAR
    for group in range(len(lower)):
        drift = packed.group_drift[group]
        if drift:
            for r in range(group * len(upper), (group + 1) * len(upper), 16):
                store(lower, r, greatest(load(lower, r, 16), drift) - drift)


@step
def list_unsure(chunk: Chunk, unsure: HostArray) -> int:
    length = 0
    for r in range(0, len(chunk.labels), 16):
        lowest = load(chunk.lower, r, 16)
        for group in range(1, len(chunk.lower)):
            lowest = least(lowest, load(chunk.lower, group * len(chunk.upper) + r, 16))
        length = append(unsure, length, r, lowest <= load(chunk.upper, r, 16))
    length = trim(unsure, length, len(chunk.labels))
    pad(unsure, length)
    return length


@inline
def ceilings(floors: Any, half_norms: Any, slots: Any, packed: PackedCenters) -> Any:
    """Return upper bounds on distances from their lower bounds: FAR for a row or centre outside the ball."""
    return least((floors + gather(packed.margin, slots)) | (half_norms & 1) << 16, FAR)
