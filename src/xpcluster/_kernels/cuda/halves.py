"""The float16 screen: tensor cores rule centres out, and float64 decides among those that are left.

Rows and centres are centred, scaled, clamped to a box and rounded to float16. Clamping lengthens no distance, and
by the triangle inequality rounding changes one by at most what its two ends moved, which is measured. A clamped
point has no upper bound, so its rows are close calls. A score is x·c - |c|²/2: the higher, the nearer.
"""

import triton
import triton.language as tl

from xpcluster._kernels.cuda.source import open_rows, points, squared_distances, tile_rows

BOX = tl.constexpr(32768.0)
ENDLESS = tl.constexpr(1e18)  # Beyond any distance in the box, yet its square is a float32.
UNIT_ROUNDOFF = tl.constexpr(2.0**-24)
HALF_ROUNDOFF = tl.constexpr(1.01 * 2.0**-11)


@triton.jit
def round_rows(
    X: tl.tensor,
    AFFINE: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    FRAME: tl.tensor,
    HALVES: tl.tensor,
    NORM: tl.tensor,
    MOVED: tl.tensor,
    GREATEST: tl.tensor,
    n: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    DP: tl.constexpr,
    CENTERS: tl.constexpr,
    BM: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    """Store each rounded point, its squared norm, and how far rounding moved it: negated if it was clamped.

    FRAME holds the origin, then the zoom. For centres, GREATEST keeps the greatest move and squared norm.
    """
    source = (X, AFFINE, row_stride, column_stride)
    rows, live = tile_rows(n, BM)
    opened = open_rows(source, rows, D, FORM, BD)
    norm = tl.zeros([BM], tl.float32)
    lost = norm
    extent = norm
    for d0 in range(0, DP, BD):
        d = d0 + tl.arange(0, BD)
        x = points(source, opened, d, D, FORM)
        x = (x - tl.load(FRAME + d, mask=d < D, other=0).to(x.dtype)[None, :]) * tl.load(FRAME + D).to(x.dtype)
        boxed = tl.minimum(tl.maximum(x, -BOX), BOX).to(tl.float32)
        tl.store(HALVES + rows.to(tl.int64)[:, None] * DP + d[None, :], boxed.to(tl.float16), mask=live[:, None])
        rounded = boxed.to(tl.float16).to(tl.float32)
        norm += tl.sum(rounded * rounded, 1)
        lost += tl.sum((boxed - rounded) * (boxed - rounded), 1)
        extent = tl.maximum(extent, tl.max(tl.abs(boxed), 1))
    # The second term is for the rounding to float32 that came first; the third for squares that vanished.
    moved = tl.sqrt(lost) * (1 + (DP + 16) * UNIT_ROUNDOFF) + 4 * UNIT_ROUNDOFF * tl.sqrt(norm) + 1e-15
    tl.store(NORM + rows, norm, mask=live)
    tl.store(MOVED + rows, tl.where(extent < BOX, moved, -moved), mask=live)
    if CENTERS:
        tl.atomic_max(GREATEST, tl.max(moved, 0), sem="relaxed")
        tl.atomic_max(GREATEST + 1, tl.max(norm, 0), sem="relaxed")


@triton.jit
def _square_error(row_length: tl.tensor, center_length: tl.tensor, DP: tl.constexpr) -> tl.tensor:
    """A bound on the error of |x|² - 2 score, as the squared distance between two rounded points.

    Products of float16 are exact. Tensor cores add four or more at a time to the running sum, cutting each of
    these and the result to 24 bits (Fasi, Higham, Mikaitis and Pranesh, 2021): at most 3 DP units of roundoff on
    |x||c|. Each norm has at most DP. The 16 more cover the few float32 steps that follow.
    """
    sizes = 6 * row_length * center_length + row_length * row_length + center_length * center_length
    return (DP + 16) * UNIT_ROUNDOFF * sizes + 1e-30


@triton.jit
def _least_rival_score(
    reach: tl.tensor, norm: tl.tensor, moved: tl.tensor, GREATEST: tl.tensor, DP: tl.constexpr
) -> tl.tensor:
    """A centre whose true distance is `reach` or less scores at least this."""
    length = tl.sqrt(norm)
    # The second bound on the centre's move still holds when an outlying centre has inflated the first.
    center_moved = tl.minimum(tl.load(GREATEST), HALF_ROUNDOFF * (length + moved + reach) + DP * UNIT_ROUNDOFF)
    rounded_reach = (reach + moved + center_moved) * (1 + 16 * UNIT_ROUNDOFF)
    center_length = tl.minimum(tl.sqrt(tl.load(GREATEST + 1)), length + rounded_reach)
    return 0.5 * (norm - rounded_reach * rounded_reach - _square_error(length, center_length, DP))


@triton.jit
def _scores(
    whole: tl.tensor,
    row_places: tl.tensor,
    CENTER_HALVES: tl.tensor,
    CENTER_NORM: tl.tensor,
    k0: tl.tensor,
    DP: tl.constexpr,
    BK: tl.constexpr,
    BD: tl.constexpr,
) -> tl.tensor:
    """Against BK centres from k0 on. `whole` is the first BD features of the rows, and stays put if that is all."""
    d = tl.arange(0, BD)
    centers = tl.multiple_of(k0, BK) + tl.arange(0, BK)
    center_places = CENTER_HALVES + centers[None, :] * DP + d[:, None]
    if BD == DP:
        products = tl.dot(whole, tl.load(center_places))
    else:
        products = tl.zeros([whole.shape[0], BK], tl.float32)
        for d0 in range(0, DP, BD):
            products = tl.dot(tl.load(row_places + d0), tl.load(center_places + d0), products)
    return products - 0.5 * tl.load(CENTER_NORM + centers)[None, :]


@triton.jit
def screen(
    HALVES: tl.tensor,
    NORM: tl.tensor,
    MOVED: tl.tensor,
    CENTER_HALVES: tl.tensor,
    CENTER_NORM: tl.tensor,
    CENTER_MOVED: tl.tensor,
    GREATEST: tl.tensor,
    LABELS: tl.tensor,
    CLOSE: tl.tensor,
    CLOSE_COUNT: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    DP: tl.constexpr,
    BM: tl.constexpr,
    BK: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    """Label each row by its best score, and list the close calls.

    The runner-up is in another tile than the winner or in another lane, so maxima along the two axes find it, with
    no index to carry through the loop.
    """
    rows, live = tile_rows(n, BM)
    row_places = HALVES + rows.to(tl.int64)[:, None] * DP + tl.arange(0, BD)[None, :]
    whole = tl.load(row_places)
    by_lane = tl.full([BM, BK], -float("inf"), tl.float32)
    best = tl.full([BM], -float("inf"), tl.float32)
    second = best
    labels = tl.zeros([BM], tl.int32)
    for k0 in range(0, k, BK):
        scores = _scores(whole, row_places, CENTER_HALVES, CENTER_NORM, k0, DP, BK, BD)
        by_lane = tl.maximum(by_lane, scores)
        top = tl.max(scores, 1)
        second = tl.maximum(second, tl.minimum(best, top))
        labels = tl.where(top > best, k0, labels)
        best = tl.maximum(best, top)
    lanes = tl.arange(0, BK)[None, :]
    lane = tl.min(tl.where(by_lane == best[:, None], lanes, BK), 1)
    second = tl.maximum(second, tl.max(tl.where(lanes == lane[:, None], -float("inf"), by_lane), 1))
    labels += lane
    tl.store(LABELS + rows, labels, mask=live)

    norm, moved, center_moved = tl.load(NORM + rows), tl.load(MOVED + rows), tl.load(CENTER_MOVED + labels)
    error = _square_error(tl.sqrt(norm), tl.sqrt(tl.load(CENTER_NORM + labels)), DP)
    reach = tl.sqrt(tl.maximum(norm - 2 * best + error, 0)) + moved + center_moved
    reach = tl.where((moved < 0) | (center_moved < 0), ENDLESS, reach)
    close = (live & (second >= _least_rival_score(reach, norm, tl.abs(moved), GREATEST, DP))).to(tl.int32)
    count = tl.sum(close, 0)
    if count > 0:
        end = tl.atomic_add(CLOSE_COUNT, count, sem="relaxed")
        tl.store(CLOSE + end + tl.cumsum(close, 0) - 1, rows, mask=close > 0)


@triton.jit
def decide(
    X: tl.tensor,
    AFFINE: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    FRAME: tl.tensor,
    CENTERS: tl.tensor,
    HALVES: tl.tensor,
    NORM: tl.tensor,
    MOVED: tl.tensor,
    CENTER_HALVES: tl.tensor,
    CENTER_NORM: tl.tensor,
    GREATEST: tl.tensor,
    LABELS: tl.tensor,
    CLOSE: tl.tensor,
    CLOSE_COUNT: tl.tensor,
    k: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    DP: tl.constexpr,
    BM: tl.constexpr,
    BK: tl.constexpr,
    BD: tl.constexpr,
    BX: tl.constexpr,
) -> None:
    """Score the close calls again, and measure in float64 each centre that might beat the favourite.

    A sweep remembers one rival in each lane, the last. If a lane had more, another sweep takes those before it.
    Only the card knows how long the list is, so a fixed number of programs share it.
    """
    source = (X, AFFINE, row_stride, column_stride)
    count = tl.load(CLOSE_COUNT)
    for first in range(tl.program_id(0) * BM, count, tl.num_programs(0) * BM):
        live = first + tl.arange(0, BM) < count
        rows = tl.load(CLOSE + tl.minimum(first + tl.arange(0, BM), count - 1))
        opened = open_rows(source, rows, D, FORM, BX)
        favourites = tl.load(LABELS + rows)
        labels = favourites
        shortest = squared_distances(source, opened, CENTERS, labels, live, D, FORM, BX)
        norm, moved = tl.load(NORM + rows), tl.abs(tl.load(MOVED + rows))
        row_places = HALVES + rows.to(tl.int64)[:, None] * DP + tl.arange(0, BD)[None, :]
        ceilings = tl.where(live[:, None], k, tl.zeros([BM, BK], tl.int32))
        while tl.max(tl.max(ceilings, 1), 0) > 0:
            reach = tl.minimum(tl.sqrt(shortest) * tl.load(FRAME + D), ENDLESS).to(tl.float32)
            bar = _least_rival_score(reach, norm, moved, GREATEST, DP)
            whole = tl.load(row_places)
            rivals = tl.full([BM, BK], -1, tl.int32)
            earlier = rivals
            for k0 in range(0, k, BK):
                scores = _scores(whole, row_places, CENTER_HALVES, CENTER_NORM, k0, DP, BK, BD)
                centers = (k0 + tl.arange(0, BK))[None, :]
                hits = (scores >= bar[:, None]) & (centers < ceilings) & (centers != favourites[:, None])
                earlier = tl.where(hits, rivals, earlier)
                rivals = tl.where(hits, centers, rivals)
            ceilings = earlier + 1
            rival = tl.max(rivals, 1)
            while tl.max(rival, 0) >= 0:
                squared = squared_distances(source, opened, CENTERS, rival, rival >= 0, D, FORM, BX)
                wins = (rival >= 0) & ((squared < shortest) | ((squared == shortest) & (rival < labels)))
                labels = tl.where(wins, rival, labels)
                shortest = tl.where(wins, squared, shortest)
                rivals = tl.where(rivals == rival[:, None], -1, rivals)
                rival = tl.max(rivals, 1)
        tl.store(LABELS + rows, labels, mask=live)
