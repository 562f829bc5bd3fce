"""The float16 screen: tensor cores rule centres out, and float64 decides among those that are left.

Rows and centres are centred, scaled, clamped to a box and rounded to float16. Clamping lengthens no distance, and
by the triangle inequality rounding changes one by at most what its two ends moved, which is measured. A clamped
point has no upper bound, so its rows are close calls. A score is x·c - |c|²/2: the higher, the nearer.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from xpcluster._kernels.cuda.row_reader import append, open_rows, plain, points, rows_from, squared_distances, tile_rows
from xpcluster._utils.arrays import Array

BOX = tl.constexpr(32768.0)
ENDLESS = tl.constexpr(1e18)  # Beyond any distance in the box, yet its square is a float32.
UNIT_ROUNDOFF = tl.constexpr(2.0**-24)
HALF_ROUNDOFF = tl.constexpr(1.01 * 2.0**-11)
HALF_TINY = tl.constexpr(2.0**-14)  # The least normal float16.


class Rounded(NamedTuple):
    """Points in float16."""

    VALUES: Array  # Padded with zeros to DP features.
    BIAS: Array  # -|x|²/2.
    MOVED: Array  # How far rounding moved the point: negated if it was clamped.


@triton.jit
def _round_tile(
    source: tl.tuple,
    SCALING: tl.tensor,
    out: tl.tuple,
    first: tl.tensor,
    n: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    DP: tl.constexpr,
    BM: tl.constexpr,
    BD: tl.constexpr,
) -> tl.tuple:
    """Store BM rounded points, and return the greatest move and squared norm among them.

    The tile's places past point n get a bias that never wins.
    """
    rows, live = rows_from(first, n, BM)
    places = first + tl.arange(0, BM)
    opened = open_rows(source, rows, D, FORM, BD)
    squares = tl.zeros([BM, BD], tl.float64)  # In float32, this sum's error would be most of the screen's.
    lost = tl.zeros([BM], tl.float32)
    extent = lost
    for d0 in range(0, DP, BD):
        d = d0 + tl.arange(0, BD)
        x = points(source, opened, d, D, FORM)
        x = (x - tl.load(SCALING + d, mask=d < D, other=0).to(x.dtype)[None, :]) * tl.load(SCALING + D).to(x.dtype)
        boxed = tl.minimum(tl.maximum(x, -BOX), BOX).to(tl.float32)
        tl.store(out.VALUES + places.to(tl.int64)[:, None] * DP + d[None, :], boxed.to(tl.float16))
        rounded = boxed.to(tl.float16).to(tl.float32)
        squares += (rounded * rounded).to(tl.float64)
        lost += tl.sum((boxed - rounded) * (boxed - rounded), 1)
        extent = tl.maximum(extent, tl.max(tl.abs(boxed), 1))
    norm = tl.sum(squares, 1).to(tl.float32)
    # The second term is for the rounding to float32 that came first; the third for squares that vanished.
    moved = tl.sqrt(lost) * (1 + (DP + 16) * UNIT_ROUNDOFF) + 4 * UNIT_ROUNDOFF * tl.sqrt(norm) + 1e-15
    tl.store(out.BIAS + places, tl.where(live, -0.5 * norm, -float("inf")))
    tl.store(out.MOVED + places, tl.where(extent < BOX, moved, -moved))
    return tl.max(moved, 0), tl.max(norm, 0)


@triton.jit
def round_points(
    source: tl.tuple,
    CENTERS: tl.tensor,
    SCALING: tl.tensor,
    rounded_rows: tl.tuple,
    rounded_centers: tl.tuple,
    GREATEST: tl.tensor,
    CLOSE_COUNT: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    center_tiles: tl.tensor,
    D: tl.constexpr,
    FORM: tl.constexpr,
    DP: tl.constexpr,
    BM: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    """Round points to float16: the first programs take the centres and empty the close calls, any others the rows.

    SCALING holds the origin, then the zoom. GREATEST keeps the centres' greatest move and squared norm.
    """
    tile = tl.program_id(0)
    if tile < center_tiles:
        moved, norm = _round_tile(plain(CENTERS), SCALING, rounded_centers, tile * BM, k, D, 0, DP, BM, BD)
        tl.atomic_max(GREATEST, moved, sem="relaxed")
        tl.atomic_max(GREATEST + 1, norm, sem="relaxed")
        tl.store(CLOSE_COUNT, 0)
    else:
        _round_tile(source, SCALING, rounded_rows, (tile - center_tiles) * BM, n, D, FORM, DP, BM, BD)


@triton.jit
def _square_error(length: tl.tensor, square: tl.tensor, DP: tl.constexpr) -> tl.tensor:
    """A bound on the error of |x|² - 2 score as `square`, the squared distance between two rounded points.

    Neither point is longer than `length`, L. Products of float16 are exact. From Ampere on, tensor cores add eight
    or more at a time to the running sum, cutting each term to 24 bits after the leading bit of the largest, and the
    result to 23 (Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores"). That loses 11 units of roundoff of
    the running sum for 8 features, and 9 of each largest product, which come to L² at most. A sum that starts at
    -|c|²/2 stays within L²/2 + square/4. The rest covers the norms, and the few float32 steps that follow.
    """
    length += DP * HALF_TINY  # A subnormal factor is lined up as if it were the least normal one.
    return UNIT_ROUNDOFF * ((1.5 * DP + 40) * length * length + DP * square)


@triton.jit
def _least_rival_score(
    reach: tl.tensor, norm: tl.tensor, moved: tl.tensor, GREATEST: tl.tensor, DP: tl.constexpr
) -> tl.tensor:
    """Return a lower bound on the score of any centre whose true distance is `reach` or less."""
    length = tl.sqrt(norm)
    # The second bound on the centre's move still holds when an outlying centre has inflated the first.
    center_moved = tl.minimum(tl.load(GREATEST), HALF_ROUNDOFF * (length + moved + reach) + DP * UNIT_ROUNDOFF)
    rounded_reach = (reach + moved + center_moved) * (1 + 16 * UNIT_ROUNDOFF)
    center_length = tl.minimum(tl.sqrt(tl.load(GREATEST + 1)), length + rounded_reach)
    square = rounded_reach * rounded_reach
    return 0.5 * (norm - square - _square_error(tl.maximum(length, center_length), square, DP))


@triton.jit
def _scores(
    whole: tl.tensor,
    row_places: tl.tensor,
    rounded_centers: tl.tuple,
    k0: tl.tensor,
    DP: tl.constexpr,
    BK: tl.constexpr,
    BD: tl.constexpr,
) -> tl.tensor:
    """Return scores against BK centres from k0 on. `whole` is the rows' first BD features, reused if that is all."""
    d = tl.arange(0, BD)
    centers = tl.multiple_of(k0, BK) + tl.arange(0, BK)
    center_places = rounded_centers.VALUES + centers[None, :] * DP + d[:, None]
    scores = tl.broadcast_to(tl.load(rounded_centers.BIAS + centers)[None, :], [whole.shape[0], BK])
    if BD == DP:
        scores = tl.dot(whole, tl.load(center_places), scores)
    else:
        for d0 in range(0, DP, BD):
            scores = tl.dot(tl.load(row_places + d0), tl.load(center_places + d0), scores)
    return scores


@triton.jit(do_not_specialize_on_alignment=["LABELS"])
def screen(
    rounded_rows: tl.tuple,
    rounded_centers: tl.tuple,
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
    row_places = rounded_rows.VALUES + rows.to(tl.int64)[:, None] * DP + tl.arange(0, BD)[None, :]
    whole = tl.load(row_places)
    by_lane = tl.full([BM, BK], -float("inf"), tl.float32)
    best = tl.full([BM], -float("inf"), tl.float32)
    second = best
    labels = tl.zeros([BM], tl.int32)
    for k0 in range(0, k, BK):
        scores = _scores(whole, row_places, rounded_centers, k0, DP, BK, BD)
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

    norm, moved = -2 * tl.load(rounded_rows.BIAS + rows), tl.load(rounded_rows.MOVED + rows)
    center_norm, center_moved = -2 * tl.load(rounded_centers.BIAS + labels), tl.load(rounded_centers.MOVED + labels)
    square = tl.maximum(norm - 2 * best, 0)
    square += _square_error(tl.sqrt(tl.maximum(norm, center_norm)), square, DP)
    reach = tl.where((moved < 0) | (center_moved < 0), ENDLESS, tl.sqrt(square) + moved + center_moved)
    append(CLOSE, CLOSE_COUNT, rows, live & (second >= _least_rival_score(reach, norm, tl.abs(moved), GREATEST, DP)))


@triton.jit(do_not_specialize_on_alignment=["LABELS"])
def decide(
    source: tl.tuple,
    SCALING: tl.tensor,
    CENTERS: tl.tensor,
    rounded_rows: tl.tuple,
    rounded_centers: tl.tuple,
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
    count = tl.load(CLOSE_COUNT)
    for first in range(tl.program_id(0) * BM, count, tl.num_programs(0) * BM):
        live = first + tl.arange(0, BM) < count
        rows = tl.load(CLOSE + tl.minimum(first + tl.arange(0, BM), count - 1))
        opened = open_rows(source, rows, D, FORM, BX)
        favourites = tl.load(LABELS + rows)
        labels = favourites
        shortest = squared_distances(source, opened, CENTERS, labels, live, D, FORM, BX)
        norm, moved = -2 * tl.load(rounded_rows.BIAS + rows), tl.abs(tl.load(rounded_rows.MOVED + rows))
        row_places = rounded_rows.VALUES + rows.to(tl.int64)[:, None] * DP + tl.arange(0, BD)[None, :]
        ceilings = tl.where(live[:, None], k, tl.zeros([BM, BK], tl.int32))
        while tl.max(tl.max(ceilings, 1), 0) > 0:
            reach = tl.minimum(tl.sqrt(shortest) * tl.load(SCALING + D), ENDLESS).to(tl.float32)
            threshold = _least_rival_score(reach, norm, moved, GREATEST, DP)
            whole = tl.load(row_places)
            rivals = tl.full([BM, BK], -1, tl.int32)
            earlier = rivals
            for k0 in range(0, k, BK):
                scores = _scores(whole, row_places, rounded_centers, k0, DP, BK, BD)
                centers = (k0 + tl.arange(0, BK))[None, :]
                hits = (scores >= threshold[:, None]) & (centers < ceilings) & (centers != favourites[:, None])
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
