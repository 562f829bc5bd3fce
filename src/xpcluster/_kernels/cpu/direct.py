"""Labels by plain differences, with lanes across 16 rows: where so few products would not repay a screen."""

from typing import Any, NamedTuple

import numpy as np

from xpcluster._kernels.aot.declarations import FLOATS, Array1, Array2, Distance, Real, inline, parallel_kernel, step
from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.row_reader import HostRows, source_of, squared_distance
from xpcluster._kernels.cpu.vectors import (
    as_integers,
    bits,
    convert,
    fetch,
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
    view,
)
from xpcluster._kernels.raw_block import FLOAT32_RANGE, RawBlock
from xpcluster._utils.arrays import HostArray, squared_norms

TASK_WORK = 1 << 20
PAIR_WORK = 8  # One feature of one pair in float64, in the multiply-adds that work is counted in.
FLOAT32_WORK, FLOAT32_CENTERS = 1 << 24, 64  # float32 is tried from so much work on, for up to so many centres,
FLOAT32_REACH = 1000  # if none is more than this many times as far from 0 as from the next.
SPLIT = 1e-4  # (a + b)² is at most a² (1 + SPLIT) + b² (1 + 1 / SPLIT), which spares a square root.


class Screen(NamedTuple):
    """The centres in the type of the arithmetic. A row is a close call if second <= best * error_factor + slack."""

    centers: Array2[Distance]
    low_bits: int  # The mask of the bits that hold a label.
    normal: float  # Added to every sum, so that none is a slow subnormal number.
    error_factor: float
    slack: float


def label_directly(block: RawBlock, centers: HostArray) -> HostArray:
    (k, d), source, dtype = centers.shape, source_of(block), block.float_type
    labels, work, centers = np.empty(len(block), np.int32), PAIR_WORK * (k + 4) * (d + 3), np.ascontiguousarray(centers)
    size = -(-TASK_WORK // (16 * work)) * 16
    try_float32 = (
        len(block) * work >= FLOAT32_WORK
        and k <= FLOAT32_CENTERS
        and dtype is np.float32
        and not block.transform.needs_float64
    )
    screen = (_float32_screen(centers) if try_float32 else None) or _float64_screen(centers)

    def arguments() -> tuple[object, ...]:
        return source, centers, screen, size, np.zeros(16 * d, screen.centers.dtype), np.empty((16, d), dtype), labels

    threads.share(_label[dtype, screen.centers.dtype], -(-len(block) // size), size * work, arguments)
    return labels


def _float64_screen(centers: HostArray) -> Screen:
    """Return a float64 screen. It differs from `squared_distance` only by the label's bits and the sum's order."""
    low_bits = (1 << (len(centers) - 1).bit_length()) - 1
    return Screen(centers, low_bits, 1e-300, 1 + (2 * low_bits + 4 * centers.shape[1] + 8) * 2.0**-52, 0.0)


def _float32_screen(centers: HostArray) -> Screen | None:
    """Return a float32 screen, or None if it would leave many close calls.

    Rounding also moves each centre, by up to 2⁻²⁴ of its length.
    """
    reach, spacings = squared_norms(centers).max() ** 0.5, squared_norms(centers - np.roll(centers, 1, axis=0)) ** 0.5
    if not FLOAT32_RANGE[0] <= reach <= min(FLOAT32_REACH * spacings.min(), FLOAT32_RANGE[1]):
        return None
    error_factor = (1 + SPLIT) * (1 + (2 * FLOAT32_CENTERS + 4 * centers.shape[1] + 16) * 2.0**-23)
    slack = (2.0**-22 * reach) ** 2 / SPLIT + 1e-35
    return Screen(centers.astype(np.float32), FLOAT32_CENTERS - 1, 1e-36, error_factor, slack)


@parallel_kernel(Real=FLOATS, Distance=FLOATS)
def _label(
    task: int,
    source: HostRows,
    centers: Array2[np.float64],
    screen: Screen,
    size: int,
    tile: Array1[Distance],
    stage: Array2[Real],
    labels: Array1[np.int32],
) -> None:
    d = centers.shape[1]
    for first in range(task * size, min((task + 1) * size, len(labels)), 16):
        count = min(16, len(labels) - first)
        # The rest of the 16 lie behind the first, in place or in the stage.
        rows, places = (
            view(fetch(source, first, None, 0, count, stage), 0, count * d),
            least(lane_numbers(16), count - 1) * d,
        )
        for j in range(d):
            store(tile, 16 * j, convert(gather(view(rows, j * rows.itemsize, 0), places), tile.dtype))
        best, second = _least_two(tile, screen.centers, screen.low_bits, screen.normal)
        found = convert(as_integers(best) & screen.low_bits, np.int32)
        if count == 16:
            store(labels, first, found)
        else:
            store_first(labels, first, count, found)
        close = bits(second <= best * screen.error_factor + screen.slack)
        if close:
            _decide(rows, centers, close & (1 << count) - 1, labels[first:])


@inline
def _least_two(tile: HostArray, centers: HostArray, low_bits: int, normal: float) -> tuple[Any, Any]:
    """Return each row's least two squared distances, with the centre's number in their low bits."""
    best = second = filled(np.inf, tile.dtype, 16)
    for center in range(len(centers)):
        sums = filled(normal, tile.dtype, 16)
        for j in range(centers.shape[1]):
            differences = load(tile, 16 * j, 16) - centers[np.uint64(center), np.uint64(j)]
            sums = multiply_add(differences, differences, sums)
        marked = reinterpret(as_integers(sums) & ~low_bits | center, tile.dtype)
        best, second = least(best, marked), least(second, greatest(best, marked))
    return best, second


@step
def _decide(rows: HostArray, centers: HostArray, close: int, labels: HostArray) -> None:
    """Label the close calls by `squared_distance`, as every path does, so that no label depends on the other rows."""
    d = centers.shape[1]
    for i in range(16):
        if close >> i & 1:
            row, shortest = rows[i * d : (i + 1) * d], np.inf
            for rival in range(len(centers)):
                squared = squared_distance(row, centers[rival])
                if squared < shortest:
                    labels[i], shortest = rival, squared
