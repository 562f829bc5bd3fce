"""Hamerly's filter, for few centres: each unsure row is compared with them all, with lanes across 16 rows.

No lane is wasted however few the centres are, and nothing has to be reduced across lanes.
"""

from typing import Any

import numpy as np

from xpcluster._kernels.aot.declarations import inline, step
from xpcluster._kernels.cpu.chunks import Chunk, Scratch, ceilings
from xpcluster._kernels.cpu.packed_centers import LANES, NO_CENTER, PackedCenters, add_pair
from xpcluster._kernels.cpu.quantize import FAR, NORM_CAP, Grid, floor_distances, quantize
from xpcluster._kernels.cpu.row_reader import HostRows, extent, prefetch_row, rows_ahead
from xpcluster._kernels.cpu.shuffles import transpose_into
from xpcluster._kernels.cpu.vectors import (
    convert,
    fetch,
    filled,
    greatest,
    lane,
    lane_numbers,
    least,
    load,
    pair_products,
    prefetch,
    reinterpret,
    scatter,
    store,
    where,
)
from xpcluster._utils.arrays import HostArray

WIDE_BYTES = 192  # Narrower rows, or fewer than 8 centres, leave too few products to spread the fetching over.


@step
def hamerly_filter(
    source: HostRows,
    chunk: Chunk,
    count: int,
    kept: bool,
    on_grid: bool,
    packed: PackedCenters,
    grid: Grid,
    scratch: Scratch,
) -> None:
    """Give each unsure row its nearest centre on the grid, and bounds to match.

    `kept` says that quantized rows last from call to call, and `on_grid` that they are there already.
    """
    unsure, stage, tile, pairs = scratch.unsure, scratch.stage, scratch.tile, packed.pairs.shape[1]
    address, pitch, length = extent(source)
    address += chunk.first * pitch
    if on_grid:
        address, pitch, length = np.intp(chunk.pairs.ctypes.data), 4 * pairs, 4 * pairs
    # Wide rows are fetched bit by bit during the products of the 16 before, so memory and arithmetic overlap.
    paced, ahead = length >= WIDE_BYTES and len(packed.label) >= 8, rows_ahead(stage)
    for entry in range(0 if on_grid or paced else min(ahead, count)):
        prefetch_row(source, chunk.first + unsure[entry])
    for at in range(0, count, 16):
        rows = convert(load(unsure, at, 16), np.int32)
        for i in range(0 if on_grid else min(16, count - at)):
            if not paced:
                prefetch_row(source, chunk.first + unsure[np.uint64(min(at + i + ahead, count - 1))])
            r, row = unsure[np.uint64(at + i)], fetch(source, chunk.first, unsure, at + i, count, stage)
            quantize(row, grid, chunk.values, 2 * pairs * (r if kept else i))
        places = rows if kept else least(lane_numbers(16), count - at - 1)
        transpose_into(tile, chunk.pairs, places * pairs, pairs)
        norms = _squared_norms(tile, pairs)
        if paced:
            coming = (
                convert(load(unsure, at + 16, 16), np.int64)
                if at + 16 < count
                else convert(lane_numbers(16), np.int64) + len(chunk.labels)
            )
            store(scratch.coming, 0, coming * pitch + address)
            first, second, slots = _least_two_keys(tile, pairs, packed, scratch.coming, length)
        else:
            first, second, slots = _least_two_keys(tile, pairs, packed, None, 0)
        half_norms = reinterpret(norms >> 1, np.int32) & -2
        inside = norms <= grid.inner  # The others were not quantized right, and get no bounds.
        upper = ceilings(floor_distances(first, half_norms, grid), half_norms, slots, packed)
        scatter(chunk.labels, rows, slots)
        scatter(chunk.upper, rows, where(inside, upper, FAR))
        scatter(chunk.lower, rows, where(inside, floor_distances(second, half_norms, grid), 0))


@inline
def _squared_norms(tile: HostArray, pairs: int) -> Any:
    norms = filled(0, np.uint32, 16)
    for j in range(pairs):
        features = reinterpret(load(tile, 16 * j, 16), np.int16)
        norms = least(norms + reinterpret(pair_products(features, features), np.uint32), NORM_CAP)
    return norms


@inline
def _rank(best: tuple[Any, Any], keys: Any, slot: int) -> tuple[Any, Any]:
    marked = (keys & -16) | (slot & 15)
    return least(best[0], marked), least(best[1], greatest(best[0], marked))


@inline
def _least_two_keys(
    tile: HostArray, pairs: int, packed: PackedCenters, coming: HostArray | None, length: int
) -> tuple[Any, Any, Any]:
    """For each row of the tile, the least two values of |c|²/2 - x·c, and the slot of the least.

    Meanwhile prefetch `length` bytes from each of the 16 addresses in `coming`.
    """
    k, width = len(packed.label), packed.negated_pairs.shape[1]
    best, slots = (filled(NO_CENTER, np.int32, 16), filled(NO_CENTER, np.int32, 16)), filled(0, np.int32, 16)
    byte, pace = 0, (length << 16) // (pairs * (k // 4 + k % 4))  # In 65,536ths.
    for begin in range(0, k, LANES):
        before, end = best[0], min(begin + LANES, k)
        for slot in range(begin, end - 3, 4):  # Four centres share each load of the rows.
            a, b, c, d = (
                _start(packed, slot),
                _start(packed, slot + 1),
                _start(packed, slot + 2),
                _start(packed, slot + 3),
            )
            for j in range(pairs):
                features, at = reinterpret(load(tile, 16 * j, 16), np.int16), slot * width + j
                a, b = _add(a, features, packed, at), _add(b, features, packed, at + width)
                c, d = _add(c, features, packed, at + 2 * width), _add(d, features, packed, at + 3 * width)
                byte = _fetch_on(coming, j, byte, pace)
            best = _rank(_rank(_rank(_rank(best, a, slot), b, slot + 1), c, slot + 2), d, slot + 3)
        for slot in range(end & -4, end):
            a = _start(packed, slot)
            for j in range(pairs):
                a = _add(a, reinterpret(load(tile, 16 * j, 16), np.int16), packed, slot * width + j)
                byte = _fetch_on(coming, j, byte, pace)
            best = _rank(best, a, slot)
        slots = where(best[0] < before, (best[0] & 15) + begin, slots)
    return best[0], best[1], slots


@inline
def _start(packed: PackedCenters, slot: int) -> Any:
    return filled(packed.half_norm[np.uint64(slot)], np.int32, 16)


@inline
def _add(keys: Any, features: Any, packed: PackedCenters, at: int) -> Any:
    return add_pair(keys, features, lane(load(packed.negated_pairs, at, 1), 0))


@inline
def _fetch_on(coming: HostArray | None, j: int, byte: int, pace: int) -> int:
    if coming is not None:
        prefetch(coming[j & 15] + (byte >> 16))
    return byte + pace
