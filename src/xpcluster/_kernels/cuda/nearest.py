"""`nearest` on the GPU: choose the kernels and their tiles, and decide what to cache."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from xpcluster._arrays import Array, beside
from xpcluster._kernels.block import Block, copy_bytes, padded_width
from xpcluster._kernels.cuda import direct, halves
from xpcluster._kernels.cuda.launch import Tiles, cdiv, launch, power_of_two, processors
from xpcluster._kernels.cuda.source import Source, plain_source, row_tiles, source_of
from xpcluster._kernels.frame import frame_of

DIRECT_WIDTH = 4
DIRECT_ROWS = 1024
RADIUS = 256  # Where the bulk of the data is put: far from both ends of float16's range.
MOST_TILE_CENTERS = 128
PROGRAMS_PER_PROCESSOR = 8


class Rounded(NamedTuple):
    halves: Array
    norm: Array
    moved: Array


@dataclass
class Cache:
    frame: Array  # The origin, then the zoom.
    centers: Rounded  # Padded to whole tiles by centres that never win.
    greatest: Array  # Never lowered: the greatest over earlier centres too is still a bound.
    rows: Rounded | None = None

    @property
    def holds_copy(self) -> bool:
        return self.rows is not None


def nearest(block: Block, centers: Array, cache: Cache | None = None) -> tuple[Array, Cache]:
    xp, (k, d) = block.xp, centers.shape
    centers, labels = xp.asarray(centers, order="C"), xp.empty(len(block), dtype=np.int32)
    cache = cache or _new_cache(block, centers)
    if d <= DIRECT_WIDTH:
        source, framed = source_of(block), xp.empty((k, d), dtype=np.float32)
        launch(direct.frame_centers, cdiv(k, 128), centers, cache.frame, framed, k, D=d, BM=128)
        args = *source.args, cache.frame, centers, framed, labels, len(block), k
        launch(direct.label_directly, cdiv(len(block), DIRECT_ROWS), *args, **source.constants, BM=DIRECT_ROWS)
        return labels, cache
    _round(plain_source(centers), k, cache, cache.centers)
    row_bytes = copy_bytes(d)
    if cache.rows is None and len(block) * row_bytes <= block.spare:
        cache.rows = _round(source_of(block), len(block), cache, _empty(xp, len(block), d))
    if cache.rows is not None:
        _label(block, cache.rows, centers, cache, labels)
        return labels, cache
    for at, piece in block.pieces(row_bytes + 4):
        _label(
            piece, _round(source_of(piece), len(piece), cache, _empty(xp, len(piece), d)), centers, cache, labels[at]
        )
    return labels, cache


def _empty(xp: Any, count: int, d: int) -> Rounded:
    return Rounded(
        xp.empty((count, padded_width(d)), dtype=np.float16), *(xp.empty(count, dtype=np.float32) for _ in range(2))
    )


def _new_cache(block: Block, centers: Array) -> Cache:
    xp, (k, d) = block.xp, centers.shape
    origin, radius = frame_of(block, centers)
    # A power of two multiplies exactly. The origin is rounded first, so that rows and centres get the same one.
    limits = np.finfo(block.float_type)
    zoom = 2.0 ** min(max(math.frexp(RADIUS / radius)[1], limits.minexp), limits.maxexp - 1)
    frame = beside(
        centers, np.append(np.clip(origin, limits.min, limits.max).astype(block.float_type).astype(float), zoom)
    )
    padded = _empty(xp, cdiv(k, MOST_TILE_CENTERS) * MOST_TILE_CENTERS, d)
    padded.halves.fill(0)
    padded.norm.fill(np.inf)
    return Cache(frame, padded, xp.zeros(2, dtype=np.float32))


def _round(source: Source, count: int, cache: Cache, out: Rounded) -> Rounded:
    width = out.halves.shape[1]
    tiles = row_tiles(width, 2048, most_features=64)
    args = *source.args, cache.frame, *out, cache.greatest, count
    launch(
        halves.round_rows,
        cdiv(count, tiles["BM"]),
        *args,
        **source.constants,
        DP=width,
        CENTERS=out is cache.centers,
        **tiles,
    )
    return out


def _label(block: Block, rows: Rounded, centers: Array, cache: Cache, labels: Array) -> None:
    xp, n, k, width = block.xp, len(block), centers.shape[0], rows.halves.shape[1]
    close = xp.empty(n, dtype=np.int32), xp.zeros(1, dtype=np.int32)
    args = *rows, *cache.centers, cache.greatest, labels, *close, n, k
    launch(halves.screen, lambda tiles: cdiv(n, tiles["BM"]), *args, DP=width, tiles=_screen_tiles(width, k))
    if block.fetch is None:
        _decide(block, rows, centers, cache, labels, close)
    elif count := int(close[1][0]):  # Only these rows cross the bus, to be a block of their own.
        index = xp.sort(close[0][:count])
        chosen, copies = labels[index], Rounded(*(part[index] for part in rows))
        _decide(block.rows(index), copies, centers, cache, chosen, (xp.arange(count, dtype=np.int32), close[1]))
        labels[index] = chosen


def _decide(
    block: Block, rows: Rounded, centers: Array, cache: Cache, labels: Array, close: tuple[Array, Array]
) -> None:
    source, n, k, width = source_of(block), len(block), centers.shape[0], rows.halves.shape[1]
    args = *source.args, cache.frame, centers, *rows, *cache.centers[:2], cache.greatest, labels, *close, k
    programs = min(cdiv(n, 64), PROGRAMS_PER_PROCESSOR * processors(labels))
    launch(halves.decide, programs, *args, **source.constants, DP=width, tiles=_decide_tiles(width, k))


def _step(width: int) -> int:
    return width if width == power_of_two(width) <= 256 else 64


def _tile_centers(k: int, most: int) -> int:
    return min(max(16, power_of_two(k)), most)


def _screen_tiles(width: int, k: int) -> list[Tiles]:
    """The first suits an H100's 227 KiB of shared memory; the last fits the 99 KiB of consumer cards."""
    step = _step(width)
    if step < width:
        shapes = [
            (128, _tile_centers(k, 128), 8, 4),
            (128, _tile_centers(k, 128), 8, 3),
            (128, _tile_centers(k, 64), 8, 2),
        ]
    elif k <= 16:
        shapes = [(128, 16, 4, 1)]
    else:
        shapes = [
            (256 if width == 256 else 128, _tile_centers(k, 64), 8, 3),
            (128, _tile_centers(k, 64), 8, 2),
            (64, 32, 4, 2),
        ]
    return [
        {"BM": rows, "BK": centers, "BD": step, "num_warps": warps, "num_stages": stages}
        for rows, centers, warps, stages in shapes
    ]


def _decide_tiles(width: int, k: int) -> list[Tiles]:
    """Small, since three tiles of centre numbers live in registers beside the scores."""
    return [{"BM": 64, "BK": _tile_centers(k, 32), "BD": _step(width), "BX": min(width, 32), "num_stages": 2}]
