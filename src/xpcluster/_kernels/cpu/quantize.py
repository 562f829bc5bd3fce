"""An integer grid on which distances are cheap, and their error is known.

Rows and centres are quantized to a grid of int16 points inside a ball. There a squared distance is exact in int32,
and a core does twice as many products as in float32. Quantizing moves a point by at most sqrt(d) / 2 steps, so by
the triangle inequality a distance on the grid is within sqrt(d) steps of the true one.

A point outside the ball is first pulled onto it. That never lengthens a distance, so lower bounds still hold; such
a point has no upper bound, and float64 decides its label. An outlier thus costs time for its own row alone.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from xpcluster._kernels.aot.declarations import Array1, Real, inline, step
from xpcluster._kernels.bounding_ball import bounding_ball
from xpcluster._kernels.cpu.row_reader import squared_distance
from xpcluster._kernels.cpu.vectors import (
    convert,
    filled,
    greatest,
    least,
    load,
    load_first,
    pair_products,
    reinterpret,
    root,
    store,
)
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._utils.arrays import HostArray

RADIUS = 32_000  # Half a squared diameter fits in int32, and a diameter in uint16.
NORM_CAP = (1 << 30) - 1  # Above any squared norm in the ball; four of these still fit in uint32.
FAR = 0xFFFF  # As an upper bound: none is known.

# Added to a float32 of less than 2²², this leaves the nearest integer in the low bits.
_ROUNDER = np.float32(1.5 * 2**23)
_ROUNDER_BITS = int(_ROUNDER.view(np.int32))


class Grid(NamedTuple):
    origin: Array1[Real]  # Padded with zeros to whole vectors.
    zoom: float  # Steps in one unit of distance.
    clamp_radius: float  # Points are pulled in to this radius, so that they stay within RADIUS when quantized.
    inner: int  # A quantized point with a squared norm up to this was not outside that radius.
    slack: int  # What `floor_distances` takes off.
    margin: int  # The true distance is at most its floor plus this.


def grid_for(block: RawBlock, centers: HostArray) -> Grid:
    origin, radius = bounding_ball(block, centers)
    diagonal = math.sqrt(block.width)
    clamp_radius = RADIUS - diagonal
    padded = np.zeros(-(-block.width // 16) * 16, block.float_type)
    padded[: block.width] = origin
    limits = np.finfo(block.float_type)
    zoom = float(padded.dtype.type(min(max(clamp_radius / radius, float(limits.tiny)), float(limits.max))))
    # The extra tenth covers float32 rounding: five operations on numbers below 2¹⁶.
    slack = math.ceil(diagonal + 0.1)
    # A key is short of half the squared distance by up to 17, which is 6 steps at worst; the floor takes 1 more.
    return Grid(padded, zoom, clamp_radius, int((clamp_radius - diagonal) ** 2), slack, 2 * slack + 7)


@inline
def quantize(row: HostArray, grid: Grid, out: HostArray, at: int) -> Any:
    """Write the row's grid point to `out`, in whole vectors. Return eight parts of its squared norm.

    The point is only right if that norm is at most `grid.inner`.
    """
    squares = filled(0, np.uint32, 8)
    whole = len(row) & -16
    for j in range(0, whole, 16):
        squares = _quantize_vector(load(row, j, 16) - load(grid.origin, j, 16), grid, out, at + j, squares)
    if whole < len(row):
        rest = load_first(row, whole, len(row) - whole, 16)
        squares = _quantize_vector(rest - load(grid.origin, whole, 16), grid, out, at + whole, squares)
    return squares


@inline
def _quantize_vector(offsets: Any, grid: Grid, out: HostArray, at: int, squares: Any) -> Any:
    # Beyond 2²² the rounder gives nonsense, but never a small number: the point ends up outside, as it should.
    steps = reinterpret(convert(offsets * grid.zoom, np.float32) + _ROUNDER, np.int32) - _ROUNDER_BITS
    point = convert(greatest(least(steps, 32767), -32768), np.int16)
    store(out, at, point)
    return least(squares + reinterpret(pair_products(point, point), np.uint32), NORM_CAP)


@step
def quantize_clamped(row: HostArray, grid: Grid, out: HostArray, at: int) -> tuple[int, bool]:
    """`quantize` for any point, in float64. Return half its squared norm, and whether it was outside."""
    zoom = min(grid.zoom, grid.clamp_radius / math.sqrt(squared_distance(row, grid.origin)))
    norm = 0
    for j in range(len(row)):
        whole = np.int32(np.rint((np.float64(row[j]) - grid.origin[j]) * zoom))
        out[np.uint64(at + j)] = whole
        norm += int(whole) * int(whole)
    return norm >> 1, zoom < grid.zoom


@inline
def floor_distances(keys: Any, half_norms: Any, grid: Grid) -> Any:
    """Lower bounds on true distances, in steps. A key is |c|²/2 - x·c, with anything in its four lowest bits."""
    halves = convert(greatest((keys & -16) + half_norms, 0), np.float32)
    return greatest(convert(root(halves + halves), np.int32) - grid.slack, 0)


@inline
def steps_below(squared: float, grid: Grid) -> int:
    """A lower bound in steps on a distance that is known in float64."""
    return int(min(math.sqrt(squared) * grid.zoom * (1 - 1e-9), FAR))


@inline
def steps_above(squared: float, grid: Grid) -> int:
    return int(min(np.ceil(math.sqrt(squared) * grid.zoom * (1 + 1e-9)), FAR))
