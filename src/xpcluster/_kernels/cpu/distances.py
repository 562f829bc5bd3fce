"""`distances` on the CPU: lanes run across the points, and four rows share each load of them."""

import math
from typing import Any

import numpy as np

from xpcluster._arrays import HostArray
from xpcluster._kernels.block import SAFE_SQUARES, Block
from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.jit import inline, kernel, step
from xpcluster._kernels.cpu.source import Source, fetch, read_only, source_of, squared_distance
from xpcluster._kernels.cpu.threads import take, turn
from xpcluster._kernels.cpu.vectors import CACHE_LINE, bits, load_line, multiply_add, root, store_first, zeros_like

TILE_ROWS = 32
_LOW, _HIGH = SAFE_SQUARES


def distances(block: Block, points: HostArray) -> HostArray:
    (m, d), dtype = points.shape, np.dtype(block.type_for(points))
    lanes = CACHE_LINE // dtype.itemsize
    padded = np.empty((-(-m // lanes) * lanes, d), dtype)
    padded[:m], padded[m:] = points, points[-1]
    panels = np.ascontiguousarray(padded.reshape(-1, lanes, d).transpose(0, 2, 1))
    source, exact = source_of(block), read_only(np.ascontiguousarray(points))
    out = np.empty((len(block), m), dtype)
    threads.share(
        lambda tickets: _distances(source, panels, exact, tickets, np.zeros((TILE_ROWS + 1, d), dtype), out),
        -(-len(block) // TILE_ROWS),
        TILE_ROWS * 2 * len(padded) * (d + 8),
    )
    return out


@kernel
def _distances(
    source: Source, panels: HostArray, points: HostArray, tickets: HostArray, tile: HostArray, out: HostArray
) -> None:
    count, d, lanes = panels.shape
    for _ in turn(tickets):
        first = take(tickets) * TILE_ROWS
        if first < 0:
            return
        height = min(TILE_ROWS, len(out) - first)
        for r in range(height):
            row = fetch(source, first + r, tile[TILE_ROWS])
            for j in range(d):
                tile[r, j] = row[j]
        for panel in range(count):
            column = panel * lanes
            width = min(lanes, len(points) - column)
            for r in range(0, height, 4):
                sums = _four_rows(tile, r, panels, panel)
                for i in range(min(4, height - r)):
                    store_first(out, (first + r + i) * len(points) + column, width, root(sums[i]))
                    unsafe = bits(sums[i] < _LOW) | bits(sums[i] > _HIGH)
                    if tile.itemsize == 4 and unsafe:
                        _redo(tile[r + i], points[column : column + width], unsafe, out[first + r + i, column:])


@inline
def _four_rows(tile: HostArray, r: int, panels: HostArray, panel: int) -> tuple[Any, Any, Any, Any]:
    _, d, lanes = panels.shape
    a = b = c = e = zeros_like(load_line(panels, 0))
    for j in range(d):
        feature = load_line(panels, (panel * d + j) * lanes)
        a, b = _add_term(a, feature - tile[r, j]), _add_term(b, feature - tile[r + 1, j])
        c, e = _add_term(c, feature - tile[r + 2, j]), _add_term(e, feature - tile[r + 3, j])
    return a, b, c, e


@inline
def _add_term(sums: Any, gaps: Any) -> Any:
    return multiply_add(gaps, gaps, sums)


@step
def _redo(row: HostArray, points: HostArray, lanes: int, out: HostArray) -> None:
    for lane in range(len(points)):
        if lanes >> lane & 1:
            out[lane] = math.sqrt(squared_distance(row, points[lane]))
