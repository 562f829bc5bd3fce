"""A tile of rows against panels of points: lanes run across the points, and four rows share each load of them."""

from typing import Any, NamedTuple

import numpy as np

from xpcluster._kernels.aot.declarations import Array2, Array3, Distance, Real, inline, step
from xpcluster._kernels.cpu.row_reader import HostRows, empty_stage
from xpcluster._kernels.cpu.vectors import (
    CACHE_LINE,
    fetch,
    greatest,
    least,
    load_line,
    magnitude,
    multiply_add,
    root,
    store,
    store_first,
    where,
    zeros_like,
)
from xpcluster._kernels.metrics import ABSOLUTE, CAPPED, GREATEST, SQUARE, UNEQUAL
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._utils.arrays import HostArray

TILE_ROWS = 32


class Measure(NamedTuple):
    """What a thread needs to measure rows against points."""

    panels: Array3[Distance]  # [panel, feature, lane]
    term: int
    rooted: bool
    factor: float
    stage: Array2[Real]
    tile: Array2[Distance]


def panels_of(block: RawBlock, points: HostArray) -> HostArray:
    (m, d), dtype = points.shape, np.dtype(block.distance_type)
    lanes = CACHE_LINE // dtype.itemsize
    panels, whole = np.zeros((-(-m // lanes), d, lanes), dtype), m // lanes
    panels[:whole] = points[: whole * lanes].reshape(whole, lanes, d).transpose(0, 2, 1)
    panels[whole:, :, : m % lanes] = points[whole * lanes :].T
    return panels


def measure_for(block: RawBlock, panels: HostArray) -> Measure:
    metric, tile = block.metric, np.zeros((TILE_ROWS, block.width), panels.dtype)
    return Measure(panels, metric.term, metric.root, metric.factor, empty_stage(block), tile)


def tile_work(panels: HostArray) -> int:
    count, d, _ = panels.shape
    return int(TILE_ROWS * 32 * count * (d + 8))


@step
def measure_rows(source: HostRows, first: int, how: Measure, out: HostArray, m: int) -> None:
    """Fill the first m columns of `out`, which has a row for each row from `first` on, up to a tile."""
    for r in range(len(out)):
        row = fetch(source, first, None, r, len(out), how.stage)
        for j in range(len(row)):
            how.tile[r, j] = row[j]
    _measure(how.tile, how.panels, how.term, how.rooted, how.factor, out, m)


@step
def _measure(
    tile: HostArray, panels: HostArray, term: int, rooted: bool, factor: float, out: HostArray, m: int
) -> None:
    # Each call is inlined with its term as a constant, which leaves no test of it in the loops.
    if term == SQUARE:
        _measure_by(SQUARE, tile, panels, rooted, factor, out, m)
    elif term == ABSOLUTE:
        _measure_by(ABSOLUTE, tile, panels, rooted, factor, out, m)
    elif term == GREATEST:
        _measure_by(GREATEST, tile, panels, rooted, factor, out, m)
    elif term == UNEQUAL:
        _measure_by(UNEQUAL, tile, panels, rooted, factor, out, m)
    else:
        _measure_by(CAPPED, tile, panels, rooted, factor, out, m)


@inline
def _measure_by(
    term: int, tile: HostArray, panels: HostArray, rooted: bool, factor: float, out: HostArray, m: int
) -> None:
    (_, d, lanes), (height, pitch) = panels.shape, out.shape
    zero = zeros_like(load_line(panels, 0))
    for panel in range((m + lanes - 1) // lanes):
        width = m - panel * lanes
        for r in range(0, height, 4):
            a = b = c = e = zero, zero
            for j in range(d):
                y = load_line(panels, (panel * d + j) * lanes)
                a, b = _add(term, a, y - tile[r, j]), _add(term, b, y - tile[r + 1, j])
                c, e = _add(term, c, y - tile[r + 2, j]), _add(term, e, y - tile[r + 3, j])
            at = r * pitch + panel * lanes
            _put(out, at, width, lanes, _finish(term, a, d, rooted, factor))
            if r + 1 < height:
                _put(out, at + pitch, width, lanes, _finish(term, b, d, rooted, factor))
            if r + 2 < height:
                _put(out, at + 2 * pitch, width, lanes, _finish(term, c, d, rooted, factor))
            if r + 3 < height:
                _put(out, at + 3 * pitch, width, lanes, _finish(term, e, d, rooted, factor))


@inline
def _add(term: int, so_far: tuple[Any, Any], differences: Any) -> tuple[Any, Any]:
    sums, counts = so_far
    if term == SQUARE:
        return multiply_add(differences, differences, sums), counts
    if term == ABSOLUTE:
        return sums + magnitude(differences), counts
    if term == GREATEST:
        return greatest(sums, magnitude(differences)), counts
    ones = zeros_like(differences) + 1
    if term == UNEQUAL:
        return sums + where(differences != 0, ones, 0), counts
    present = differences <= differences  # Not so for NaN.
    return sums + where(present, least(magnitude(differences), 1), 0), counts + where(present, ones, 0)


@inline
def _finish(term: int, so_far: tuple[Any, Any], d: int, rooted: bool, factor: float) -> Any:
    sums, counts = so_far
    if term == UNEQUAL:
        return sums / d
    if term == CAPPED:
        return where(counts > 0, sums / counts, 1)
    return root(sums) if rooted else sums * factor


@inline
def _put(out: HostArray, at: int, width: int, lanes: int, values: Any) -> None:
    if width >= lanes:
        store(out, at, values)
    else:  # A masked store is slow on some chips.
        store_first(out, at, width, values)
