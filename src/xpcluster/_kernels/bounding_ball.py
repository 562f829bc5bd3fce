"""Where the bulk of the data lies, so that a screen can spend its few digits there."""

import math

import numpy as np

from xpcluster._kernels.raw_block import RawBlock
from xpcluster._utils.arrays import Array, HostArray, asarray_like, squared_norms, to_host

SAMPLE_ROWS = 1024
SAMPLE_VALUES = 1 << 16  # Wide rows have much the same length, so fewer of them tell as much.
HEADROOM = 1.2  # The rows that were not sampled reach a little further.
OUTLIER = 8.0  # A row this many times further out than 98% of the others does not set the radius.


def bounding_ball(block: RawBlock, centers: Array) -> tuple[HostArray, float]:
    """An origin amid the rows, and a radius that holds nearly all of them. Only speed depends on either."""
    room = min(SAMPLE_VALUES, block.scratch // 32) // block.width
    count = min(len(block), max(64, min(len(block) // 16, SAMPLE_ROWS)), max(room, 8))
    sample = to_host(block.points(asarray_like(block.data, np.arange(count) * len(block) // count)))
    if count < 64:  # So few rows say little about where the centres are.
        sample = np.concatenate([sample, to_host(centers[:: -(-centers.shape[0] // count), :])])
    middle = sample[:: -(-len(sample) // min(63, len(block) // 64 + 7))]
    origin = np.sort(middle, axis=0)[len(middle) // 2]
    lengths = np.sort(squared_norms(sample - origin))
    bulk = lengths[int(0.98 * (len(lengths) - 1))] or lengths[-1]
    return origin, HEADROOM * math.sqrt(lengths[lengths / OUTLIER**2 <= bulk][-1]) or 1.0
