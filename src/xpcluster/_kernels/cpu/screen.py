"""Label a chunk of rows, meeting as few centres as can be proved enough.

Each row keeps an upper bound on the distance to its own centre and, for each group of centres, a lower bound on
the distance to the others there (Yinyang k-means: Ding, Zhao, Shen, Musuvathi and Mytkowicz, 2015). A row is sure
while its upper bound is below all its lower bounds. An unsure row meets the groups in doubt on the grid; if it is
still unsure, float64 decides. Bounds are whole steps of the grid, rounded outward.
"""

from typing import Any, NamedTuple

import numpy as np

from xpcluster._arrays import HostArray
from xpcluster._kernels.cpu.folds import half_sums
from xpcluster._kernels.cpu.grid import FAR, NORM_CAP, Grid, floor_distances, pull_in, snap, steps_above, steps_below
from xpcluster._kernels.cpu.jit import inline, kernel, step
from xpcluster._kernels.cpu.lists import SPARE, append, pad, trim
from xpcluster._kernels.cpu.panels import (
    Panels,
    LANES,
    keys_of_one,
    least_of_eight,
    least_two,
    panels_in,
    products_with,
)
from xpcluster._kernels.cpu.source import AHEAD_BYTES, Source, announce, fetch, squared_distance
from xpcluster._kernels.cpu.vectors import (
    bits,
    convert,
    filled,
    gather,
    greatest,
    lane,
    least,
    load,
    reinterpret,
    scatter,
    store,
    where,
)

BATCH = 64  # Rows whose partial sums are held before they are added up.


class Bounds(NamedTuple):
    """By chunk. Rows are the last axis, so that vectors run across rows however few the groups are."""

    upper: HostArray
    lower: HostArray  # [chunk, group, row]


class Snapped(NamedTuple):
    """Rows on the grid, by chunk."""

    values: HostArray  # Row after row, each of an even length, and a vector of room after the last.
    pairs: HostArray  # The same memory as int32.
    half_norm: HostArray  # The lowest bit is set for a row outside the ball.


class Chunk(NamedTuple):
    first: int  # The number of its first row.
    labels: HostArray
    upper: HostArray
    lower: HostArray
    values: HostArray
    pairs: HostArray
    half_norm: HostArray


class Scratch(NamedTuple):
    unsure: HostArray
    visitors: HostArray
    best: HostArray  # The least distance so far, its slot and the next distance in its group: 16, 32 and 16 bits.
    own: HostArray  # For each unsure row, the distance to the centre that it had.
    found: HostArray  # What each visitor found, in the form of `best`.
    parts: HostArray
    stage: HostArray


def empty_bounds(chunks: int, size: int, groups: int) -> Bounds:
    return Bounds(np.empty((chunks, size), np.uint16), np.empty((chunks, groups, size), np.uint16))


def empty_snapped(chunks: int, size: int, width: int) -> Snapped:
    values = np.empty((chunks, size * (width + width % 2) + 16), np.int16)
    return Snapped(values, values.view(np.int32), np.empty((chunks, size), np.int32))


def empty_scratch(size: int, width: int, dtype: type) -> Scratch:
    unsure, visitors, own = np.zeros((3, size + SPARE), np.uint16)
    best, found = np.empty((2, size + SPARE), np.uint64)
    return Scratch(unsure, visitors, best, own, found, np.zeros(8 * BATCH, np.int32), np.empty(width, dtype))


@kernel
def label_chunks(
    source: Source,
    grid: Grid,
    panels: Panels,
    before: HostArray,
    labels: HostArray,
    bounds: Bounds,
    snapped: Snapped,
    scratch: Scratch,
    chunks: tuple[int, int],
    bounded: bool,
    on_grid: bool,
) -> None:
    """Fill in `labels` for a range of chunks.

    `bounded` says that the bounds hold for the labels `before`, and `on_grid` that the rows are snapped already.
    Where `bounds` or `snapped` has room for one chunk only, all chunks use it in turn.
    """
    size = bounds.upper.shape[1]
    for number in range(chunks[0], chunks[1]):
        first, b, s = number * size, number % len(bounds.upper), number % len(snapped.values)
        on_the_grid = snapped.values[s], snapped.pairs[s], snapped.half_norm[s]
        chunk = Chunk(first, labels[first : first + size], bounds.upper[b], bounds.lower[b], *on_the_grid)
        if bounded:
            _loosen(chunk, before[first : first + size], panels)
        else:
            _forget(chunk)
        count = _list_unsure(chunk, scratch.unsure)
        if not on_grid:
            _snap_rows(source, chunk, count, grid, scratch)
        if len(chunk.lower) == 1:
            _visit(chunk, scratch.unsure, count, 0, panels, grid, scratch.found)
        else:
            _visit_groups(chunk, count, bounded, panels, grid, scratch)
        _settle(chunk, count, panels, scratch)
        _decide(source, chunk, _list_unsure(chunk, scratch.unsure), panels, grid, scratch)


@step
def _forget(chunk: Chunk) -> None:
    for r in range(0, len(chunk.upper), 16):
        store(chunk.upper, r, filled(FAR, np.uint16, 16))
    for r in range(0, chunk.lower.size, 16):
        store(chunk.lower, r, filled(0, np.uint16, 16))


@step
def _loosen(chunk: Chunk, before: HostArray, panels: Panels) -> None:
    """Widen the bounds by how far the centres have moved."""
    labels, upper, lower = chunk.labels, chunk.upper, chunk.lower
    whole = len(labels) & -8
    for r in range(0, whole, 8):
        store(labels, r, load(before, r, 8))
        drift = gather(panels.drift, load(before, r, 8))
        store(upper, r, least(load(upper, r, 8), filled(FAR, np.uint16, 8) - drift) + drift)
    for r in range(whole, len(labels)):
        labels[r], upper[r] = before[r], FAR
    for group in range(len(lower)):
        drift = panels.group_drift[group]
        if drift:
            for r in range(group * len(upper), (group + 1) * len(upper), 16):
                store(lower, r, greatest(load(lower, r, 16), drift) - drift)


@step
def _list_unsure(chunk: Chunk, unsure: HostArray) -> int:
    length = 0
    for r in range(0, len(chunk.labels), 16):
        lowest = load(chunk.lower, r, 16)
        for group in range(1, len(chunk.lower)):
            lowest = least(lowest, load(chunk.lower, group * len(chunk.upper) + r, 16))
        length = append(unsure, length, r, lowest <= load(chunk.upper, r, 16))
    length = trim(unsure, length, len(chunk.labels))
    pad(unsure, length)
    return length


@step
def _snap_rows(source: Source, chunk: Chunk, count: int, grid: Grid, scratch: Scratch) -> None:
    unsure, stage, parts = scratch.unsure, scratch.stage, scratch.parts
    stride, ahead = len(stage) + len(stage) % 2, max(1, AHEAD_BYTES // stage.nbytes)
    for entry in range(min(ahead, count)):
        announce(source, chunk.first + unsure[entry])
    for begin in range(0, count, BATCH):
        end = min(begin + BATCH, count)
        for entry in range(begin, end):
            r = unsure[np.uint64(entry)]
            announce(source, chunk.first + unsure[np.uint64(min(entry + ahead, count - 1))])
            squares = snap(fetch(source, chunk.first + r, stage), grid, chunk.values, r * stride)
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
                        half_norm, outside = pull_in(
                            fetch(source, chunk.first + r, stage), grid, chunk.values, r * stride
                        )
                        chunk.half_norm[r] = half_norm & -2 | outside


@inline
def _packed(near: Any, slots: Any, far: Any) -> Any:
    return convert(near, np.uint64) << 48 | convert(slots, np.uint64) << 16 | convert(far, np.uint64)


@inline
def _ceilings(floors: Any, half_norms: Any, slots: Any, panels: Panels) -> Any:
    return least((floors + gather(panels.margin, slots)) | (half_norms & 1) << 16, FAR)


@step
def _visit(
    chunk: Chunk, visitors: HostArray, count: int, group: int, panels: Panels, grid: Grid, found: HostArray
) -> None:
    """Find the nearest two centres of a group for each listed row."""
    first, last = panels_in(group, panels)
    for at in range(0, count, 8):
        keys = filled(0x7FFFFFFF, np.int32, 8), filled(0x7FFFFFFF, np.int32, 8)
        slots = filled(0, np.int32, 8)
        for panel in range(first, last):
            here = least_of_eight(chunk.pairs, visitors, at, count, panels, panel)
            slots = where(here[0] < keys[0], (here[0] & 15) + panel * LANES, slots)
            keys = least_two(keys, here)
        half_norms = gather(chunk.half_norm, load(visitors, at, 8)) & -2
        near, far = floor_distances(keys[0], half_norms, grid), floor_distances(keys[1], half_norms, grid)
        store(found, at, _packed(near, slots, far))


@step
def _visit_groups(chunk: Chunk, count: int, bounded: bool, panels: Panels, grid: Grid, scratch: Scratch) -> None:
    """Take each unsure row to the groups in doubt, and leave the best that it finds in `scratch.found`."""
    unsure, visitors, best, found = scratch.unsure, scratch.visitors, scratch.best, scratch.found
    size = len(chunk.upper)
    if bounded:
        _tighten(chunk, count, panels, grid, scratch)
    else:
        for r in range(size):
            best[r] = -1
    for group in range(len(chunk.lower)):
        lower, length = chunk.lower[group], 0
        for r in range(0, len(chunk.labels), 16):
            length = append(visitors, length, r, load(lower, r, 16) <= load(chunk.upper, r, 16))
        length = trim(visitors, length, len(chunk.labels))
        pad(visitors, length)
        _visit(chunk, visitors, length, group, panels, grid, found)
        for at in range(0, length, 8):
            rows = load(visitors, at, 8)
            scatter(best, rows, least(gather(best, rows), load(found, at, 8)))
            scatter(lower, rows, load(found, at, 8) >> 48)
    for at in range(0, count, 8):
        store(found, at, gather(best, load(unsure, at, 8)))
        if bounded:
            # The centre that a row had may now be one of the others. If not, `_settle` overwrites this.
            rows = load(unsure, at, 8)
            places = _places(rows, gather(panels.slot, gather(chunk.labels, rows)), size, panels)
            scatter(chunk.lower, places, least(gather(chunk.lower, places), load(scratch.own, at, 8)))


@inline
def _places(rows: Any, slots: Any, size: int, panels: Panels) -> Any:
    """Where in a chunk's lower bounds each row has the one for its slot's group."""
    return (slots >> panels.group_shift) * size + convert(rows, np.int32)


@inline
def _tighten(chunk: Chunk, count: int, panels: Panels, grid: Grid, scratch: Scratch) -> None:
    """Measure each unsure row against its own centre, which puts fewer groups in doubt."""
    stride = 2 * panels.pairs.shape[1]
    for at in range(0, count, 8):
        rows = load(scratch.unsure, at, 8)
        slots = gather(panels.slot, gather(chunk.labels, rows))
        for i in range(8):
            store(scratch.parts, 8 * i, products_with(chunk.values, lane(rows, i) * stride, panels, lane(slots, i)))
        low, high = half_sums(scratch.parts, 0)
        half_norms = gather(chunk.half_norm, rows)
        own = floor_distances(low + high + gather(panels.half_norm, slots), half_norms & -2, grid)
        upper = _ceilings(own, half_norms, slots, panels)
        others = convert(gather(chunk.lower, _places(rows, slots, len(chunk.upper), panels)), np.int32)
        store(scratch.own, at, convert(own, np.uint16))
        scatter(chunk.upper, rows, upper)
        # A row that will visit its own group meets its centre again there.
        scatter(scratch.best, rows, _packed(where(others > upper, own, FAR), slots, others))


@step
def _settle(chunk: Chunk, count: int, panels: Panels, scratch: Scratch) -> None:
    """Give each unsure row the nearest centre that it found on the grid, and bounds to match."""
    for at in range(0, count, 8):
        rows, found = load(scratch.unsure, at, 8), load(scratch.found, at, 8)
        slots = convert(found >> 16, np.int32)
        upper = _ceilings(convert(found >> 48, np.int32), gather(chunk.half_norm, rows), slots, panels)
        scatter(chunk.labels, rows, gather(panels.label, slots))
        scatter(chunk.upper, rows, upper)
        scatter(chunk.lower, _places(rows, slots, len(chunk.upper), panels), found)


@step
def _decide(source: Source, chunk: Chunk, count: int, panels: Panels, grid: Grid, scratch: Scratch) -> None:
    """Settle close calls by float64 differences to each centre that the grid cannot rule out."""
    lower, floors = chunk.lower, scratch.parts
    for entry in range(count):
        r = scratch.unsure[entry]
        row, label = fetch(source, chunk.first + r, scratch.stage), chunk.labels[r]
        shortest = squared_distance(row, panels.exact[label])
        reach = steps_above(shortest, grid)
        for group in range(len(lower)):
            if lower[group, r] > reach:
                continue
            lower[group, r] = FAR
            first, last = panels_in(group, panels)
            for panel in range(first, last):
                keys = keys_of_one(chunk.pairs, r, panels, panel)
                store(floors, 0, floor_distances(keys, chunk.half_norm[r] & -2, grid))
                for slot in range(panel * LANES, min((panel + 1) * LANES, len(panels.label))):
                    rival, floor = panels.label[slot], floors[slot % LANES]
                    if rival == label:
                        continue
                    if floor <= reach:
                        squared = squared_distance(row, panels.exact[rival])
                        if squared < shortest or (squared == shortest and rival < label):
                            left = panels.slot[label] >> panels.group_shift
                            lower[left, r] = min(lower[left, r], steps_below(shortest, grid))
                            label, shortest, reach = rival, squared, steps_above(squared, grid)
                            continue
                        floor = steps_below(squared, grid)
                    lower[group, r] = min(lower[group, r], floor)
        chunk.labels[r], chunk.upper[r] = label, reach
