"""`nearest` on the CPU: decide what to cache, and share the chunks among threads."""

import math
from dataclasses import dataclass

import numpy as np

from xpcluster._kernels.cpu import threads
from xpcluster._kernels.cpu.chunks import Bounds, QuantizedRows, empty_bounds, empty_quantized, empty_scratch
from xpcluster._kernels.cpu.direct import label_directly
from xpcluster._kernels.cpu.labeling import label_chunk
from xpcluster._kernels.cpu.packed_centers import LANES, PackedCenters, empty_packed, pack, spatial_order
from xpcluster._kernels.cpu.quantize import Grid, grid_for
from xpcluster._kernels.cpu.row_reader import source_of
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import Assignment
from xpcluster._utils.arrays import HostArray

CHUNK_BYTES = 300_000  # A chunk's quantized rows and bounds stay in the level-2 cache while it visits every group.
MAX_CHUNK_ROWS = 4096
# Up to this many centres, all that a fit keeps is within this share of the rows' size.
FEW_CENTERS, MAX_KEPT_SHARE = 32, 0.4
MIN_GRID_WORK = 1 << 20  # Up to this many products, laying the grid takes longer than float64 throughout.
FEW_PRODUCTS, FEW_PRODUCTS_ONCE = 45, 150  # The same for each row, with bounds and without.
# Costs, in multiply-adds, as measured on AVX2:
ROW_WORK = 300  # The bookkeeping for a row.
PAIR_WORK = 12  # Ranking one centre for one row.
ONE_GROUP_WORK = 3000  # Up to this for a row, measuring every centre is quicker than finding out which to skip.
GROUP_WORK = 16  # A bound, divided by the groups that a row visits: sets how many groups pay.


@dataclass
class Cache:
    grid: Grid
    packed: PackedCenters
    chunk_rows: int
    bounds: Bounds | None
    quantized: QuantizedRows
    warm: bool = False  # Whether the bounds hold for the labels that came with this cache.


def _scratch_row_bytes(width: int, groups: int) -> int:
    return 2 * width + 2 * groups + 32


def _group_count(k: int, d: int, room: int) -> int:
    """Return how many groups of centres to keep bounds for.

    More groups skip more centres, but each has a bound to keep up. The best number goes with a square root.
    """
    work = k * (d + PAIR_WORK)
    return 1 if k <= FEW_CENTERS or work <= ONE_GROUP_WORK else max(1, min(room, math.isqrt(work // GROUP_WORK)))


def _new_cache(block: RawBlock, centers: HostArray) -> Cache:
    n, (k, d) = len(block), centers.shape
    cache_bytes = block.cache_bytes - k * (12 * d + 64)  # Each block keeps its own panels too.
    room = cache_bytes // (n + min(n + 16, MAX_CHUNK_ROWS)) // 2 - 1  # For this many lower bounds in each row.
    bounded = room >= 1
    group_shift = (max(LANES, -(-k // _group_count(k, d, room))) - 1).bit_length()
    groups = ((k - 1) >> group_shift) + 1
    packed = empty_packed(centers, spatial_order(centers) if groups > 1 else np.arange(k), group_shift)

    fitting = min(CHUNK_BYTES, block.scratch // threads.thread_count()) // _scratch_row_bytes(d, groups)
    share = max(n // (2 * threads.thread_count()), threads.MIN_WORK // (k * (d + PAIR_WORK)))  # Some for each thread.
    size = -(-max(1, min(fitting, MAX_CHUNK_ROWS, n, share)) // 16) * 16
    chunks = -(-n // size)
    # The first chunks keep their quantized rows, as many as there is room for.
    if k <= FEW_CENTERS:
        cache_bytes = min(cache_bytes, int(MAX_KEPT_SHARE * block.data.nbytes) - 8 * n)
    cache_bytes -= 2 * (groups + 1) * chunks * size  # The bounds.
    kept = min(chunks, max(0, cache_bytes) // (size * (2 * d + 8))) if bounded else 0
    bounds = empty_bounds(chunks, size, groups) if bounded else None
    return Cache(grid_for(block, centers), packed, size, bounds, empty_quantized(kept, size, d))


def _quicker_directly(block: RawBlock, k: int, d: int) -> bool:
    products = (k + 2) * (d + 3)
    few = FEW_PRODUCTS if block.cache_bytes > 4 * len(block) else FEW_PRODUCTS_ONCE
    return products <= few or len(block) <= 16 or len(block) * products <= MIN_GRID_WORK


def nearest(block: RawBlock, centers: HostArray, previous: Assignment | None = None) -> Assignment:
    if _quicker_directly(block, *centers.shape):
        return Assignment(label_directly(block, centers))
    before, cache, _ = previous or Assignment(None)
    cache = cache or _new_cache(block, centers)
    grid, packed, size, dtype = cache.grid, cache.packed, cache.chunk_rows, block.float_type
    warm, cache.warm = cache.warm, False
    labels = np.empty(len(block), np.int32)
    pack[dtype](np.ascontiguousarray(centers), packed, grid, not warm)
    source, groups = source_of(block), len(packed.group_drift)

    def arguments() -> tuple[object, ...]:
        bounds = cache.bounds or empty_bounds(1, size, groups)
        quantized = cache.quantized, empty_quantized(1, size, block.width)
        scratch = empty_scratch(size, block)
        return source, grid, packed, before if warm else labels, labels, bounds, *quantized, scratch, warm

    most_threads = max(1, block.scratch // ((size - 15) * _scratch_row_bytes(block.width, groups)))
    work = size * (ROW_WORK + len(centers) * (block.width + PAIR_WORK))
    threads.share(label_chunk[dtype], -(-len(block) // size), work, arguments, most_threads)
    cache.warm = True
    return Assignment(labels, None if cache.bounds is None else cache)
