"""Labels by plain float64 differences, with lanes across 16 rows: where so few products would not repay a screen."""

from typing import Any

import numpy as np

from xpcluster._arrays import HostArray
from xpcluster._kernels.block import Block
from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.jit import inline, kernel, step
from xpcluster._kernels.cpu.source import Direct, Source, fetch, plain, source_of, squared_distance
from xpcluster._kernels.cpu.threads import take, turn
from xpcluster._kernels.cpu.vectors import (
    bits,
    convert,
    filled,
    gather,
    greatest,
    lane_numbers,
    least,
    load,
    multiply_add,
    reinterpret,
    store,
    store_first,
)

TASK_WORK = 1 << 20
PAIR_WORK = 8  # One feature of one pair in float64, in the multiply-adds that work is counted in.
NORMAL = 1e-300  # Added to every sum, so that none is a slow subnormal number once a label is in its low bits.


def label_directly(block: Block, centers: HostArray) -> HostArray:
    (k, d), source, dtype = centers.shape, source_of(block), block.float_type
    labels, work = np.empty(len(block), np.int32), PAIR_WORK * (k + 4) * (d + 3)
    size, known = -(-TASK_WORK // (16 * work)) * 16, (source, plain(centers))
    flat = source.data if isinstance(source, Direct) else None
    threads.share(
        lambda tickets: _label(*known, flat, size, tickets, np.zeros(16 * d), np.empty(d, dtype), labels),
        -(-len(block) // size),
        size * work,
    )
    return labels


@kernel
def _label(
    source: Source,
    centers: HostArray,
    flat: HostArray | None,
    size: int,
    tickets: HostArray,
    tile: HostArray,
    stage: HostArray,
    labels: HostArray,
) -> None:
    """`flat` is the rows if they can be read in place."""
    (k, d), low_bits = centers.shape, 1
    while low_bits < k - 1:
        low_bits = 2 * low_bits + 1
    doubt = 1 + (2 * low_bits + 4 * d + 8) * 2.0**-52  # What the label's bits and the order of the sum may change.
    for _ in turn(tickets):
        task = take(tickets)
        if task < 0:
            return
        for first in range(task * size, min((task + 1) * size, len(labels)), 16):
            count = min(16, len(labels) - first)
            if flat is None:
                for i in range(count):
                    row = fetch(source, first + i, stage)
                    for j in range(d):
                        tile[np.uint64(16 * j + i)] = row[j]
            else:
                places = least(lane_numbers(16), count - 1) * d
                for j in range(d):
                    store(tile, 16 * j, convert(gather(flat[first][j:], places), np.float64))
            best, second = _least_two(tile, centers, low_bits)
            found = convert(reinterpret(best, np.int64) & low_bits, np.int32)
            if count == 16:
                store(labels, first, found)
            else:
                store_first(labels, first, count, found)
            close = bits(second <= best * doubt)
            if close:
                _settle(source, centers, first, close & (1 << count) - 1, stage, labels)


@inline
def _least_two(tile: HostArray, centers: HostArray, low_bits: int) -> tuple[Any, Any]:
    """Squared distances, with the centre's number in their low bits."""
    best = second = filled(np.inf, np.float64, 16)
    for center in range(len(centers)):
        sums = filled(NORMAL, np.float64, 16)
        for j in range(centers.shape[1]):
            gaps = load(tile, 16 * j, 16) - centers[np.uint64(center), np.uint64(j)]
            sums = multiply_add(gaps, gaps, sums)
        marked = reinterpret(reinterpret(sums, np.int64) & ~low_bits | center, np.float64)
        best, second = least(best, marked), least(second, greatest(best, marked))
    return best, second


@step
def _settle(source: Source, centers: HostArray, first: int, close: int, stage: HostArray, labels: HostArray) -> None:
    """By the one measure that decides every close call, so that a row's label does not depend on its company."""
    for i in range(16):
        if close >> i & 1:
            row, shortest = fetch(source, first + i, stage), np.inf
            for rival in range(len(centers)):
                squared = squared_distance(row, centers[rival])
                if squared < shortest:
                    labels[first + i], shortest = rival, squared
