"""The Yinyang filter, for many centres: a row skips the groups that its bounds rule out. Lanes run across centres."""

from typing import Any

import numpy as np

from xpcluster._kernels.aot.declarations import inline, step
from xpcluster._kernels.cpu.chunks import BATCH, Chunk, Scratch, ceilings
from xpcluster._kernels.cpu.lists import append, pad, trim
from xpcluster._kernels.cpu.packed_centers import (
    LANES,
    PackedCenters,
    least_of_eight,
    least_two,
    panels_in,
    products_with,
)
from xpcluster._kernels.cpu.quantize import FAR, NORM_CAP, Grid, floor_distances, quantize, quantize_clamped
from xpcluster._kernels.cpu.row_reader import HostRows, prefetch_row, rows_ahead
from xpcluster._kernels.cpu.shuffles import half_sums
from xpcluster._kernels.cpu.vectors import (
    bits,
    convert,
    fetch,
    filled,
    gather,
    lane,
    least,
    load,
    reinterpret,
    scatter,
    store,
    where,
)
from xpcluster._utils.arrays import HostArray


@inline
def yinyang_filter(
    source: HostRows,
    chunk: Chunk,
    count: int,
    bounded: bool,
    on_grid: bool,
    packed: PackedCenters,
    grid: Grid,
    scratch: Scratch,
) -> None:
    """Give each unsure row its nearest centre on the grid, and bounds to match."""
    if not on_grid:
        _quantize_rows(source, chunk, count, grid, scratch)
    _visit_groups(chunk, count, bounded, packed, grid, scratch)
    _store_nearest(chunk, count, packed, scratch)


@step
def _quantize_rows(source: HostRows, chunk: Chunk, count: int, grid: Grid, scratch: Scratch) -> None:
    unsure, stage, parts = scratch.unsure, scratch.stage, scratch.parts
    stride, ahead = stage.shape[1] + stage.shape[1] % 2, rows_ahead(stage)
    for entry in range(min(ahead, count)):
        prefetch_row(source, chunk.first + unsure[entry])
    for begin in range(0, count, BATCH):
        end = min(begin + BATCH, count)
        for entry in range(begin, end):
            r = unsure[np.uint64(entry)]
            prefetch_row(source, chunk.first + unsure[np.uint64(min(entry + ahead, count - 1))])
            squares = quantize(fetch(source, chunk.first, unsure, entry, count, stage), grid, chunk.values, r * stride)
            store(parts, 8 * (entry - begin), reinterpret(squares, np.int32))
        for entry in range(end, (end + 7) & -8):  # The list's padding repeats its last row.
            store(parts, 8 * (entry - begin), load(parts, 8 * (end - 1 - begin), 8))
        for entry in range(begin, end, 8):
            low, high = half_sums(parts, 8 * (entry - begin))
            norms = least(reinterpret(low, np.uint32), NORM_CAP) + least(reinterpret(high, np.uint32), NORM_CAP)
            scatter(chunk.half_norm, load(unsure, entry, 8), (norms >> 1) & -2)
            if bits(norms > grid.inner):
                for at in range(8):
                    if lane(norms, at) > grid.inner:
                        r = unsure[entry + at]
                        half_norm, outside = quantize_clamped(
                            fetch(source, chunk.first + r, None, 0, 1, stage), grid, chunk.values, r * stride
                        )
                        chunk.half_norm[r] = half_norm & -2 | outside


@inline
def _as_word(near: Any, slots: Any, far: Any) -> Any:
    return convert(near, np.uint64) << 48 | convert(slots, np.uint64) << 16 | convert(far, np.uint64)


@step
def _visit(
    chunk: Chunk, group_rows: HostArray, count: int, group: int, packed: PackedCenters, grid: Grid, found: HostArray
) -> None:
    """Find the nearest two centres of a group for each listed row."""
    first, last = panels_in(group, packed)
    for at in range(0, count, 8):
        keys = filled(0x7FFFFFFF, np.int32, 8), filled(0x7FFFFFFF, np.int32, 8)
        slots = filled(0, np.int32, 8)
        for panel in range(first, last):
            here = least_of_eight(chunk.pairs, group_rows, at, count, packed, panel)
            slots = where(here[0] < keys[0], (here[0] & 15) + panel * LANES, slots)
            keys = least_two(keys, here)
        half_norms = gather(chunk.half_norm, load(group_rows, at, 8)) & -2
        near, far = floor_distances(keys[0], half_norms, grid), floor_distances(keys[1], half_norms, grid)
        store(found, at, _as_word(near, slots, far))


@step
def _visit_groups(chunk: Chunk, count: int, bounded: bool, packed: PackedCenters, grid: Grid, scratch: Scratch) -> None:
    """Compare each unsure row with the groups that its bounds cannot rule out. Leave the best in `scratch.found`."""
    unsure, group_rows, best, found = scratch.unsure, scratch.group_rows, scratch.best, scratch.found
    size = len(chunk.upper)
    if bounded:
        _tighten(chunk, count, packed, grid, scratch)
    else:
        for r in range(size):
            best[r] = -1
    for group in range(len(chunk.lower)):
        lower, length = chunk.lower[group], 0
        for r in range(0, len(chunk.labels), 16):
            length = append(group_rows, length, r, load(lower, r, 16) <= load(chunk.upper, r, 16))
        length = trim(group_rows, length, len(chunk.labels))
        pad(group_rows, length)
        _visit(chunk, group_rows, length, group, packed, grid, found)
        for at in range(0, length, 8):
            rows = load(group_rows, at, 8)
            scatter(best, rows, least(gather(best, rows), load(found, at, 8)))
            scatter(lower, rows, load(found, at, 8) >> 48)
    for at in range(0, count, 8):
        store(found, at, gather(best, load(unsure, at, 8)))
        if bounded:
            # The centre that a row had may now be one of the others. If not, `_store_nearest` overwrites this.
            rows = load(unsure, at, 8)
            places = _places(rows, gather(packed.slot, gather(chunk.labels, rows)), size, packed)
            scatter(chunk.lower, places, least(gather(chunk.lower, places), load(scratch.own, at, 8)))


@inline
def _places(rows: Any, slots: Any, size: int, packed: PackedCenters) -> Any:
    """Where in a chunk's lower bounds each row has the one for its slot's group."""
    return (slots >> packed.group_shift) * size + convert(rows, np.int32)


@inline
def _tighten(chunk: Chunk, count: int, packed: PackedCenters, grid: Grid, scratch: Scratch) -> None:
    """Measure each unsure row against its own centre. The tighter upper bound rules out more groups."""
    stride = 2 * packed.pairs.shape[1]
    for at in range(0, count, 8):
        rows = load(scratch.unsure, at, 8)
        slots = gather(packed.slot, gather(chunk.labels, rows))
        for i in range(8):
            store(scratch.parts, 8 * i, products_with(chunk.values, lane(rows, i) * stride, packed, lane(slots, i)))
        low, high = half_sums(scratch.parts, 0)
        half_norms = gather(chunk.half_norm, rows)
        own = floor_distances(low + high + gather(packed.half_norm, slots), half_norms & -2, grid)
        upper = ceilings(own, half_norms, slots, packed)
        others = convert(gather(chunk.lower, _places(rows, slots, len(chunk.upper), packed)), np.int32)
        store(scratch.own, at, convert(own, np.uint16))
        scatter(chunk.upper, rows, upper)
        # A row that will visit its own group finds its centre again there.
        scatter(scratch.best, rows, _as_word(where(others > upper, own, FAR), slots, others))


@step
def _store_nearest(chunk: Chunk, count: int, packed: PackedCenters, scratch: Scratch) -> None:
    """Give each unsure row the nearest centre that it found on the grid, and bounds to match."""
    for at in range(0, count, 8):
        rows, found = load(scratch.unsure, at, 8), load(scratch.found, at, 8)
        slots = convert(found >> 16, np.int32)
        upper = ceilings(convert(found >> 48, np.int32), gather(chunk.half_norm, rows), slots, packed)
        scatter(chunk.labels, rows, gather(packed.label, slots))
        scatter(chunk.upper, rows, upper)
        scatter(chunk.lower, _places(rows, slots, len(chunk.upper), packed), found)
