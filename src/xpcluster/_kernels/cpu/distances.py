"""`distances`, `distance_matrix` and `group_distances` on the CPU."""

import numpy as np

from xpcluster._kernels.aot.declarations import FLOATS, Array1, Array2, Array3, Distance, parallel_kernel
from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.row_reader import HostRows, source_of, weights_of
from xpcluster._kernels.cpu.tiles import TILE_ROWS, Measure, measure_for, measure_rows, panels_of, tile_work
from xpcluster._kernels.cpu.vectors import convert, gather, lane_numbers, load, multiply_add, store
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import Labelled
from xpcluster._utils.arrays import HostArray

MIRROR_WIDTH = 24  # From this many features on, copying a distance across the diagonal beats computing it.
MAX_PARTS = 32


def distances(block: RawBlock, points: HostArray, lower: bool = False) -> HostArray:
    source, panels = source_of(block), panels_of(block, points)
    out = np.empty((len(block), len(points)), panels.dtype)
    kernel, tiles = _distances[block.float_type, panels.dtype], -(-len(block) // TILE_ROWS)
    threads.share(kernel, tiles, tile_work(panels), lambda: (source, measure_for(block, panels), lower, out))
    return out


def distance_matrix(block: RawBlock) -> HostArray:
    mirrored, n = block.width >= MIRROR_WIDTH, len(block)
    out = distances(block, block.data if block.transform.plain else block.points(), lower=mirrored)
    if mirrored:
        threads.share(_mirror[out.dtype], -(-n // TILE_ROWS), 32 * TILE_ROWS * n, lambda: (out,))
    return out


@parallel_kernel(Real=FLOATS, Distance=FLOATS)
def _distances(tile: int, source: HostRows, how: Measure, lower: bool, out: Array2[Distance]) -> None:
    """Fill in one tile of rows of `out`: with `lower`, only up to the diagonal's tile."""
    first = tile * TILE_ROWS
    columns = min(first + TILE_ROWS, out.shape[1]) if lower else out.shape[1]
    measure_rows(source, first, how, out[first : first + TILE_ROWS], columns)


@parallel_kernel(Distance=FLOATS)
def _mirror(tile: int, matrix: Array2[Distance]) -> None:
    """Copy the tiles below the diagonal to those above, one tile at a time so that both stay in the cache."""
    n, first = np.uint64(len(matrix)), tile * TILE_ROWS
    for left in range(first + TILE_ROWS, len(matrix), TILE_ROWS):
        for i in range(np.uint64(first), np.uint64(first + TILE_ROWS)):
            for j in range(np.uint64(left), min(np.uint64(left + TILE_ROWS), n)):
                matrix[i, j] = matrix[j, i]


def group_distances(
    block: RawBlock, labels: HostArray, k: int, points: HostArray, mirror: Labelled | None
) -> tuple[HostArray, HostArray | None]:
    """Return each group's sum of distances to each point. No distance leaves the cache.

    Rows are cut into parts by their number alone, so threads change no bit.
    """
    n, m, source, panels = len(block), len(points), source_of(block), panels_of(block, points)
    tiles, width = -(-n // TILE_ROWS), -(-m // 16) * 16
    parts = max(1, min(tiles, n // (8 * k), MAX_PARTS, block.scratch // (16 * k * width)))
    by_part, by_row = np.zeros((parts, k, width)), np.zeros((k if mirror else 0, n))
    rows = labels, weights_of(block.weights)
    columns = (mirror.labels, weights_of(mirror.weights)) if mirror else (labels[:0], weights_of(None))

    def arguments() -> tuple[object, ...]:
        found = np.zeros((TILE_ROWS, width + 16), panels.dtype)  # The extra line keeps a column out of one cache set.
        return source, measure_for(block, panels), m, *rows, *columns, found, by_part, by_row

    threads.share(
        _group_distances[block.float_type, panels.dtype], parts, tile_work(panels) * tiles // parts, arguments
    )
    return np.add.reduce(by_part)[:, :m], by_row if mirror else None


@parallel_kernel(Real=FLOATS, Distance=FLOATS)
def _group_distances(
    part: int,
    source: HostRows,
    how: Measure,
    m: int,
    labels: Array1[np.int32],
    weights: Array1[np.float64],
    point_labels: Array1[np.int32],
    point_weights: Array1[np.float64],
    found: Array2[Distance],
    by_part: Array3[np.float64],
    by_row: Array2[np.float64],
) -> None:
    end = len(labels) * (part + 1) // len(by_part)
    for first in range(len(labels) * part // len(by_part), end, TILE_ROWS):
        height = min(TILE_ROWS, end - first)
        measure_rows(source, first, how, found[:height], m)
        for r in range(height):
            sums, weight = by_part[part, labels[first + r]], weights[first + r] if len(weights) else 1.0
            for j in range(0, m, 16):
                store(sums, j, multiply_add(convert(load(found[r], j, 16), np.float64), weight, load(sums, j, 16)))
        for j in range(len(point_labels)):
            sums, weight = by_row[point_labels[j]][first:], point_weights[j] if len(point_weights) else 1.0
            for r in range(0, height - 7, 8):
                column = convert(gather(found, (lane_numbers(8) + r) * found.shape[1] + j), np.float64)
                store(sums, r, multiply_add(column, weight, load(sums, r, 8)))
            for r in range(height & -8, height):
                sums[r] += weight * found[r, j]
