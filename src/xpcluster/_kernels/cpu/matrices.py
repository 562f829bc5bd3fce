"""The primitives that read a matrix of distances: `nearest_two` and `swap_deltas`."""

from typing import Any

import numpy as np

from xpcluster._arrays import HostArray
from xpcluster._kernels.block import NearestTwo
from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.jit import inline, kernel
from xpcluster._kernels.cpu.source import read_only
from xpcluster._kernels.cpu.threads import take, turn
from xpcluster._kernels.cpu.vectors import bits, convert, least, load, load_first, multiply_add, prefetch, store

TASK_ENTRIES = 1 << 15
ENTRY_WORK = 16  # In multiply-adds.
TILE_COLUMNS = 256
PART_ROWS = 2048
AHEAD_ROWS = 8
_NO_WEIGHTS = np.empty(0)


def nearest_two(distances: HostArray) -> NearestTwo:
    n, k = distances.shape
    two = NearestTwo(np.empty(n, np.int32), np.empty(n, distances.dtype), np.empty(n, distances.dtype))
    size, matrix = -(-TASK_ENTRIES // k), read_only(np.ascontiguousarray(distances))
    threads.share(
        lambda tickets: _nearest_two(matrix, size, tickets, *two), -(-n // size), 3 * ENTRY_WORK * TASK_ENTRIES
    )
    return two


@kernel
def _nearest_two(
    matrix: HostArray, size: int, tickets: HostArray, labels: HostArray, nears: HostArray, seconds: HostArray
) -> None:
    for _ in turn(tickets):
        task = take(tickets)
        if task < 0:
            return
        for i in range(task * size, min((task + 1) * size, len(matrix))):
            row, label = matrix[i], 0
            near = second = matrix.dtype.type(np.inf)
            for j in range(len(row)):
                value = row[j]
                label = j if value < near else label
                beaten = value if value > near else near
                second, near = beaten if beaten < second else second, value if value < near else near
            labels[i], nears[i], seconds[i] = label, near, second


def swap_deltas(distances: HostArray, two: NearestTwo, weights: HostArray | None, k: int) -> HostArray:
    """Rows are cut into parts by their number alone, so the bits do not depend on the threads."""
    n, m = distances.shape
    if distances.strides[1] != distances.itemsize or distances.strides[0] % distances.itemsize:
        distances = np.ascontiguousarray(distances)
    tiles = -(-m // TILE_COLUMNS)
    parts = max(1, min(n // max(PART_ROWS, 16 * k), 16 // tiles))
    tables = np.zeros((parts, k + 1, -(-m // 16) * 16))
    # The kernel reads by address. One row as a contiguous array and the pitch give one signature for every slice.
    matrix = read_only(distances[0]), distances.strides[0] // distances.itemsize
    known = *matrix, *two, read_only(_NO_WEIGHTS if weights is None else weights)
    threads.share(
        lambda tickets: _swap_deltas(*known, tickets, tables), parts * tiles, ENTRY_WORK * n * m // (parts * tiles) + 1
    )
    summed: HostArray = tables[0] if parts == 1 else np.add.reduce(tables)
    return summed[:, :m]


@kernel
def _swap_deltas(
    top: HostArray,
    pitch: int,
    labels: HostArray,
    nears: HostArray,
    seconds: HostArray,
    weights: HostArray,
    tickets: HostArray,
    tables: HostArray,
) -> None:
    n, m, parts = len(labels), len(top), len(tables)
    address = np.intp(top.ctypes.data)
    for _ in turn(tickets):
        task = take(tickets)
        if task < 0:
            return
        tile, part = divmod(task, parts)
        table, begin, end = tables[part], tile * TILE_COLUMNS, min((tile + 1) * TILE_COLUMNS, m)
        for i in range(n * part // parts, n * (part + 1) // parts):
            near, second, weight = nears[i], seconds[i], weights[i] if len(weights) else 1.0
            dropping, adding = table[np.uint32(labels[i])], table[len(table) - 1]
            for j in range(begin, end, 16):
                prefetch(address + ((i + AHEAD_ROWS) * pitch + j) * top.itemsize)
                found = load(top, i * pitch + j, 16) if end - j >= 16 else load_first(top, i * pitch + j, end - j, 16)
                with_own = convert(least(found, near), np.float64)
                _add(dropping, j, convert(least(found, second), np.float64) - with_own, weight)
                if bits(found < near):
                    _add(adding, j, with_own - near, weight)


@inline
def _add(sums: HostArray, at: int, changes: Any, weight: float) -> None:
    store(sums, at, multiply_add(changes, weight, load(sums, at, 16)))
