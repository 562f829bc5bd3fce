"""Labels by plain differences, for so few features that padding them to a tensor core's 16 would not pay."""

import triton
import triton.language as tl

from xpcluster._kernels.cuda.source import open_rows, points, tile_rows

BOX = tl.constexpr(1e15)  # Clamping to it lengthens no distance, and keeps float32 squares finite.
# Framing moves a point by at most 2 units of roundoff of its length, and a distance of four features has under 4.
ERROR = tl.constexpr(8 * 2.0**-24)


@triton.jit
def frame_centers(
    CENTERS: tl.tensor, FRAME: tl.tensor, FRAMED: tl.tensor, k: tl.tensor, D: tl.constexpr, BM: tl.constexpr
) -> None:
    centers, live = tile_rows(k, BM)
    for d in tl.static_range(D):
        framed = (tl.load(CENTERS + centers * D + d) - tl.load(FRAME + d)) * tl.load(FRAME + D)
        tl.store(FRAMED + centers * D + d, tl.minimum(tl.maximum(framed, -BOX), BOX).to(tl.float32), mask=live)


@triton.jit
def _least_two(columns: tl.tuple, CENTERS: tl.tensor, k: tl.tensor, D: tl.constexpr) -> tl.tuple:
    """The columns stay in registers while the centres stream past."""
    best = tl.full(columns[0].shape, float("inf"), columns[0].dtype)
    second = best
    labels = tl.zeros(best.shape, tl.int32)
    for center in tl.range(0, k, loop_unroll_factor=4):
        total = tl.zeros(best.shape, best.dtype)
        for d in tl.static_range(D):
            gap = columns[d] - tl.load(CENTERS + center * D + d)
            total += gap * gap
        labels = tl.where(total < best, center, labels)
        second = tl.minimum(second, tl.maximum(total, best))
        best = tl.minimum(total, best)
    return labels, best, second


@triton.jit
def label_directly(
    X: tl.tensor,
    AFFINE: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    FRAME: tl.tensor,
    CENTERS: tl.tensor,
    FRAMED: tl.tensor,
    LABELS: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    """In float32, and again in float64 for a tile that has a close call."""
    source = (X, AFFINE, row_stride, column_stride)
    rows, live = tile_rows(n, BM)
    opened = open_rows(source, rows, D, FORM, 1)
    exact = ()  # type: tl.tuple
    framed = ()  # type: tl.tuple
    size = tl.zeros([BM], tl.float32)
    for d in tl.static_range(D):
        x = tl.reshape(points(source, opened, d + tl.arange(0, 1), D, FORM), [BM])
        exact += (x.to(tl.float64),)
        x = (x - tl.load(FRAME + d).to(x.dtype)) * tl.load(FRAME + D).to(x.dtype)
        framed += (tl.minimum(tl.maximum(x, -BOX), BOX).to(tl.float32),)
        size += tl.abs(framed[d])
    labels, best, second = _least_two(framed, FRAMED, k, D)
    near = tl.sqrt(best)
    # A rival that matters is no further from the origin than size + near, which bounds its rounding too.
    close = (tl.sqrt(second) <= near + 2 * ERROR * (size + near) + 1e-17) | (size + near >= BOX / 2)
    if tl.max(close.to(tl.int32), 0) > 0:
        labels, _, _ = _least_two(exact, CENTERS, k, D)
    tl.store(LABELS + rows, labels, mask=live)
