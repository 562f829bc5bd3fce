"""The primitives that read each row once and compare it with nothing else: `largest` and `own_distances`."""

import numpy as np

from xpcluster._arrays import HostArray
from xpcluster._kernels.block import Block
from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.jit import kernel
from xpcluster._kernels.cpu.source import Source, fetch, read_only, source_of, squared_distance

READ_WORK = 16  # Reading a value from memory takes as long as this many multiply-adds.


def largest(block: Block) -> float:
    data = block.data.T if block.data.flags.f_contiguous else block.data
    if data.dtype.kind != "f" or not data.flags.c_contiguous or not data.flags.aligned:
        return float(np.maximum(-np.float64(data.min()), np.float64(data.max())))
    # Without its sign, a float orders as its bits do, with infinity and then NaN on top.
    words = read_only(data.reshape(-1).view(f"i{data.itemsize}"))
    unsigned = words.dtype.type(np.iinfo(words.dtype).max)
    tops: list[int] = []
    threads.run(
        lambda span: tops.append(_top(words[span[0] : span[1]], unsigned)), threads.spans(len(words), READ_WORK)
    )
    return float(words.dtype.type(max(tops)).view(data.dtype))


@kernel
def _top(words: HostArray, mask: int) -> int:
    top = words.dtype.type(0)
    for i in range(len(words)):
        top = max(top, words.dtype.type(words[i] & mask))
    return int(top)


def own_distances(block: Block, centers: HostArray, labels: HostArray) -> HostArray:
    out, source = np.empty(len(block)), source_of(block)
    centers = read_only(np.ascontiguousarray(centers))
    threads.run(
        lambda rows: _own_distances(source, centers, labels, rows, np.empty(block.width, block.float_type), out),
        threads.spans(len(block), READ_WORK * (block.width + 8)),
    )
    return out


@kernel
def _own_distances(
    source: Source, centers: HostArray, labels: HostArray, rows: tuple[int, int], stage: HostArray, out: HostArray
) -> None:
    for i in range(*rows):
        out[i] = squared_distance(fetch(source, i, stage), centers[labels[i]])
