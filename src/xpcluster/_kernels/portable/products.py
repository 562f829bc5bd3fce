"""What `nearest` and `distances` share: the type of their matrix products, and the recheck by differences."""

import os
from typing import Any

import array_api_compat as compat

from xpcluster._kernels.raw_block import RawBlock
from xpcluster._utils.arrays import Array, concat, namespace, slices, squared_norms


def product_type(block: RawBlock) -> Any:
    """Return float32 where a matrix product really is in float32, else float64: some libraries quietly use TF32."""
    true_float32 = compat.is_numpy_array(block.data) or (block.on_card and os.environ.get("CUPY_TF32", "0") == "0")
    return block.xp.float32 if true_float32 else block.xp.float64


def pair_squares(rows: Array, row_index: Array, points: Array, point_index: Array, scratch: int) -> Array:
    """Return the squared distance between each listed row and the point that is listed with it."""
    xp, parts = namespace(rows), slices(row_index.shape[0], max(1, scratch // (128 * rows.shape[1])))
    differences = (xp.take(rows, row_index[at], axis=0) - xp.take(points, point_index[at], axis=0) for at in parts)
    return concat([squared_norms(part) for part in differences])
