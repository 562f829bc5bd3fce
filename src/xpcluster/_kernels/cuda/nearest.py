"""`nearest` on the GPU: choose the kernels and their tiles, and decide what to cache."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from xpcluster._kernels.bounding_ball import bounding_ball
from xpcluster._kernels.cuda import direct, fp16_filter
from xpcluster._kernels.cuda.fp16_filter import Rounded
from xpcluster._kernels.cuda.launch import Tiles, cdiv, launch, power_of_two, processors
from xpcluster._kernels.cuda.row_reader import row_tiles, source_of
from xpcluster._kernels.raw_block import RawBlock, copy_bytes, padded_width
from xpcluster._kernels.results import Assignment
from xpcluster._utils.arrays import Array, asarray_like

DIRECT_WIDTH = 4
DIRECT_ROWS = 1024
RADIUS = 256  # Where the bulk of the data is put: far from both ends of float16's range.
FEW_CENTERS = 16  # Up to here the screen has a narrow tile. Its tiles depend on k in no other way.
PADDING = 128  # Rounded points come in multiples of this, which every tile divides.
PROGRAMS_PER_PROCESSOR = 8


@dataclass
class Cache:
    scaling: Array  # The origin, then the zoom.
    centers: Rounded
    greatest: Array  # Never lowered: the greatest over earlier centres too is still a bound.
    rows: Rounded | None = None


def nearest(block: RawBlock, centers: Array, previous: Assignment | None = None) -> Assignment:
    xp, d = block.xp, centers.shape[1]
    centers, labels = xp.asarray(centers, order="C"), xp.empty(len(block), dtype=np.int32)
    cache = (previous and previous.cache) or _new_cache(block, centers)
    if d <= DIRECT_WIDTH:
        _label_directly(block, centers, cache, labels)
    elif cache.rows or len(block) * copy_bytes(d) <= block.cache_bytes:
        cache.rows = _label(block, cache.rows, centers, cache, labels)
    else:
        for at, piece in block.pieces(copy_bytes(d) + 4):
            _label(piece, None, centers, cache, labels[at])
    return Assignment(labels, cache, holds_copy=cache.rows is not None)


def _empty(xp: Any, count: int, d: int) -> Rounded:
    count = cdiv(count, PADDING) * PADDING
    return Rounded(
        xp.empty((count, padded_width(d)), dtype=np.float16), *(xp.empty(count, dtype=np.float32) for _ in range(2))
    )


def _new_cache(block: RawBlock, centers: Array) -> Cache:
    origin, radius = bounding_ball(block, centers)
    # A power of two multiplies exactly. The origin is rounded first, so that rows and centres get the same one.
    limits = np.finfo(block.float_type)
    zoom = 2.0 ** min(max(math.frexp(RADIUS / radius)[1], limits.minexp), limits.maxexp - 1)
    scaling = asarray_like(
        centers, np.append(np.clip(origin, limits.min, limits.max).astype(block.float_type).astype(float), zoom)
    )
    return Cache(scaling, _empty(block.xp, *centers.shape), block.xp.zeros(2, dtype=np.float32))


def _close_calls(block: RawBlock) -> tuple[Array, Array]:
    """Return room for a list of the block's rows, and for its length."""
    return block.xp.empty(len(block), dtype=np.int32), block.xp.empty(1, dtype=np.int32)


def _deciders(block: RawBlock, tile_rows: int) -> int:
    """Return how many programs share the list of close calls."""
    return min(cdiv(len(block), tile_rows), PROGRAMS_PER_PROCESSOR * processors(block.data))


def _label_directly(block: RawBlock, centers: Array, cache: Cache, labels: Array) -> None:
    (source, form), n, (k, d), close = source_of(block), len(block), centers.shape, _close_calls(block)
    rescaled = block.xp.empty((k, d), dtype=np.float32)
    launch(direct.rescale_centers, cdiv(k, 128), centers, cache.scaling, rescaled, close[1], k, D=d, BM=128)
    args = source, cache.scaling, rescaled, labels, *close, n, k
    launch(direct.screen_directly, cdiv(n, DIRECT_ROWS), *args, **form, BM=DIRECT_ROWS)
    launch(direct.decide_directly, _deciders(block, 128), source, centers, labels, *close, k, **form, BM=128)


def _label(block: RawBlock, kept: Rounded | None, centers: Array, cache: Cache, labels: Array) -> Rounded:
    """Fill in the labels, and return the rounded rows, which are made unless they were `kept`."""
    xp, n, (k, d), close = block.xp, len(block), centers.shape, _close_calls(block)
    (source, form), rows, width = source_of(block), kept or _empty(xp, n, d), padded_width(d)
    tiles = row_tiles(width, 2048, most_features=64)
    center_tiles = len(cache.centers.BIAS) // tiles["BM"]
    programs = center_tiles + (0 if kept else cdiv(n, tiles["BM"]))
    args = source, centers, cache.scaling, rows, cache.centers, cache.greatest, close[1], n, k, center_tiles
    launch(fp16_filter.round_points, programs, *args, **form, DP=width, **tiles)

    screened = rows, cache.centers, cache.greatest, labels, *close, n, k
    launch(fp16_filter.screen, lambda tiles: cdiv(n, tiles["BM"]), *screened, DP=width, tiles=_screen_tiles(width, k))
    if block.fetch is None:
        _decide(block, rows, centers, cache, labels, close)
    elif count := int(close[1][0]):  # Only these rows cross the bus, to be a block of their own.
        index = xp.sort(close[0][:count])
        chosen, copies = labels[index], Rounded(*(part[index] for part in rows))
        _decide(block.rows(index), copies, centers, cache, chosen, (xp.arange(count, dtype=np.int32), close[1]))
        labels[index] = chosen
    return rows


def _decide(
    block: RawBlock, rows: Rounded, centers: Array, cache: Cache, labels: Array, close: tuple[Array, Array]
) -> None:
    (source, form), width = source_of(block), rows.VALUES.shape[1]
    args = source, cache.scaling, centers, rows, cache.centers, cache.greatest, labels, *close, centers.shape[0]
    # Small tiles, since three tiles of centre indices live in registers beside the scores.
    tiles = {"BM": 64, "BK": 32, "BD": feature_step(width), "BX": min(width, 32), "num_stages": 2}
    launch(fp16_filter.decide, _deciders(block, 64), *args, **form, DP=width, tiles=[tiles])


def feature_step(width: int) -> int:
    """Return how many features of a padded row a tile holds."""
    return width if width == power_of_two(width) <= 256 else 64


def _screen_tiles(width: int, k: int) -> list[Tiles]:
    """Return tile shapes to try: first for an H100's 227 KiB of shared memory, last for consumer cards' 99 KiB."""
    step = feature_step(width)
    if k <= FEW_CENTERS:
        shapes = [(128, FEW_CENTERS, 4, 3 if step < width else 1)]
    elif step < width:
        shapes = [(128, 128, 8, 4), (128, 128, 8, 3), (128, 64, 8, 2)]
    else:
        shapes = [(256 if width == 256 else 128, 64, 8, 3), (128, 64, 8, 2), (64, 32, 4, 2)]
    return [
        {"BM": rows, "BK": centers, "BD": step, "num_warps": warps, "num_stages": stages}
        for rows, centers, warps, stages in shapes
    ]
