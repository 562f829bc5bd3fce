"""Label chunks of rows: bounds say which are unsure, the grid screens those, and float64 settles close calls."""

import numpy as np

from xpcluster._kernels.aot.declarations import FLOATS, Array1, parallel_kernel
from xpcluster._kernels.cpu.chunks import (
    Bounds,
    Chunk,
    QuantizedRows,
    Scratch,
    list_unsure,
    reset_bounds,
    update_bounds,
)
from xpcluster._kernels.cpu.close_calls import decide
from xpcluster._kernels.cpu.hamerly import hamerly_filter
from xpcluster._kernels.cpu.packed_centers import PackedCenters
from xpcluster._kernels.cpu.quantize import Grid
from xpcluster._kernels.cpu.row_reader import HostRows
from xpcluster._kernels.cpu.yinyang import yinyang_filter


@parallel_kernel(Real=FLOATS)
def label_chunk(
    number: int,
    source: HostRows,
    grid: Grid,
    packed: PackedCenters,
    before: Array1[np.int32],
    labels: Array1[np.int32],
    bounds: Bounds,
    lasting: QuantizedRows,
    passing: QuantizedRows,
    scratch: Scratch,
    bounded: bool,
) -> None:
    """Fill in one chunk's `labels`.

    `bounded` says that the bounds hold for the labels `before`. The first chunks keep their quantized rows in
    `lasting` from call to call, and the others take turns in `passing`.
    Where `bounds` has room for one chunk only, all chunks use it in turn.
    """
    size = bounds.upper.shape[1]
    first, b, kept = number * size, number % len(bounds.upper), number < len(lasting.values)
    quantized, s, on_grid = lasting if kept else passing, number if kept else 0, bounded and kept
    on_the_grid = quantized.values[s], quantized.pairs[s], quantized.half_norm[s]
    chunk = Chunk(first, labels[first : first + size], bounds.upper[b], bounds.lower[b], *on_the_grid)
    if bounded:
        update_bounds(chunk, before[first : first + size], packed)
    else:
        reset_bounds(chunk)
    count = list_unsure(chunk, scratch.unsure)
    if len(packed.group_drift) == 1:
        hamerly_filter(source, chunk, count, kept, on_grid, packed, grid, scratch)
    else:
        yinyang_filter(source, chunk, count, bounded, on_grid, packed, grid, scratch)
    decide(source, chunk, list_unsure(chunk, scratch.unsure), packed, grid, scratch)
