"""Centres on the grid, in panels of 16: one lane each, so that a row is compared with a whole panel at once."""

from typing import Any, NamedTuple

import numpy as np

from xpcluster._kernels.aot.declarations import FLOATS, Array1, Array2, Array3, inline, kernel
from xpcluster._kernels.cpu.quantize import FAR, RADIUS, Grid, quantize_clamped, steps_above
from xpcluster._kernels.cpu.row_reader import squared_distance
from xpcluster._kernels.cpu.shuffles import halves, neighbors
from xpcluster._kernels.cpu.vectors import (
    filled,
    greatest,
    lane,
    lane_numbers,
    least,
    load,
    pair_products,
    reinterpret,
    shuffle,
)
from xpcluster._utils.arrays import HostArray

LANES = 16
NO_CENTER = int(1.55 * RADIUS**2)  # The key of an unused lane: above any real one, yet safe to add a norm to.


class PackedCenters(NamedTuple):
    """The centres in panels. A slot is a place among all their lanes; a group is a run of panels with one bound."""

    exact: Array2[np.float64]  # The centres in float64, by label.
    label: Array1[np.int32]  # By slot.
    slot: Array1[np.int32]  # By label.
    group_shift: int  # A slot's group is `slot >> group_shift`.
    negated: Array2[np.int16]  # Minus each grid point, by slot, padded to whole vectors.
    negated_pairs: Array2[np.int32]  # The same memory as int32: two features to an entry.
    pairs: Array3[np.int32]  # Those entries as [panel, pair, lane].
    half_norm: Array1[np.int32]  # By slot.
    margin: Array1[np.int32]  # By slot: the grid's margin, or FAR for a centre outside its ball.
    drift: Array1[np.uint16]  # The steps that each centre has moved since the bounds were set, by label.
    group_drift: Array1[np.uint16]


def empty_packed(centers: HostArray, order: HostArray, group_shift: int) -> PackedCenters:
    """Room for centres like these, which take their slots in the given order."""
    k, d = centers.shape
    count = -(-k // LANES)
    slot = np.empty(k, np.int32)
    slot[order] = np.arange(k)
    negated = np.zeros((k, -(-d // 16) * 16), np.int16)
    return PackedCenters(
        exact=centers.copy(),
        label=order.astype(np.int32),
        slot=slot,
        group_shift=group_shift,
        negated=negated,
        negated_pairs=negated.view(np.int32),
        pairs=np.zeros((count, -(-d // 2), LANES), np.int32),
        half_norm=np.full(count * LANES, NO_CENTER, np.int32),
        margin=np.zeros(k, np.int32),
        drift=np.zeros(k, np.uint16),
        group_drift=np.zeros(((k - 1) >> group_shift) + 1, np.uint16),
    )


@kernel(Real=FLOATS)
def pack(centers: Array2[np.float64], packed: PackedCenters, grid: Grid, fresh: bool) -> None:
    """Put the centres on the grid, and note how far each has moved."""
    for group in range(len(packed.group_drift)):
        packed.group_drift[group] = 0
    for slot in range(len(centers)):
        label, group = packed.label[slot], slot >> packed.group_shift
        center, point = centers[label], packed.negated[slot]
        packed.drift[label] = drift = steps_above(squared_distance(center, packed.exact[label]), grid)
        if drift == 0 and not fresh:
            continue
        packed.group_drift[group] = max(packed.group_drift[group], drift)
        packed.half_norm[slot], outside = quantize_clamped(center, grid, point, 0)
        packed.margin[slot] = FAR if outside else grid.margin
        for j in range(len(center)):
            packed.exact[label, j] = center[j]
            point[j] = -point[j]
        for pair in range(packed.pairs.shape[1]):
            packed.pairs[slot // LANES, pair, slot % LANES] = packed.negated_pairs[slot, pair]


def spatial_order(centers: HostArray) -> HostArray:
    """An order in which each panel's centres lie close together, by halving along the main axis."""
    if len(centers) <= LANES:
        return np.arange(len(centers))
    spread = centers - centers.mean(axis=0)
    spread /= np.abs(spread).max() or 1.0
    # einsum, because BLAS would leave its threads spinning beside ours.
    along = np.einsum("ij,ij->i", spread, spread)
    along = np.einsum("ij,j->i", spread, spread[along.argmax()])
    for _ in range(4):
        along = np.einsum("ij,j->i", spread, np.einsum("i,ij->j", along, spread))
    order = np.argsort(along)
    half = -(-len(centers) // LANES) // 2 * LANES
    return np.concatenate([part[spatial_order(centers[part])] for part in (order[:half], order[half:])])


@inline
def add_pair(keys: Any, centers: Any, pair: int) -> Any:
    return keys + pair_products(centers, reinterpret(filled(pair, np.int32, LANES), np.int16))


@inline
def keys_of_one(point: HostArray, packed: PackedCenters, panel: int) -> Any:
    """|c|²/2 - x·c for each centre of a panel. `point` is a quantized row, two features to an entry."""
    count = packed.pairs.shape[1]
    keys = load(packed.half_norm, panel * LANES, LANES)
    for j in range(count):
        centers = reinterpret(load(packed.pairs, (panel * count + j) * LANES, LANES), np.int16)
        keys = add_pair(keys, centers, lane(load(point, j, 1), 0))
    return keys


@inline
def products_with(quantized: HostArray, at: int, packed: PackedCenters, slot: int) -> Any:
    """Eight parts of -x·c, for one row and one centre."""
    width = packed.negated.shape[1]
    products = filled(0, np.int32, 8)
    for j in range(0, width, 16):
        products += pair_products(load(quantized, at + j, 16), load(packed.negated, slot * width + j, 16))
    return products


@inline
def panels_in(group: int, packed: PackedCenters) -> tuple[int, int]:
    span = (1 << packed.group_shift) // LANES
    return group * span, min((group + 1) * span, len(packed.pairs))


@inline
def _halve(keys: Any) -> tuple[Any, Any]:
    """The lesser and the greater of lanes i and i + 8, each marked with its lane."""
    marked = (keys & -16) | lane_numbers(LANES)
    low, high = shuffle(marked, marked, "0 1 2 3 4 5 6 7"), shuffle(marked, marked, "8 9 10 11 12 13 14 15")
    return least(low, high), greatest(low, high)


@inline
def least_two(a: tuple[Any, Any], b: tuple[Any, Any]) -> tuple[Any, Any]:
    """Merge two pairs of a least and a second least value."""
    return least(a[0], b[0]), least(greatest(a[0], b[0]), least(a[1], b[1]))


@inline
def _merge_neighbors(a: tuple[Any, Any], b: tuple[Any, Any]) -> tuple[Any, Any]:
    firsts, seconds = neighbors(a[0], b[0]), neighbors(a[1], b[1])
    return least_two((firsts[0], seconds[0]), (firsts[1], seconds[1]))


@inline
def _least_of_four(pairs: HostArray, rows: HostArray, at: int, packed: PackedCenters, panel: int) -> tuple[Any, Any]:
    """Return four rows' least two keys, row i's among lanes i and i + 4. The rows share each load of the panel."""
    count = packed.pairs.shape[1]
    a, b, c, d = rows[at] * count, rows[at + 1] * count, rows[at + 2] * count, rows[at + 3] * count
    keys_a = keys_b = keys_c = keys_d = load(packed.half_norm, panel * LANES, LANES)
    for j in range(count):
        centers = reinterpret(load(packed.pairs, (panel * count + j) * LANES, LANES), np.int16)
        keys_a = add_pair(keys_a, centers, pairs[np.uint64(a + j)])
        keys_b = add_pair(keys_b, centers, pairs[np.uint64(b + j)])
        keys_c = add_pair(keys_c, centers, pairs[np.uint64(c + j)])
        keys_d = add_pair(keys_d, centers, pairs[np.uint64(d + j)])
    return _merge_neighbors(
        _merge_neighbors(_halve(keys_a), _halve(keys_b)), _merge_neighbors(_halve(keys_c), _halve(keys_d))
    )


@inline
def least_of_eight(
    pairs: HostArray, rows: HostArray, at: int, end: int, packed: PackedCenters, panel: int
) -> tuple[Any, Any]:
    """The least two keys in a panel for each of `rows[at:at + 8]`. A key's four lowest bits name its lane."""
    a = _least_of_four(pairs, rows, at, packed, panel)
    if at + 4 < end:
        b = _least_of_four(pairs, rows, at + 4, packed, panel)
    else:  # The rest is padding, which repeats the fourth row.
        b = shuffle(a[0], a[0], "3 3 3 3 7 7 7 7"), shuffle(a[1], a[1], "3 3 3 3 7 7 7 7")
    firsts, seconds = halves(a[0], b[0]), halves(a[1], b[1])
    return least_two((firsts[0], seconds[0]), (firsts[1], seconds[1]))
