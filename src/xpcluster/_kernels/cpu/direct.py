"""Labels by plain differences, with lanes across 16 rows: where so few products would not repay a screen."""

from typing import Any, NamedTuple

import numpy as np

from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.jit import inline, kernel, step
from xpcluster._kernels.cpu.row_reader import Direct, HostRows, fetch, plain, source_of, squared_distance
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
from xpcluster._kernels.raw_block import NARROW_RANGE, RawBlock
from xpcluster._utils.arrays import HostArray, squared_norms

TASK_WORK = 1 << 20
PAIR_WORK = 8  # One feature of one pair in float64, in the multiply-adds that work is counted in.
NARROW_WORK, NARROW_CENTERS = 1 << 24, 64  # float32 is tried from so much work on, for up to so many centres,
NARROW_REACH = 1000  # if none is more than this many times as far from 0 as from the next.
SPLIT = 1e-4  # (a + b)² is at most a² (1 + SPLIT) + b² (1 + 1 / SPLIT), which spares a square root.


class Screen(NamedTuple):
    """The centres in the type of the arithmetic. A row is a close call if second <= best * doubt + slack."""

    centers: HostArray
    low_bits: HostArray  # One whole number of that size: the mask of the bits that hold a label.
    normal: float  # Added to every sum, so that none is a slow subnormal number.
    doubt: float
    slack: float


def label_directly(block: RawBlock, centers: HostArray) -> HostArray:
    (k, d), source, dtype = centers.shape, source_of(block), block.float_type
    labels, work, centers = np.empty(len(block), np.int32), PAIR_WORK * (k + 4) * (d + 3), plain(centers)
    size, flat = -(-TASK_WORK // (16 * work)) * 16, source.data if isinstance(source, Direct) else None
    narrow = (
        len(block) * work >= NARROW_WORK and k <= NARROW_CENTERS and dtype is np.float32 and not block.transform.wide
    )
    screen = (_narrow_screen(centers) if narrow else None) or _wide_screen(centers)

    def job(tickets: HostArray) -> None:
        tile = np.zeros(16 * d, screen.centers.dtype)
        _label(source, centers, flat, *screen, size, tickets, tile, np.empty(d, dtype), labels)

    threads.share(job, -(-len(block) // size), size * work)
    return labels


def _wide_screen(centers: HostArray) -> Screen:
    """Only the label's bits and the order of the sum differ from the measure that decides."""
    low_bits = (1 << (len(centers) - 1).bit_length()) - 1
    return Screen(centers, np.array([low_bits]), 1e-300, 1 + (2 * low_bits + 4 * centers.shape[1] + 8) * 2.0**-52, 0.0)


def _narrow_screen(centers: HostArray) -> Screen | None:
    """Rounding also moves each centre, by up to 2⁻²⁴ of its length. None if that would leave many rows in doubt."""
    reach, spacings = squared_norms(centers).max() ** 0.5, squared_norms(centers - np.roll(centers, 1, axis=0)) ** 0.5
    if not NARROW_RANGE[0] <= reach <= min(NARROW_REACH * spacings.min(), NARROW_RANGE[1]):
        return None
    doubt = (1 + SPLIT) * (1 + (2 * NARROW_CENTERS + 4 * centers.shape[1] + 16) * 2.0**-23)
    slack = (2.0**-22 * reach) ** 2 / SPLIT + 1e-35
    return Screen(centers.astype(np.float32), np.array([NARROW_CENTERS - 1], np.int32), 1e-36, doubt, slack)


@kernel
def _label(
    source: HostRows,
    centers: HostArray,
    flat: HostArray | None,
    rounded: HostArray,
    low_bits: HostArray,
    normal: float,
    doubt: float,
    slack: float,
    size: int,
    tickets: HostArray,
    tile: HostArray,
    stage: HostArray,
    labels: HostArray,
) -> None:
    """`flat` is the rows if they can be read in place."""
    d = centers.shape[1]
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
                    store(tile, 16 * j, convert(gather(flat[first][j:], places), tile.dtype))
            best, second = _least_two(tile, rounded, low_bits, normal)
            found = convert(reinterpret(best, low_bits.dtype) & low_bits[0], np.int32)
            if count == 16:
                store(labels, first, found)
            else:
                store_first(labels, first, count, found)
            close = bits(second <= best * doubt + slack)
            if close:
                _decide(source, centers, first, close & (1 << count) - 1, stage, labels)


@inline
def _least_two(tile: HostArray, centers: HostArray, low_bits: HostArray, normal: float) -> tuple[Any, Any]:
    """Squared distances, with the centre's number in their low bits."""
    best = second = filled(np.inf, tile.dtype, 16)
    for center in range(len(centers)):
        sums = filled(normal, tile.dtype, 16)
        for j in range(centers.shape[1]):
            differences = load(tile, 16 * j, 16) - centers[np.uint64(center), np.uint64(j)]
            sums = multiply_add(differences, differences, sums)
        marked = reinterpret(reinterpret(sums, low_bits.dtype) & ~low_bits[0] | center, tile.dtype)
        best, second = least(best, marked), least(second, greatest(best, marked))
    return best, second


@step
def _decide(source: HostRows, centers: HostArray, first: int, close: int, stage: HostArray, labels: HostArray) -> None:
    """By the one measure that decides every close call, so that a row's label does not depend on its company."""
    for i in range(16):
        if close >> i & 1:
            row, shortest = fetch(source, first + i, stage), np.inf
            for rival in range(len(centers)):
                squared = squared_distance(row, centers[rival])
                if squared < shortest:
                    labels[first + i], shortest = rival, squared
