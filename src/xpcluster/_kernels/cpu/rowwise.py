"""The primitives that read each row once and compare it with nothing else: `magnitudes` and `own_distances`."""

import math
from typing import Any

import numpy as np

from xpcluster._kernels.aot.declarations import FLOATS, Array1, Array2, Real, Stored, Strided, inline, parallel_kernel
from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.row_reader import HostRows, empty_stage, source_of, squared_distance
from xpcluster._kernels.cpu.vectors import fetch, view
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._utils.arrays import HostArray

TASK_VALUES = 1 << 16
READ_WORK = 16  # Reading a value from memory takes as long as this many multiply-adds.


def magnitudes(block: RawBlock) -> tuple[float, float]:
    data = block.data.T if block.data.flags.f_contiguous else block.data
    if data.dtype.kind != "f":
        return 1.0, max(-float(data.min()), float(data.max()))
    # Without its sign, a float orders as its bits do, with infinity and then NaN on top.
    word, data = np.dtype(f"u{data.itemsize}"), data.reshape(1, -1) if data.flags.c_contiguous else data
    across, down = -(-data.shape[1] // TASK_VALUES), max(1, TASK_VALUES // data.shape[1])
    found, unsigned = np.empty((-(-len(data) // down) * across, 2), word), (1 << 8 * data.itemsize - 1) - 1
    threads.share(_extremes[word], len(found), READ_WORK * TASK_VALUES, lambda: (data, unsigned, down, across, found))
    low, high = found[0] if len(found) == 1 else (found[:, 0].min(), found[:, 1].max())
    least, greatest = np.array([min(low, unsigned - 1) + 1, high], word).view(data.dtype).tolist()
    return float(least) if greatest else math.inf, float(greatest)


@parallel_kernel(Stored=(np.uint16, np.uint32, np.uint64))
def _extremes(task: int, words: Strided[Stored], mask: int, down: int, across: int, found: Array2[Stored]) -> None:
    """For a tile: the least word less 1, so that 0 wraps round to the top, and the greatest word."""
    first, left, (pitch, stride) = task // across * down, task % across * TASK_VALUES, words.strides
    extremes = words.dtype.type(mask), words.dtype.type(0)
    for i in range(first, min(first + down, len(words))):
        part = view(words, i * pitch + left * stride, min(TASK_VALUES, words.shape[1] - left))
        if stride == part.itemsize:
            for j in range(len(part)):
                extremes = _widen(extremes, part[j] & mask, words.dtype.type)
        else:
            for j in range(len(part)):
                extremes = _widen(extremes, view(part, j * stride, 1)[0] & mask, words.dtype.type)
    found[task, 0], found[task, 1] = extremes


@inline
def _widen(extremes: tuple[Any, Any], value: Any, word: Any) -> tuple[Any, Any]:
    return min(extremes[0], word(word(value) - word(1))), max(extremes[1], word(value))


def own_distances(block: RawBlock, centers: HostArray, labels: HostArray) -> HostArray:
    out, size, dtype = np.empty(len(block)), -(-TASK_VALUES // (block.width + 8)), block.float_type
    known, tasks = (source_of(block), np.ascontiguousarray(centers), labels, size, out), -(-len(block) // size)
    threads.share(_own_distances[dtype], tasks, READ_WORK * TASK_VALUES, lambda: (*known, empty_stage(block)))
    return out


@parallel_kernel(Real=FLOATS)
def _own_distances(
    task: int,
    source: HostRows,
    centers: Array2[np.float64],
    labels: Array1[np.int32],
    size: int,
    out: Array1[np.float64],
    stage: Array2[Real],
) -> None:
    first, count = task * size, min(size, len(out) - task * size)
    for i in range(count):
        row, at = fetch(source, first, None, i, count, stage), np.uint64(first + i)
        out[at] = squared_distance(row, centers[np.uint32(labels[at])])
