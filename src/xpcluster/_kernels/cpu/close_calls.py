"""Labels by float64 differences: for rows that are still unsure after a screen."""

import numpy as np

from xpcluster._kernels.aot.declarations import step
from xpcluster._kernels.cpu.chunks import Chunk, Scratch
from xpcluster._kernels.cpu.packed_centers import LANES, PackedCenters, keys_of_one, panels_in
from xpcluster._kernels.cpu.quantize import (
    FAR,
    Grid,
    floor_distances,
    quantize,
    quantize_clamped,
    steps_above,
    steps_below,
)
from xpcluster._kernels.cpu.row_reader import HostRows, squared_distance
from xpcluster._kernels.cpu.vectors import convert, fetch, store, total


@step
def decide(source: HostRows, chunk: Chunk, count: int, packed: PackedCenters, grid: Grid, scratch: Scratch) -> None:
    """Settle close calls by float64 differences to each centre that the grid cannot rule out."""
    lower, floors = chunk.lower, scratch.parts
    for entry in range(count):
        r = scratch.unsure[entry]
        row, label = fetch(source, chunk.first, scratch.unsure, entry, count, scratch.stage), chunk.labels[r]
        norm = np.int64(total(convert(quantize(row, grid, scratch.point, 0), np.uint64)))
        half_norm = norm >> 1 if norm <= grid.inner else quantize_clamped(row, grid, scratch.point, 0)[0]
        shortest = squared_distance(row, packed.exact[label])
        reach = steps_above(shortest, grid)
        for group in range(len(lower)):
            if lower[group, r] > reach:
                continue
            lower[group, r] = FAR
            first, last = panels_in(group, packed)
            for panel in range(first, last):
                keys = keys_of_one(scratch.tile, packed, panel)
                store(floors, 0, floor_distances(keys, half_norm, grid))
                for slot in range(panel * LANES, min((panel + 1) * LANES, len(packed.label))):
                    other, floor = packed.label[slot], floors[slot % LANES]
                    if other == label:
                        continue
                    if floor <= reach:
                        squared = squared_distance(row, packed.exact[other])
                        if squared < shortest or (squared == shortest and other < label):
                            left = packed.slot[label] >> packed.group_shift
                            lower[left, r] = min(lower[left, r], steps_below(shortest, grid))
                            label, shortest, reach = other, squared, steps_above(squared, grid)
                            continue
                        floor = steps_below(squared, grid)
                    lower[group, r] = min(lower[group, r], floor)
        chunk.labels[r], chunk.upper[r] = label, reach
