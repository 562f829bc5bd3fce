"""`group_sum` and `group_totals` on the CPU."""

import numpy as np

from xpcluster._kernels.aot.declarations import FLOATS, Array1, Array2, Array3, Real, inline, parallel_kernel
from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.lists import append, empty_list
from xpcluster._kernels.cpu.row_reader import (
    HostRows,
    empty_stage,
    offsets_at,
    prefetch_row,
    rows_ahead,
    source_of,
    weights_of,
)
from xpcluster._kernels.cpu.vectors import (
    fetch,
    filled,
    lane_numbers,
    load,
    magnitude,
    multiply_add,
    store,
    total,
    where,
)
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import OFFSETS, WEIGHT
from xpcluster._kernels.transform import PLAIN
from xpcluster._utils.arrays import HostArray

BATCH = 4096  # Rows searched for movers at a time.
ROWS_PER_GROUP = 256  # A part's table repays clearing and adding up when it serves this many rows for each group.
PART_VALUES = 1 << 18
MAX_PARTS = 32
MOVE_WORK = 10  # For each value of a row, in multiply-adds, where about one row in five moves.


def group_sum(block: RawBlock, anchors: HostArray, labels: HostArray, previous: HostArray | None) -> HostArray:
    """Return the change in each group's sums, with the same bits for any number of threads.

    Rows are cut into parts by their number alone, and each group of a part is summed by one thread in row order.
    """
    n, (k, d) = len(block), anchors.shape
    width, values = OFFSETS + -(-d // 8) * 8, n * (d + 16)
    parts = 1
    if values >= 2 * PART_VALUES:
        fitting = block.scratch // (8 * (k + 1) * width)
        parts = max(1, min(n // (k * ROWS_PER_GROUP), values // PART_VALUES, MAX_PARTS, fitting))
    tables = np.zeros((parts, k + 1, width))  # The extra row keeps two threads off one cache line.
    work = values * MOVE_WORK
    # Where parts are few or long, several tasks share each one, by its groups.
    wanted = min(threads.thread_count(), work // threads.MIN_WORK) if work > threads.MIN_WORK else 1
    tasks_per_part = min(k, max(1, wanted // parts, work // (parts * threads.MAX_WORK)))
    moves = labels, labels if previous is None else previous, previous is None
    known = source_of(block), weights_of(block.weights), np.ascontiguousarray(anchors), *moves, tasks_per_part, tables
    dtype, tasks = block.float_type, parts * tasks_per_part
    threads.share(_add_movers[dtype], tasks, work // tasks + 1, lambda: (*known, empty_list(BATCH), empty_stage(block)))
    summed: HostArray = tables[0] if parts == 1 else np.add.reduce(tables)
    return summed[:k, : OFFSETS + d]


def group_totals(values: HostArray, labels: HostArray, weights: HostArray | None, k: int) -> HostArray:
    """The `group_sum` of the matrix about zero."""
    matrix = RawBlock(values, weights, 0, PLAIN, values.nbytes, 0)
    table = group_sum(matrix, np.zeros((k, values.shape[1])), labels, None)
    return np.column_stack([table[:, OFFSETS:], table[:, WEIGHT]])


@parallel_kernel(Real=FLOATS)
def _add_movers(
    task: int,
    source: HostRows,
    weights: Array1[np.float64],
    anchors: Array2[np.float64],
    labels: Array1[np.int32],
    previous: Array1[np.int32],
    fresh: bool,
    tasks_per_part: int,
    tables: Array3[np.float64],
    movers: Array1[np.uint16],
    stage: Array2[Real],
) -> None:
    n, k, ahead = len(labels), len(anchors), rows_ahead(stage)
    part, share = divmod(task, tasks_per_part)
    low, high, table = k * share // tasks_per_part, k * (share + 1) // tasks_per_part, tables[part]
    end = n * (part + 1) // len(tables)
    for first in range(n * part // len(tables), end, BATCH):
        new, old = labels[first : min(first + BATCH, end)], previous[first:]
        count = _list_movers(new, old, fresh, low, high, tasks_per_part > 1, movers)
        for entry in range(min(ahead, count)):
            prefetch_row(source, first + movers[entry])
        for entry in range(count):
            prefetch_row(source, first + movers[np.uint64(min(entry + ahead, count - 1))])
            r = movers[entry]
            row = fetch(source, first, movers, entry, count, stage)
            weight = weights[first + r] if len(weights) else 1.0
            if low <= new[r] < high:
                _add(row, weight, anchors[np.uint32(new[r])], table[np.uint32(new[r])])
            if not fresh and low <= old[r] < high:
                _add(row, -weight, anchors[np.uint32(old[r])], table[np.uint32(old[r])])


@inline
def _list_movers(
    new: HostArray, old: HostArray, fresh: bool, low: int, high: int, shared: bool, movers: HostArray
) -> int:
    """List the rows that join or leave one of the groups from `low` to `high`."""
    count, whole = 0, len(new) & -16
    for r in range(0, whole, 16):
        joined, left = load(new, r, 16), filled(-1, np.int32, 16) if fresh else load(old, r, 16)
        if shared:
            ours = ((joined > low - 1) & (joined < high)) | ((left > low - 1) & (left < high))
            left = where(ours, left, joined)
        count = append(movers, count, r, joined != left)
    for r in range(whole, len(new)):
        movers[count] = r
        count += fresh or new[r] != old[r]
    return count


@inline
def _add(row: HostArray, weight: float, anchor: HostArray, sums: HostArray) -> None:
    squares = filled(0, np.float64, 8)
    for j in range(0, len(row), 8):
        offsets = offsets_at(row, anchor, j)
        squares = multiply_add(offsets, offsets, squares)
        store(sums, OFFSETS + j, multiply_add(offsets, weight, load(sums, OFFSETS + j, 8)))
    # The four tallies as one vector: w, w|t|², and the same without their sign.
    tallies = where((lane_numbers(4) & 1) != 0, filled(total(squares), np.float64, 4), 1.0) * weight
    store(sums, 0, load(sums, 0, 4) + where(lane_numbers(4) < 2, tallies, magnitude(tallies)))
