"""Convert rows of any type, layout and transform to contiguous floats. No other kernel depends on those."""

import math
from functools import cache
from typing import Any

import numpy as np

from xpcluster._kernels.aot.declarations import FLOATS, Pointer, Real, Stored, c_function, inline, step
from xpcluster._kernels.cpu.vectors import convert, filled, load, load_first, multiply_add, total, view
from xpcluster._kernels.transform import NO_LENGTH, Transform
from xpcluster._utils.arrays import HostArray

NUMBERS = np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64, *FLOATS
# The entries of a recipe: four flags, then the shift of each feature, and then its scale.
SCALED, CENTERED, UNIT, ZERO_ROWS, SHIFTS = range(5)


def recipe(transform: Transform, d: int) -> HostArray:
    """Return a transform as one array."""
    flags = transform.scale is not None, transform.metric.centered, transform.metric.unit, transform.zero_rows
    shift = np.zeros(d) if transform.shift is None else transform.shift
    return np.concatenate([flags, shift, np.ones(d) if transform.scale is None else transform.scale])


@cache
def stager(stored: np.dtype[Any], real: type) -> int:
    """Return the address of the function that converts rows from one type to the other."""
    if stored == np.float16:
        return _stage_float16.address(real)
    return _stage.address(np.uint8 if stored == np.bool_ else stored, real)


@c_function(Stored=NUMBERS, Real=FLOATS)
def _stage(
    data: Pointer[Stored], n: int, d: int, pitch: int, stride: int, how: Pointer[np.float64], out: Pointer[Real]
) -> None:
    """Write n transformed rows to `out`. `pitch` is the bytes from row to row, and `stride` from value to value."""
    _convert(data, n, d, pitch, stride, how, out, _unchanged)


@c_function(Real=FLOATS)
def _stage_float16(
    data: Pointer[np.uint16], n: int, d: int, pitch: int, stride: int, how: Pointer[np.float64], out: Pointer[Real]
) -> None:
    """The same for float16, which Numba lacks."""
    _convert(data, n, d, pitch, stride, how, out, _from_float16)


@inline
def _convert(data: Any, n: int, d: int, pitch: int, stride: int, how: Any, out: Any, decode: Any) -> None:
    width, size = d + int(how[ZERO_ROWS]), view(out, 0, 0).itemsize
    shift, scale = view(how, 8 * SHIFTS, d), view(how, 8 * (SHIFTS + d), d)
    contiguous = stride == view(data, 0, 0).itemsize
    if contiguous and (n == 1 or pitch == d * stride) and not (how[SCALED] or how[UNIT]):
        for j in range(n * d):
            out[j] = decode(data[j])
        return
    for i in range(n):
        row, point = view(data, i * pitch, d), view(out, i * width * size, width)
        if contiguous:
            for j in range(d):
                point[j] = (np.float64(decode(row[j])) - shift[j]) * scale[j]
        else:
            for j in range(d):
                point[j] = (np.float64(decode(view(row, j * stride, 1)[0])) - shift[j]) * scale[j]
        if how[UNIT]:
            _to_sphere(point, d, how[CENTERED] != 0)


@inline
def _unchanged(value: Any) -> Any:
    return value


@inline
def _from_float16(half: int) -> Any:
    # Shifted into place, the bits are a float32 that is too small by the difference of the two exponent biases.
    widened = np.uint32((half & 0x8000) << 16 | (half & 0x7FFF) << 13)
    return widened.view(np.float32) * np.float32(2.0**112)


@step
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
    """Of the first d values, and of their squares."""
    values = squares = filled(0, np.float64, 8)
    for j in range(0, d, 8):
        part = convert(load(point, j, 8) if d - j >= 8 else load_first(point, j, d - j, 8), np.float64)
        values, squares = values + part, multiply_add(part, part, squares)
    return total(values), total(squares)
