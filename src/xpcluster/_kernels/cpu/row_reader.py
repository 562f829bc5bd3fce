"""Reading rows of any type and layout. Kernels see only contiguous float32 or float64: `fetch` stages all else."""

from typing import Any, NamedTuple

import numpy as np

from xpcluster._kernels.aot.declarations import Array1, Strided, inline
from xpcluster._kernels.cpu import staging
from xpcluster._kernels.cpu.vectors import CACHE_LINE, convert, filled, load, load_first, multiply_add, prefetch, total
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._utils.arrays import HostArray

AHEAD_BYTES = 2048  # How far ahead rows are prefetched: about what memory delivers during its own latency.
STAGE_VALUES, MAX_STAGED = 1024, 16
_EMPTY = np.empty(0)


class HostRows(NamedTuple):
    data: Strided[np.uint8]  # In its own type, which only the stager knows.
    recipe: Array1[np.float64]
    stager: int  # The address of the function that converts rows, or 0 if they are read in place.


def source_of(block: RawBlock) -> HostRows:
    """Return the block's rows as kernels take them, to be read as its `float_type`."""
    if (source := vars(block).get("cpu_source")) is None:  # Kept, since on small data it takes as long as a kernel.
        data, transform, dtype = block.data, block.transform, block.float_type
        if transform.plain and data.dtype == dtype and data.flags.c_contiguous:
            source = HostRows(data, _EMPTY, 0)
        else:
            source = HostRows(data, staging.recipe(transform), staging.stager(data.dtype, dtype))
        vars(block)["cpu_source"] = source
    return source


def empty_stage(block: RawBlock) -> HostArray:
    """Return room for the rows that `fetch` converts at once: a power of two, few enough for the level-1 cache."""
    fitting = min(max(1, STAGE_VALUES // block.width), MAX_STAGED)
    return np.empty((1 << fitting.bit_length() - 1, block.width), block.float_type)


def weights_of(weights: HostArray | None) -> HostArray:
    """Return weights as kernels take them: an empty array for none."""
    return _EMPTY if weights is None else np.ascontiguousarray(weights, np.float64)


@inline
def extent(source: HostRows) -> tuple[np.intp, int, int]:
    """The address of row 0, the bytes from row to row, and the bytes in a row: 0 if its values lie apart."""
    data = source.data
    return (
        np.intp(data.ctypes.data),
        data.strides[0],
        data.shape[1] * data.itemsize * (data.strides[1] == data.itemsize),
    )


@inline
def rows_ahead(stage: HostArray) -> int:
    """Return how many rows ahead to prefetch."""
    return int(len(stage) + AHEAD_BYTES // stage.strides[0])


@inline
def prefetch_row(source: HostRows, i: int) -> None:
    """Say that row i will be fetched soon."""
    first, pitch, length = extent(source)
    prefetch(first + i * pitch)
    prefetch(first + i * pitch + length - 1)
    byte = CACHE_LINE
    while byte < length:
        prefetch(first + i * pitch + byte)
        byte += CACHE_LINE


@inline
def offsets_at(row: HostArray, center: HostArray, j: int) -> Any:
    """Eight features of `row - center` from j on, in float64, and 0 past the end."""
    left = len(row) - j
    if left >= 8:
        return convert(load(row, j, 8), np.float64) - convert(load(center, j, 8), np.float64)
    return convert(load_first(row, j, left, 8), np.float64) - convert(load_first(center, j, left, 8), np.float64)


@inline
def squared_distance(row: HostArray, center: HostArray) -> Any:
    """Return the squared distance by float64 differences: the measure that decides every label."""
    sums = filled(0, np.float64, 8)
    for j in range(0, len(row), 8):
        differences = offsets_at(row, center, j)
        sums = multiply_add(differences, differences, sums)
    return total(sums)
