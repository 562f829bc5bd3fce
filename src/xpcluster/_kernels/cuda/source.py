"""Reading rows of any type and layout in place, as points of the block's space.

In the kernels, capitals are pointers or compile-time sizes. BM, BK and BD are a tile's rows, centres and features.
"""

from typing import Any, NamedTuple

import numpy as np
import triton
import triton.language as tl

from xpcluster._arrays import Array, beside
from xpcluster._kernels import space
from xpcluster._kernels.block import Block
from xpcluster._kernels.cuda.launch import power_of_two

NO_LENGTH = tl.constexpr(space.NO_LENGTH)

# The bits of FORM, which say at compile time what reading a row involves.
STRIDED, SCALED, CENTERED, UNIT, BLANKS, NARROW = (tl.constexpr(1 << bit) for bit in range(6))


class Source(NamedTuple):
    args: tuple[Any, ...]  # X, AFFINE, row_stride, column_stride: the first arguments of a kernel that reads rows.
    constants: dict[str, int]  # D, the features of a point, and FORM.


def source_of(block: Block) -> Source:
    data, where = block.data, block.space
    data = data.view(np.uint8) if data.dtype == np.bool_ else data
    traits = (
        (STRIDED, not data.flags.c_contiguous),
        (SCALED, where.scale is not None),
        (CENTERED, where.metric.centered),
        (UNIT, where.metric.unit),
        (BLANKS, where.blanks),
        (NARROW, block.float_type == np.float32),
    )
    affine = (
        data if where.shift is None or where.scale is None else beside(data, np.concatenate([where.shift, where.scale]))
    )
    strides = (np.int64(stride // data.itemsize) for stride in data.strides)
    return Source(
        (data, affine, *strides), {"D": block.width, "FORM": sum(bit.value for bit, holds in traits if holds)}
    )


def plain_source(points: Array) -> Source:
    """For a contiguous float64 array, such as the centres."""
    return Source((points, points, np.int64(0), np.int64(0)), {"D": points.shape[1], "FORM": 0})


def row_tiles(width: int, values: int, most_features: int = 128) -> dict[str, int]:
    """A tile of about this many values, as wide as a row if that is narrow."""
    features = min(power_of_two(width), most_features)
    return {"BM": max(1, values // features), "BD": features}


@triton.jit
def stored(source: tl.tuple, rows: tl.tensor, d: tl.tensor, D: tl.constexpr, FORM: tl.constexpr) -> tl.tensor:
    """Features d of the rows, shifted and scaled; 0 past the end. float32 if that is exact, and else float64."""
    X, AFFINE, row_stride, column_stride = source
    WIDTH: tl.constexpr = D - 1 if BLANKS & FORM else D
    if STRIDED & FORM:
        places = rows.to(tl.int64)[:, None] * row_stride + d.to(tl.int64)[None, :] * column_stride
    else:
        places = rows.to(tl.int64)[:, None] * WIDTH + d[None, :]
    x = tl.load(X + places, mask=(d < WIDTH)[None, :], other=0).to(tl.float32 if NARROW & FORM else tl.float64)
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
        WIDTH: tl.constexpr = D - 1 if BLANKS & FORM else D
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
        mean = total / (D - 1 if BLANKS & FORM else D)
    if UNIT & FORM:
        squares = tl.zeros(rows.shape, tl.float64)
        for d0 in range(0, D, BD):
            x = _centered(source, rows, d0 + tl.arange(0, BD), pivot, mean, D, FORM)
            squares += tl.sum(x * x, 1)
        blank = squares <= tl.full([], NO_LENGTH, tl.float64)
        factor = tl.where(blank, 0, 1 / tl.sqrt(tl.where(blank, 1, squares)))
    return rows, pivot, mean, factor


@triton.jit
def points(source: tl.tuple, opened: tl.tuple, d: tl.tensor, D: tl.constexpr, FORM: tl.constexpr) -> tl.tensor:
    """Features d of the opened rows, in the space; 0 past the end."""
    rows, pivot, mean, factor = opened
    x = _centered(source, rows, d, pivot, mean, D, FORM)
    if UNIT & FORM:
        x *= factor[:, None]
    if BLANKS & FORM:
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
    """By float64 differences: the measure that decides every label."""
    total = tl.zeros(labels.shape, tl.float64)
    for d0 in range(0, D, BD):
        gaps = offsets(source, opened, CENTERS, labels, live, d0 + tl.arange(0, BD), D, FORM)
        total += tl.sum(gaps * gaps, 1)
    return total


@triton.jit
def tile_rows(n: tl.tensor, BM: tl.constexpr) -> tl.tuple:
    """This program's rows, with the last repeated past the end, and which of them are real."""
    index = tl.program_id(0) * BM + tl.arange(0, BM)
    return tl.minimum(index, n - 1), index < n
