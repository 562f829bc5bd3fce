"""Labels by plain differences, for so few features that padding them to a tensor core's 16 would not pay."""

import triton
import triton.language as tl

from xpcluster._kernels.cuda.row_reader import append, open_rows, points, rows_from, tile_rows

BOX = tl.constexpr(1e15)  # Clamping to it lengthens no distance, and keeps float32 squares finite.
# Rescaling moves a point by at most 2 units of roundoff of its length, and a distance of four features has under 4.
ERROR = tl.constexpr(8 * 2.0**-24)


@triton.jit
def rescale_centers(
    CENTERS: tl.tensor,
    SCALING: tl.tensor,
    RESCALED: tl.tensor,
    CLOSE_COUNT: tl.tensor,
    k: tl.tensor,
    D: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    """Store the centres in float32, centred and scaled, and empty the list of close calls."""
    centers, live = tile_rows(k, BM)
    for d in tl.static_range(D):
        tl.store(RESCALED + centers * D + d, _rescaled(tl.load(CENTERS + centers * D + d), SCALING, d, D), mask=live)
    tl.store(CLOSE_COUNT, 0)


@triton.jit
def _rescaled(x: tl.tensor, SCALING: tl.tensor, d: tl.constexpr, D: tl.constexpr) -> tl.tensor:
    x = (x - tl.load(SCALING + d).to(x.dtype)) * tl.load(SCALING + D).to(x.dtype)
    return tl.minimum(tl.maximum(x, -BOX), BOX).to(tl.float32)


@triton.jit
def _column(source: tl.tuple, opened: tl.tuple, d: tl.constexpr, D: tl.constexpr, FORM: tl.constexpr) -> tl.tensor:
    return tl.reshape(points(source, opened, d + tl.arange(0, 1), D, FORM), opened[0].shape)


@triton.jit
def _least_two(columns: tl.tuple, CENTERS: tl.tensor, k: tl.tensor, D: tl.constexpr) -> tl.tuple:
    """Return each row's label and least two squared distances. Columns stay in registers as centres stream past."""
    best = tl.full(columns[0].shape, float("inf"), columns[0].dtype)
    second = best
    labels = tl.zeros(best.shape, tl.int32)
    for center in tl.range(0, k, loop_unroll_factor=4):
        total = tl.zeros(best.shape, best.dtype)
        for d in tl.static_range(D):
            difference = columns[d] - tl.load(CENTERS + center * D + d)
            total = tl.fma(difference, difference, total)
        labels = tl.where(total < best, center, labels)
        second = tl.minimum(second, tl.maximum(total, best))
        best = tl.minimum(total, best)
    return labels, best, second


@triton.jit
def screen_directly(
    source: tl.tuple,
    SCALING: tl.tensor,
    RESCALED: tl.tensor,
    LABELS: tl.tensor,
    CLOSE: tl.tensor,
    CLOSE_COUNT: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    """Label each row in float32, and list the close calls."""
    rows, live = tile_rows(n, BM)
    opened = open_rows(source, rows, D, FORM, 1)
    columns = ()  # type: tl.tuple
    size = tl.zeros([BM], tl.float32)
    for d in tl.static_range(D):
        columns += (_rescaled(_column(source, opened, d, D, FORM), SCALING, d, D),)
        size += tl.abs(columns[d])
    labels, best, second = _least_two(columns, RESCALED, k, D)
    tl.store(LABELS + rows, labels, mask=live)
    near = tl.sqrt(best)
    # A rival that matters is no further from the origin than size + near, which bounds its rounding too.
    close = (tl.sqrt(second) <= near + 2 * ERROR * (size + near) + 1e-17) | (size + near >= BOX / 2)
    append(CLOSE, CLOSE_COUNT, rows, live & close)


@triton.jit
def decide_directly(
    source: tl.tuple,
    CENTERS: tl.tensor,
    LABELS: tl.tensor,
    CLOSE: tl.tensor,
    CLOSE_COUNT: tl.tensor,
    k: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    """Label the close calls again, in float64. A fixed number of programs share their list."""
    count = tl.load(CLOSE_COUNT)
    for first in range(tl.program_id(0) * BM, count, tl.num_programs(0) * BM):
        entries, live = rows_from(first, count, BM)
        rows = tl.load(CLOSE + entries)
        opened = open_rows(source, rows, D, FORM, 1)
        columns = ()  # type: tl.tuple
        for d in tl.static_range(D):
            columns += (_column(source, opened, d, D, FORM).to(tl.float64),)
        tl.store(LABELS + rows, _least_two(columns, CENTERS, k, D)[0], mask=live)
