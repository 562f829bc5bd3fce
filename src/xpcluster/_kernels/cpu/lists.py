"""Lists of row numbers, grown without a branch: which rows qualify is too random to predict."""

from typing import Any

import numpy as np

from xpcluster._kernels.aot.declarations import inline
from xpcluster._kernels.cpu.vectors import bits, filled, load, store
from xpcluster._utils.arrays import HostArray

LIST_PADDING = 16  # `append` writes whole vectors, so a list needs this many entries beyond its longest length.

_BITS = (np.arange(256)[:, None] >> np.arange(8)) & 1
_SET_FIRST = np.ascontiguousarray(np.argsort(-_BITS, axis=1, stable=True), np.uint16)
_SET_COUNT = _BITS.sum(axis=1).astype(np.uint8)


def empty_list(most: int) -> HostArray:
    """Return room for a list of up to so many rows."""
    return np.empty(most + LIST_PADDING, np.uint16)


@inline
def append(rows: HostArray, length: int, first: int, mask: Any) -> int:
    """Append `first + lane` for each of 16 lanes where `mask` holds, and return the new length."""
    chosen = bits(mask)
    low, high = chosen & 255, chosen >> 8
    store(rows, length, load(_SET_FIRST, 8 * low, 8) + first)
    length += _SET_COUNT[low]
    store(rows, length, load(_SET_FIRST, 8 * high, 8) + (first + 8))
    return length + int(_SET_COUNT[high])


@inline
def trim(rows: HostArray, length: int, count: int) -> int:
    """The length of an ascending list without its entries from `count` on, which are padding."""
    while length > 0 and rows[length - 1] >= count:
        length -= 1
    return length


@inline
def pad(rows: HostArray, length: int) -> None:
    """Repeat the last entry, so that the list can be read a vector at a time."""
    if length:
        store(rows, length, filled(rows[length - 1], np.uint16, 16))
