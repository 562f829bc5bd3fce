"""`group_sum` on the CPU."""

import numpy as np

from xpcluster._arrays import HostArray
from xpcluster._kernels.block import OFFSETS, SQUARES, SQUARES_TRAFFIC, WEIGHT, WEIGHT_TRAFFIC, Block
from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.jit import inline, kernel
from xpcluster._kernels.cpu.lists import SPARE, append, trim
from xpcluster._kernels.cpu.source import AHEAD_BYTES, Source, announce, fetch, offsets_at, read_only, source_of
from xpcluster._kernels.cpu.vectors import filled, load, load_first, multiply_add, store, total

BATCH = 4096  # Rows searched for movers at a time.
ROWS_PER_TABLE_ROW = 256  # A table of its own repays clearing and adding up when it serves this many rows a group.
VALUES_PER_TABLE = 1 << 19
MOST_TABLES = 32
_NONE = np.empty(0)


def group_sum(block: Block, anchors: HostArray, labels: HostArray, previous: HostArray | None) -> HostArray:
    """The rows are cut into parts by their number alone, and each group of a part is summed by one thread in row
    order. So the bits do not depend on how many threads there are.
    """
    n, (k, d) = len(block), anchors.shape
    width = OFFSETS + -(-d // 8) * 8
    worthwhile = min(n // (k * ROWS_PER_TABLE_ROW), n * (d + 16) // VALUES_PER_TABLE)
    parts = threads.even_spans(n, max(1, min(worthwhile, MOST_TABLES, block.scratch // (8 * (k + 1) * width))))
    tables = np.zeros((len(parts), k + 1, width))  # The extra row keeps two threads off one cache line.
    sharers = max(1, min(-(-threads.thread_count() // len(parts)), n * d // VALUES_PER_TABLE))
    source, dtype = source_of(block), block.float_type
    weights = read_only(_NONE if block.weights is None else block.weights)
    anchors = read_only(np.ascontiguousarray(anchors))
    fresh = previous is None

    def add(task: tuple[int, tuple[int, int]]) -> None:
        part, groups = task
        movers, stage = np.empty(BATCH + SPARE, np.uint16), np.empty(d, dtype)
        begin, end = parts[part]
        for first in range(begin, end, step := max(BATCH, threads.MOST_WORK // d)):
            rows = first, min(first + step, end)
            was = labels if fresh else previous
            _add_movers(source, weights, anchors, labels, was, fresh, rows, groups, tables[part], movers, stage)

    threads.run(add, [(part, groups) for part in range(len(parts)) for groups in threads.even_spans(k, sharers)])
    summed: HostArray = tables[0] if len(parts) == 1 else tables.sum(axis=0)
    return summed[:k, : OFFSETS + d]


@kernel
def _add_movers(
    source: Source,
    weights: HostArray,
    anchors: HostArray,
    labels: HostArray,
    previous: HostArray,
    fresh: bool,
    rows: tuple[int, int],
    groups: tuple[int, int],
    table: HostArray,
    movers: HostArray,
    stage: HostArray,
) -> None:
    low, high = groups
    ahead = max(1, AHEAD_BYTES // stage.nbytes)
    for first in range(rows[0], rows[1], BATCH):
        count, end = 0, min(first + BATCH, rows[1])
        for i in range(first, end, 16):
            new = load(labels, i, 16) if end - i >= 16 else load_first(labels, i, end - i, 16)
            old = load(previous, i, 16) if end - i >= 16 else load_first(previous, i, end - i, 16)
            if fresh:
                old = filled(-1, np.int32, 16)
            mine = ((new > low - 1) & (new < high)) | ((old > low - 1) & (old < high))
            count = append(movers, count, i - first, (new != old) & mine)
        count = trim(movers, count, end - first)
        for entry in range(min(ahead, count)):
            announce(source, first + movers[entry])
        for entry in range(count):
            if entry + ahead < count:
                announce(source, first + movers[entry + ahead])
            i = np.uint64(first + movers[entry])
            row, weight = fetch(source, i, stage), weights[i] if len(weights) else 1.0
            if low <= labels[i] < high:
                _add(row, weight, anchors[np.uint32(labels[i])], table[np.uint32(labels[i])])
            if not fresh and low <= previous[i] < high:
                _add(row, -weight, anchors[np.uint32(previous[i])], table[np.uint32(previous[i])])


@inline
def _add(row: HostArray, weight: float, anchor: HostArray, sums: HostArray) -> None:
    squares = filled(0, np.float64, 8)
    for j in range(0, len(row), 8):
        offsets = offsets_at(row, anchor, j)
        squares = multiply_add(offsets, offsets, squares)
        store(sums, OFFSETS + j, multiply_add(offsets, weight, load(sums, OFFSETS + j, 8)))
    cost = weight * total(squares)
    sums[WEIGHT] += weight
    sums[SQUARES] += cost
    sums[WEIGHT_TRAFFIC] += abs(weight)
    sums[SQUARES_TRAFFIC] += abs(cost)
