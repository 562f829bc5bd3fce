"""The primitives that read a matrix of distances: `nearest_two` and `swap_deltas`."""

import numpy as np
import triton
import triton.language as tl

from xpcluster._arrays import Array, namespace
from xpcluster._kernels.cuda.launch import cdiv, launch
from xpcluster._kernels.cuda.source import row_tiles, tile_rows
from xpcluster._kernels.tables import NearestTwo

TILE_COLUMNS = 32


def _strides(matrix: Array) -> tuple[np.int64, ...]:
    return tuple(np.int64(stride // matrix.itemsize) for stride in matrix.strides)


def nearest_two(distances: Array) -> NearestTwo:
    xp, (n, k), tiles = namespace(distances), distances.shape, row_tiles(distances.shape[1], 2048)
    two = NearestTwo(xp.empty(n, dtype=np.int32), *(xp.empty(n, dtype=distances.dtype) for _ in range(2)))
    launch(_nearest_two, cdiv(n, tiles["BM"]), xp.asarray(distances, order="C"), *two, n, k, **tiles)
    return two


@triton.jit
def _nearest_two(
    MATRIX: tl.tensor,
    LABELS: tl.tensor,
    NEAR: tl.tensor,
    SECOND: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    BM: tl.constexpr,
    BD: tl.constexpr,
) -> None:
    """Each lane keeps its own least two, and the lanes meet once, at the end."""
    rows, live = tile_rows(n, BM)
    nears = tl.full([BM, BD], float("inf"), MATRIX.dtype.element_ty)
    seconds = nears
    labels = tl.zeros([BM, BD], tl.int32) + tl.arange(0, BD)[None, :]
    for k0 in range(0, k, BD):
        columns = (k0 + tl.arange(0, BD))[None, :]
        found = tl.load(MATRIX + rows.to(tl.int64)[:, None] * k + columns, mask=columns < k, other=float("inf"))
        labels = tl.where(found < nears, columns, labels)
        seconds = tl.minimum(seconds, tl.maximum(nears, found))
        nears = tl.minimum(nears, found)
    near = tl.min(nears, 1)
    label = tl.min(tl.where(nears == near[:, None], labels, k), 1)
    tl.store(LABELS + rows, label, mask=live)
    tl.store(NEAR + rows, near, mask=live)
    tl.store(SECOND + rows, tl.min(tl.where(labels == label[:, None], seconds, nears), 1), mask=live)


def swap_deltas(distances: Array, two: NearestTwo, weights: Array | None, k: int) -> Array:
    """One program adds up one group's rows, in row order, for a few columns."""
    xp, m = namespace(distances), distances.shape[1]
    order = xp.argsort(two.labels, stable=True)
    starts = xp.searchsorted(two.labels[order], xp.arange(k + 1, dtype=np.int32))
    deltas, adding = xp.empty((k + 1, m), dtype=np.float64), xp.empty((k, m), dtype=np.float64)
    args = distances, *_strides(distances), order, starts, two.near, two.second, deltas if weights is None else weights
    launch(
        _swap_deltas,
        k * cdiv(m, TILE_COLUMNS),
        *args,
        deltas,
        adding,
        k,
        m,
        WEIGHTED=weights is not None,
        BM=64,
        BK=TILE_COLUMNS,
    )
    deltas[k] = adding.sum(axis=0)
    return deltas


@triton.jit
def _swap_deltas(
    MATRIX: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    ORDER: tl.tensor,
    STARTS: tl.tensor,
    NEAR: tl.tensor,
    SECOND: tl.tensor,
    WEIGHTS: tl.tensor,
    DROPPING: tl.tensor,
    ADDING: tl.tensor,
    k: tl.tensor,
    m: tl.tensor,
    WEIGHTED: tl.constexpr,
    BM: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    group = tl.program_id(0) % k
    columns = tl.program_id(0) // k * BK + tl.arange(0, BK)
    begin, end = tl.load(STARTS + group).to(tl.int32), tl.load(STARTS + group + 1).to(tl.int32)
    dropping = tl.zeros([BM, BK], tl.float64)
    adding = dropping
    for first in range(begin, end, BM):
        entries = first + tl.arange(0, BM)
        rows = tl.load(ORDER + tl.minimum(entries, end - 1))[:, None]
        weights = (entries < end).to(tl.float64)[:, None]
        if WEIGHTED:
            weights *= tl.load(WEIGHTS + rows)
        found = tl.load(
            MATRIX + rows * row_stride + columns[None, :] * column_stride, mask=(columns < m)[None, :], other=0
        )
        near = tl.load(NEAR + rows)
        with_own = tl.minimum(found, near).to(tl.float64)
        dropping += weights * (tl.minimum(found, tl.load(SECOND + rows)).to(tl.float64) - with_own)
        adding += weights * (with_own - near.to(tl.float64))
    tl.store(DROPPING + group.to(tl.int64) * m + columns, tl.sum(dropping, 0), mask=columns < m)
    tl.store(ADDING + group.to(tl.int64) * m + columns, tl.sum(adding, 0), mask=columns < m)
