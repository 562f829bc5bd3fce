"""Convert rows of any type, layout and transform to contiguous floats. No other kernel depends on those."""

import math
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from xpcluster._kernels.aot.declarations import FLOATS, Pointer, Real, Stored, c_function, inline, step
from xpcluster._kernels.cpu.vectors import convert, filled, is_null, load, load_first, multiply_add, total, view
from xpcluster._kernels.transform import NO_LENGTH, Transform
from xpcluster._utils.arrays import HostArray

NUMBERS = np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64, *FLOATS
MIN_VECTOR_WIDTH = 8  # Narrower rows are converted a column at a time.
# The entries of a recipe: four flags and, if the first is set, each feature's shift and then each one's scale.
SCALED, CENTERED, UNIT, ZERO_ROWS, SHIFTS = range(5)
Recipe: TypeAlias = Pointer[np.float64]
Rows: TypeAlias = Pointer[np.uint16]


def recipe(transform: Transform) -> HostArray:
    """Return a transform as one array."""
    flags = transform.scale is not None, transform.metric.centered, transform.metric.unit, transform.zero_rows
    return np.concatenate([flags, transform.shift, transform.scale]) if flags[SCALED] else np.array(flags, float)


@cache
def stager(stored: np.dtype[Any], real: type) -> int:
    """Return the address of the function that converts rows from one type to the other."""
    if stored == np.float16:
        return _stage_float16.address(real)
    return _stage.address(np.uint8 if stored == np.bool_ else stored, real)


@c_function(Stored=NUMBERS, Real=FLOATS)
def _stage(
    data: Pointer[Stored], listed: Rows, n: int, d: int, pitch: int, stride: int, how: Recipe, out: Pointer[Real]
) -> None:
    """Write n transformed rows to `out`: the first, or those that are `listed` in ascending order.

    `pitch` is the bytes from row to row, and `stride` from value to value.
    """
    _convert(data, listed, n, d, pitch, stride, how, out, _unchanged)


@c_function(Real=FLOATS)
def _stage_float16(
    data: Pointer[np.uint16], listed: Rows, n: int, d: int, pitch: int, stride: int, how: Recipe, out: Pointer[Real]
) -> None:
    """Do what `_stage` does for float16, which Numba lacks."""
    _convert(data, listed, n, d, pitch, stride, how, out, _from_float16)


@inline
def _convert(data: Any, listed: Any, n: int, d: int, pitch: int, stride: int, how: Any, out: Any, decode: Any) -> None:
    width = d + int(how[ZERO_ROWS])
    if d < MIN_VECTOR_WIDTH:
        for j in range(d):
            for i in range(n):
                out[i * width + j] = decode(_at(data, _number(listed, i) * pitch + j * stride))
    else:
        for i in range(n):
            row = view(data, _number(listed, i) * pitch, d)
            if stride == row.itemsize:  # By itself, this loop becomes vector code.
                for j in range(d):
                    out[i * width + j] = decode(row[j])
            else:
                for j in range(d):
                    out[i * width + j] = decode(_at(row, j * stride))
    if how[SCALED] or how[UNIT]:
        _transform(out, n, d, width, how)


@inline
def _at(memory: Any, byte: int) -> Any:
    return view(memory, byte, 1)[0]


@inline
def _number(listed: Any, i: int) -> int:
    return i if is_null(listed) else int(listed[i])


@step
def _transform(points: Any, n: int, d: int, width: int, how: Any) -> None:
    for i in range(n if how[SCALED] else 0):
        for j in range(d):
            points[i * width + j] = (points[i * width + j] - how[SHIFTS + j]) * how[SHIFTS + d + j]
    every = view(points, 0, n * width)
    for i in range(n if how[UNIT] else 0):
        _to_sphere(every[i * width : (i + 1) * width], d, how[CENTERED] != 0)


@inline
def _unchanged(value: Any) -> Any:
    return value


@inline
def _from_float16(half: int) -> Any:
    # Shifted into place, the bits are a float32 that is too small by the difference of the two exponent biases.
    widened = np.uint32((half & 0x8000) << 16 | (half & 0x7FFF) << 13)
    return widened.view(np.float32) * np.float32(2.0**112)


@inline
def _to_sphere(point: HostArray, d: int, centered: bool) -> None:
    if centered:
        _shift(point, d, point[0])
        _shift(point, d, _sums(point, d)[0] / d)
    squares = _sums(point, d)[1]
    factor = 1 / math.sqrt(squares) if squares > NO_LENGTH else 0.0
    for j in range(d):
        point[j] *= factor
    if len(point) > d:
        point[d] = factor == 0


@inline
def _shift(point: HostArray, d: int, by: float) -> None:
    for j in range(d):
        point[j] -= by


@inline
def _sums(point: HostArray, d: int) -> tuple[float, float]:
    """Return the sum of the first d values, and that of their squares."""
    values = squares = filled(0, np.float64, 8)
    for j in range(0, d, 8):
        part = convert(load(point, j, 8) if d - j >= 8 else load_first(point, j, d - j, 8), np.float64)
        values, squares = values + part, multiply_add(part, part, squares)
    return total(values), total(squares)
