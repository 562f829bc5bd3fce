"""The primitives that read each row once and compare it with nothing else: `largest` and `own_distances`."""

import numpy as np

from xpcluster._arrays import HostArray
from xpcluster._kernels.block import Block
from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.jit import kernel
from xpcluster._kernels.cpu.source import Source, fetch, read_only, source_of, squared_distance
from xpcluster._kernels.cpu.threads import take, turn

TASK_VALUES = 1 << 16
READ_WORK = 16  # Reading a value from memory takes as long as this many multiply-adds.


def largest(block: Block) -> float:
    data = block.data.T if block.data.flags.f_contiguous else block.data
    if data.dtype.kind != "f" or not data.flags.c_contiguous or not data.flags.aligned:
        return float(np.maximum(-np.float64(data.min()), np.float64(data.max())))
    # Without its sign, a float orders as its bits do, with infinity and then NaN on top.
    words = read_only(data.reshape(-1).view(f"i{data.itemsize}"))
    unsigned = words.dtype.type(np.iinfo(words.dtype).max)
    tops = np.zeros(-(-len(words) // TASK_VALUES), words.dtype)
    threads.share(lambda tickets: _tops(words, unsigned, tickets, tops), len(tops), READ_WORK * TASK_VALUES)
    return float(tops.max().view(data.dtype))


@kernel
def _tops(words: HostArray, mask: int, tickets: HostArray, tops: HostArray) -> None:
    for _ in turn(tickets):
        task = take(tickets)
        if task < 0:
            return
        top, part = words.dtype.type(0), words[task * TASK_VALUES : (task + 1) * TASK_VALUES]
        for i in range(len(part)):
            top = max(top, words.dtype.type(part[i] & mask))
        tops[task] = top


def own_distances(block: Block, centers: HostArray, labels: HostArray) -> HostArray:
    out, source, size = np.empty(len(block)), source_of(block), -(-TASK_VALUES // (block.width + 8))
    centers = read_only(np.ascontiguousarray(centers))
    threads.share(
        lambda tickets: _own_distances(
            source, centers, labels, tickets, size, np.empty(block.width, block.float_type), out
        ),
        -(-len(block) // size),
        READ_WORK * TASK_VALUES,
    )
    return out


@kernel
def _own_distances(
    source: Source,
    centers: HostArray,
    labels: HostArray,
    tickets: HostArray,
    size: int,
    stage: HostArray,
    out: HostArray,
) -> None:
    for _ in turn(tickets):
        task = take(tickets)
        if task < 0:
            return
        for i in range(task * size, min((task + 1) * size, len(out))):
            out[i] = squared_distance(fetch(source, i, stage), centers[labels[i]])
