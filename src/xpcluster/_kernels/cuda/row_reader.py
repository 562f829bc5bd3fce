"""Reading rows of any type and layout in place, as transformed points.

In the kernels, capitals are pointers or compile-time sizes. BM, BK and BD are a tile's rows, centres and features.
"""

from typing import NamedTuple

import numpy as np
import triton
import triton.language as tl

from xpcluster._kernels import transform
from xpcluster._kernels.cuda.launch import power_of_two
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._utils.arrays import Array, asarray_like

NO_LENGTH = tl.constexpr(transform.NO_LENGTH)

# The bits of FORM, which say at compile time what reading a row involves.
STRIDED, SCALED, CENTERED, UNIT, ZERO_ROWS, FLOAT32 = (tl.constexpr(1 << bit) for bit in range(6))


class DeviceRows(NamedTuple):
    """A matrix, as a kernel that reads rows takes it. Two constants go with it: D, a point's features, and FORM."""

    X: Array
    AFFINE: Array  # The transform's shift, then its scale.
    row_stride: np.int64
    column_stride: np.int64


def source_of(block: RawBlock) -> tuple[DeviceRows, dict[str, int]]:
    """Return the block's rows as a kernel's argument, and their constants."""
    data, where = block.data, block.transform
    data = data.view(np.uint8) if data.dtype == np.bool_ else data
    affine = data
    if where.shift is not None and where.scale is not None:
        affine = asarray_like(data, np.concatenate([where.shift, where.scale]))
    return DeviceRows(data, affine, *strides_of(data)), {"D": block.width, "FORM": form_of(block)}


def form_of(block: RawBlock) -> int:
    traits = (
        (STRIDED, not block.data.flags.c_contiguous),
        (SCALED, block.transform.scale is not None),
        (CENTERED, block.metric.centered),
        (UNIT, block.metric.unit),
        (ZERO_ROWS, block.transform.zero_rows),
        (FLOAT32, block.float_type == np.float32),
    )
    return sum(bit.value for bit, holds in traits if holds)


def strides_of(matrix: Array) -> list[np.int64]:
    """Return the steps between rows and between columns, in entries."""
    return [np.int64(stride // matrix.itemsize) for stride in matrix.strides]


def row_tiles(width: int, values: int, most_features: int = 128) -> dict[str, int]:
    """A tile of about this many values, as wide as a row if that is narrow."""
    features = min(power_of_two(width), most_features)
    return {"BM": max(1, values // features), "BD": features}


@triton.jit
def plain(POINTS: tl.tensor) -> tl.tuple:
    """A contiguous float64 matrix, such as the centres, as a source whose FORM is 0."""
    return POINTS, POINTS, tl.zeros([], tl.int64), tl.zeros([], tl.int64)


@triton.jit
def stored(source: tl.tuple, rows: tl.tensor, d: tl.tensor, D: tl.constexpr, FORM: tl.constexpr) -> tl.tensor:
    """Features d of the rows, shifted and scaled; 0 past the end. float32 if that is exact, and else float64."""
    X, AFFINE, row_stride, column_stride = source
    WIDTH: tl.constexpr = D - 1 if ZERO_ROWS & FORM else D
    if STRIDED & FORM:
        places = rows.to(tl.int64)[:, None] * row_stride + d.to(tl.int64)[None, :] * column_stride
    else:
        places = rows.to(tl.int64)[:, None] * WIDTH + d[None, :]
    x = tl.load(X + places, mask=(d < WIDTH)[None, :], other=0).to(tl.float32 if FLOAT32 & FORM else tl.float64)
    if SCALED & FORM:
        x -= tl.load(AFFINE + d, mask=d < WIDTH, other=0)[None, :]
        x *= tl.load(AFFINE + WIDTH + d, mask=d < WIDTH, other=0)[None, :]
    return x


@triton.jit
def _centered(
    source: tl.tuple,
    rows: tl.tensor,
    d: tl.tensor,
    pivot: tl.tensor,
    mean: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
) -> tl.tensor:
    x = stored(source, rows, d, D, FORM)
    if CENTERED & FORM:
        WIDTH: tl.constexpr = D - 1 if ZERO_ROWS & FORM else D
        x = tl.where((d < WIDTH)[None, :], x - pivot[:, None] - mean[:, None], 0)
    return x


@triton.jit
def open_rows(source: tl.tuple, rows: tl.tensor, D: tl.constexpr, FORM: tl.constexpr, BD: tl.constexpr) -> tl.tuple:
    """What `points` needs: the rows, and if they go onto the sphere, what to take off each and to multiply it by."""
    pivot = tl.zeros(rows.shape, tl.float64)
    mean = pivot
    factor = pivot
    if CENTERED & FORM:
        pivot = tl.sum(stored(source, rows, tl.arange(0, 1), D, FORM), 1)
        total = mean
        for d0 in range(0, D, BD):
            total += tl.sum(_centered(source, rows, d0 + tl.arange(0, BD), pivot, mean, D, FORM), 1)
        mean = total / (D - 1 if ZERO_ROWS & FORM else D)
    if UNIT & FORM:
        squares = tl.zeros(rows.shape, tl.float64)
        for d0 in range(0, D, BD):
            x = _centered(source, rows, d0 + tl.arange(0, BD), pivot, mean, D, FORM)
            squares += tl.sum(x * x, 1)
        zero = squares <= tl.full([], NO_LENGTH, tl.float64)
        factor = tl.where(zero, 0, 1 / tl.sqrt(tl.where(zero, 1, squares)))
    return rows, pivot, mean, factor


@triton.jit
def points(source: tl.tuple, opened: tl.tuple, d: tl.tensor, D: tl.constexpr, FORM: tl.constexpr) -> tl.tensor:
    """Features d of the opened rows, transformed; 0 past the end."""
    rows, pivot, mean, factor = opened
    x = _centered(source, rows, d, pivot, mean, D, FORM)
    if UNIT & FORM:
        x *= factor[:, None]
    if ZERO_ROWS & FORM:
        x = tl.where((d == D - 1)[None, :] & (factor == 0)[:, None], 1, x)
    return x


@triton.jit
def offsets(
    source: tl.tuple,
    opened: tl.tuple,
    CENTERS: tl.tensor,
    labels: tl.tensor,
    live: tl.tensor,
    d: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
) -> tl.tensor:
    """Each point less the centre of its label, in float64. Where `live` is false the result means nothing."""
    places = labels.to(tl.int64)[:, None] * D + d[None, :]
    centers = tl.load(CENTERS + places, mask=live[:, None] & (d < D)[None, :], other=0)
    return points(source, opened, d, D, FORM).to(tl.float64) - centers


@triton.jit
def squared_distances(
    source: tl.tuple,
    opened: tl.tuple,
    CENTERS: tl.tensor,
    labels: tl.tensor,
    live: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    BD: tl.constexpr,
) -> tl.tensor:
    """Return each point's squared distance to its label's centre, by the float64 differences that decide labels."""
    total = tl.zeros(labels.shape, tl.float64)
    for d0 in range(0, D, BD):
        differences = offsets(source, opened, CENTERS, labels, live, d0 + tl.arange(0, BD), D, FORM)
        total += tl.sum(differences * differences, 1)
    return total


@triton.jit
def tile_rows(n: tl.tensor, BM: tl.constexpr) -> tl.tuple:
    """This program's rows, with the last repeated past the end, and which of them are real."""
    return rows_from(tl.program_id(0) * BM, n, BM)


@triton.jit
def rows_from(first: tl.tensor, n: tl.tensor, BM: tl.constexpr) -> tl.tuple:
    """Return BM rows from `first` on, with the last repeated past the end, and which of them are real."""
    index = first + tl.arange(0, BM)
    return tl.minimum(index, n - 1), index < n


@triton.jit
def append(LIST: tl.tensor, LENGTH: tl.tensor, rows: tl.tensor, chosen: tl.tensor) -> None:
    """Add the chosen rows to a list that all programs share."""
    count = tl.sum(chosen.to(tl.int32), 0)
    if count > 0:
        end = tl.atomic_add(LENGTH, count, sem="relaxed")
        tl.store(LIST + end + tl.cumsum(chosen.to(tl.int32), 0) - 1, rows, mask=chosen)
