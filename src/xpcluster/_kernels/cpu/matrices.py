"""The primitives that read a matrix of distances: `nearest_two` and `swap_deltas`."""

from typing import Any, NamedTuple

import numpy as np

from xpcluster._kernels.aot.declarations import (
    FLOATS,
    Array1,
    Array2,
    Array3,
    Distance,
    Strided,
    inline,
    kernel,
    parallel_kernel,
    step,
)
from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.lists import append, empty_list
from xpcluster._kernels.cpu.row_reader import weights_of
from xpcluster._kernels.cpu.vectors import bits, convert, least, load, load_first, multiply_add, prefetch, store, view
from xpcluster._kernels.results import NearestTwo
from xpcluster._utils.arrays import HostArray

TASK_ENTRIES = 1 << 15
ENTRY_WORK = 16  # In multiply-adds.
TILE_COLUMNS = 256
PART_ROWS = 2048
AHEAD_ROWS = 8
BATCH = 4096


class Assigned(NamedTuple):
    """Each row's nearest two medoids, and its weight."""

    labels: Array1[np.int32]
    nears: Array1[Distance]
    seconds: Array1[Distance]
    weights: Array1[np.float64]  # Empty if all are 1.


def nearest_two(distances: HostArray) -> NearestTwo:
    n, k = distances.shape
    two = NearestTwo(np.empty(n, np.int32), np.empty(n, distances.dtype), np.empty(n, distances.dtype))
    size, matrix = -(-TASK_ENTRIES // k), np.ascontiguousarray(distances)
    threads.share(
        _nearest_two[matrix.dtype], -(-n // size), 3 * ENTRY_WORK * TASK_ENTRIES, lambda: (matrix, size, *two)
    )
    return two


@parallel_kernel(Distance=FLOATS)
def _nearest_two(
    task: int,
    matrix: Array2[Distance],
    size: int,
    labels: Array1[np.int32],
    nears: Array1[Distance],
    seconds: Array1[Distance],
) -> None:
    for i in range(task * size, min((task + 1) * size, len(matrix))):
        labels[i], nears[i], seconds[i] = least_two_of(matrix[i])


@inline
def least_two_of(values: HostArray) -> tuple[int, Any, Any]:
    """Where the least is, the least, and the next."""
    label, near, second = 0, values.dtype.type(np.inf), values.dtype.type(np.inf)
    for j in range(len(values)):
        value = values[j]
        label, beaten = j if value < near else label, value if value > near else near
        second, near = beaten if beaten < second else second, value if value < near else near
    return label, near, second


def swap_deltas(distances: HostArray, two: NearestTwo, weights: HostArray | None, k: int) -> HostArray:
    """Return each swap's change in cost. Rows are cut into parts by their number alone, so threads change no bit."""
    (n, m), rows = distances.shape, Assigned(*two, weights_of(weights))
    if distances.strides[0] == distances.itemsize and np.isfinite(two.second[0]):
        return _by_column(distances, rows, k)
    if distances.strides[1] != distances.itemsize:
        distances = np.ascontiguousarray(distances)
    tiles = -(-m // TILE_COLUMNS)
    parts = max(1, min(n // max(PART_ROWS, 16 * k), 16 // tiles))
    tables, work = np.zeros((parts, k + 1, -(-m // 16) * 16)), ENTRY_WORK * n * m // (parts * tiles) + 1
    threads.share(_swap_deltas[distances.dtype], parts * tiles, work, lambda: (distances, rows, tables))
    summed: HostArray = tables[0] if parts == 1 else np.add.reduce(tables)
    return summed[:, :m]


@parallel_kernel(Distance=FLOATS)
def _swap_deltas(task: int, matrix: Strided[Distance], rows: Assigned, tables: Array3[np.float64]) -> None:
    (n, m), pitch, parts = matrix.shape, matrix.strides[0], len(tables)
    tile, part = divmod(task, parts)
    table, begin, end = tables[part], tile * TILE_COLUMNS, min((tile + 1) * TILE_COLUMNS, m)
    for i in range(n * part // parts, n * (part + 1) // parts):
        near, second, weight = rows.nears[i], rows.seconds[i], _weight(rows, i)
        row, dropping, adding = view(matrix, i * pitch, m), table[np.uint32(rows.labels[i])], table[len(table) - 1]
        for j in range(begin, end, 16):
            prefetch(np.intp(row.ctypes.data) + AHEAD_ROWS * pitch + j * row.itemsize)
            found = load(row, j, 16) if end - j >= 16 else load_first(row, j, end - j, 16)
            with_own = convert(least(found, near), np.float64)
            _add(dropping, j, convert(least(found, second), np.float64) - with_own, weight)
            if bits(found < near):
                _add(adding, j, with_own - near, weight)


@inline
def _weight(rows: Assigned, i: int) -> float:
    return rows.weights[i] if len(rows.weights) else 1.0


@inline
def _add(sums: HostArray, at: int, changes: Any, weight: float) -> None:
    store(sums, at, multiply_add(changes, weight, load(sums, at, 16)))


def _by_column(distances: HostArray, rows: Assigned, k: int) -> HostArray:
    """Return `swap_deltas` for a matrix whose columns are contiguous.

    A row that is no nearer to a candidate than to its second medoid loses the same whatever the candidate, so only the
    other rows, about one in k / 3, need more than a comparison.
    """
    (n, m), losses = distances.shape, np.empty(k + 1)
    _removal_losses[distances.dtype](rows, losses)
    known = distances, rows, losses, (deltas := np.empty((m, k + 1)))
    threads.share(_column_deltas[distances.dtype], m, ENTRY_WORK * n, lambda: (*known, empty_list(BATCH)))
    return deltas.T


@kernel(Distance=FLOATS)
def _removal_losses(rows: Assigned, out: Array1[np.float64]) -> None:
    removal_losses(rows, out)


@parallel_kernel(Distance=FLOATS)
def _column_deltas(
    j: int,
    matrix: Strided[Distance],
    rows: Assigned,
    losses: Array1[np.float64],
    deltas: Array2[np.float64],
    touched: Array1[np.uint16],
) -> None:
    price_column(view(matrix, j * matrix.strides[1], len(matrix)), rows, losses, touched, deltas[j])


@step
def removal_losses(rows: Assigned, out: HostArray) -> None:
    """Fill in how much the cost would rise without each medoid."""
    for slot in range(len(out)):
        out[slot] = 0
    for i in range(len(rows.labels)):
        out[np.uint32(rows.labels[i])] += _weight(rows, i) * (np.float64(rows.seconds[i]) - rows.nears[i])


@inline
def price_column(column: HostArray, rows: Assigned, losses: HostArray, touched: HostArray, out: HostArray) -> None:
    """Fill in one column of `swap_deltas`."""
    n, k, adding = len(column), len(losses) - 1, 0.0
    for slot in range(k):
        out[slot] = losses[slot]
    for first in range(0, n, BATCH):
        count, size = 0, min(BATCH, n - first)
        for r in range(0, size & -16, 16):
            count = append(touched, count, r, load(column, first + r, 16) < load(rows.seconds, first + r, 16))
        for r in range(size & -16, size):
            touched[count] = r
            count += 1
        for entry in range(count):
            i = np.uint64(first + touched[entry])
            found, near, second, weight = column[i], rows.nears[i], rows.seconds[i], _weight(rows, i)
            adding += weight * (np.float64(found if found < near else near) - near)
            kept = found if found < second else second
            out[np.uint32(rows.labels[i])] += weight * (np.float64(kept if kept > near else near) - second)
    out[k] = adding
