"""`group_histogram` on the CPU."""

import numpy as np

from xpcluster._kernels.aot.declarations import FLOATS, Array1, Array2, Array3, Real, parallel_kernel
from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.lists import empty_list
from xpcluster._kernels.cpu.row_reader import HostRows, empty_stage, source_of
from xpcluster._kernels.cpu.vectors import fetch
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import Brackets, Histogram
from xpcluster._utils.arrays import HostArray

VALUE_WORK = 100  # In multiply-adds.
BATCH = 4096  # Rows that are searched for a task's own at a time.
_ONCE = np.empty(0, np.int64)


def group_histogram(
    block: RawBlock, labels: HostArray, counts: HostArray | None, brackets: Brackets, bins: int
) -> Histogram:
    """Return each group's histograms. Each task takes a range of groups, so no two threads write to one bin."""
    shape = (*brackets.low.shape, bins)
    found = Histogram(np.zeros(shape, np.int64), np.full(shape, np.inf), np.full(shape, -np.inf))
    work = VALUE_WORK * len(block) * block.width
    tasks = min(shape[0], max(threads.thread_count(), work // (8 * threads.MAX_WORK)))
    known = source_of(block), labels, _ONCE if counts is None else counts, *map(np.ascontiguousarray, brackets), *found
    kernel = _count[block.float_type]
    threads.share(kernel, tasks, work // tasks + 1, lambda: (tasks, empty_stage(block), empty_list(BATCH), *known))
    return found


@parallel_kernel(Real=FLOATS)
def _count(
    task: int,
    tasks: int,
    stage: Array2[Real],
    listed: Array1[np.uint16],
    source: HostRows,
    labels: Array1[np.int32],
    times: Array1[np.int64],
    low: Array2[np.float64],
    high: Array2[np.float64],
    origin: Array2[np.float64],
    zoom: Array2[np.float64],
    counts: Array3[np.int64],
    least: Array3[np.float64],
    greatest: Array3[np.float64],
) -> None:
    k, _, bins = counts.shape
    low_group, end_group = k * task // tasks, k * (task + 1) // tasks
    for first in range(0, len(labels), BATCH):
        length = 0
        for r in range(min(BATCH, len(labels) - first)):
            listed[length] = r
            length += (low_group <= labels[first + r]) & (labels[first + r] < end_group)
        for entry in range(length):
            i, row = np.uint64(first + listed[entry]), fetch(source, first, listed, entry, length, stage)
            group, count = np.uint32(labels[i]), times[i] if len(times) else 1
            for j in range(len(row) if count else 0):
                value = np.float64(row[j])
                if (low[group, j] <= value) & (value <= high[group, j]):
                    at = group, j, np.uint32(min(max((value - origin[group, j]) * zoom[group, j], 0.0), bins - 1.0))
                    counts[at] += count
                    least[at], greatest[at] = min(least[at], value), max(greatest[at], value)
