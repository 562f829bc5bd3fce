"""Single-row moves (Hartigan and Wong, 1979), and swaps of a centre that they repair.

Moving a row counts the shift of both means, so it finds gains where Lloyd's iteration has stopped. A row is looked
at again only when its own cluster or its runner-up has changed, so a swap costs what it touches.
"""

from typing import NamedTuple

import numpy as np

from xpcluster._kernels.aot.declarations import Array1, Array2, inline, kernel, step
from xpcluster._kernels.cpu.threads import MAX_WORK
from xpcluster._kernels.cpu.vectors import convert, filled, lane_numbers, load, lowest, multiply_add, where
from xpcluster._utils.arrays import HostArray

MAX_PASSES = 100
PATIENCE = 5.0  # A swap is given up once it is behind by this many times what the last pass gained.
NOISE = 1e-10
AT_FIRST: int = np.int64(0)  # type: ignore[assignment]  # For a plain 0, Numba would compile each helper once more.


class Partition(NamedTuple):
    """The clusters and their rows, as views of two flat arrays, so that two copies save or restore them."""

    reals: Array1[np.float64]
    whole: Array1[np.int64]
    centers: Array2[np.float64]  # [feature, cluster], padded to whole vectors.
    cluster_weights: Array1[np.float64]
    join_factors: Array1[np.float64]  # What a typical row pays for each unit of squared distance, to join each cluster.
    margins: Array1[np.float64]  # What each row would lose by going to its runner-up.
    sizes: Array1[np.int64]
    labels: Array1[np.int64]
    runners_up: Array1[np.int64]


class Data(NamedTuple):
    points: Array2[np.float64]
    weights: Array1[np.float64]
    typical: float  # The weight of a typical row.
    changed: Array1[np.int64]  # For each cluster, the last pass in which it changed.
    cumulative_costs: Array1[np.float64]  # The running total of the rows' costs, in the best partition.
    utilities: Array1[np.float64]  # What each of its clusters saves.


def _partition(n: int, k: int, d: int) -> Partition:
    padded = -(-k // 8) * 8
    reals, whole = np.zeros((d + 2) * padded + n), np.zeros(k + 2 * n, np.int64)
    centers, cluster_weights, join_factors, margins = np.split(reals, np.array([d, d + 1, d + 2]) * padded)
    join_factors[k:] = np.nan  # No comparison favours the padding.
    return Partition(
        reals, whole, centers.reshape(d, padded), cluster_weights, join_factors, margins, *np.split(whole, [k, k + n])
    )


def search(
    points: HostArray, weights: HostArray, labels: HostArray, k: int, draws: HostArray, patience: int
) -> HostArray:
    n, d = points.shape
    now, best = _partition(n, k, d), _partition(n, k, d)
    now.labels[:] = labels
    data = Data(
        np.ascontiguousarray(points),
        weights,
        float(np.median(weights)),
        np.zeros(k, np.int64),
        np.empty(n),
        np.empty(k),
    )
    size = max(1, MAX_WORK // (40 * n * (k + 8) * (d + 2)))
    left = patience
    for begin in range(0, max(len(draws), 1), size):
        if not (left := _search(data, now, best, draws[begin : begin + size], begin == 0, patience, left)):
            break
    _search(data, now, best, draws[:0], True, 0, 0)  # Every row once more, against every cluster.
    return np.ascontiguousarray(best.centers[:, :k].T)


@kernel()
def _search(
    data: Data, now: Partition, best: Partition, draws: Array2[np.float64], polish: bool, patience: int, left: int
) -> int:
    """Try a swap for each draw. `left`, given and returned, is how many more failures in a row are allowed."""
    if polish:
        _recompute(data, now)
        _descend(data, now, -np.inf)
        _keep(data, now, best)
    for draw in draws:
        old, row = _least_useful_center(data, draw), _costly_row(data, draw[3])
        other = _costly_row(data, draw[4])
        row = (
            other
            if _squared_distance(data, now, other, now.labels[other])
            > _squared_distance(data, now, row, now.labels[row])
            else row
        )
        cost = data.cumulative_costs[-1]
        # The running change in cost may have lost its digits to an outlier, so a gain is measured afresh.
        if _descend(data, now, _swap(data, now, old, row)) < -NOISE * cost and _recompute(data, now) < cost:
            _keep(data, now, best)
            left = patience
        else:
            _copy(best, now)
            left -= 1
            if not left:
                break
    return left


@inline
def _least_useful_center(data: Data, draw: HostArray) -> int:
    """The least useful of some centres: mostly of two, which keeps the search wide, and now and then of many."""
    k = len(data.utilities)
    chosen, first = int(draw[0] * k), int(draw[1] * k)
    for other in range(first, first + 1 + int(draw[2] ** 4 * k)):
        chosen = other % k if data.utilities[other % k] < data.utilities[chosen] else chosen
    return chosen


@inline
def _costly_row(data: Data, draw: float) -> int:
    """A row drawn by its cost."""
    low, high = 0, len(data.cumulative_costs) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (
            (low, middle) if data.cumulative_costs[middle] > draw * data.cumulative_costs[-1] else (middle + 1, high)
        )
    return low


@step
def _copy(source: Partition, target: Partition) -> None:
    for i in range(len(source.reals)):
        target.reals[i] = source.reals[i]
    for i in range(len(source.whole)):
        target.whole[i] = source.whole[i]


@step
def _keep(data: Data, now: Partition, best: Partition) -> None:
    """Save `now` as the best partition, and work out the costs and utilities that swaps are drawn by."""
    _recompute(data, now)
    _copy(now, best)
    total = 0.0
    for cluster in range(len(data.utilities)):
        data.utilities[cluster] = 0
    for i in range(len(data.cumulative_costs)):
        total += data.weights[i] * _squared_distance(data, now, i, now.labels[i])
        data.cumulative_costs[i] = total
        data.utilities[now.labels[i]] += now.margins[i]


@step
def _recompute(data: Data, now: Partition) -> float:
    """Work out the centres from the labels, and return the cost."""
    for cluster in range(len(now.sizes)):
        now.sizes[cluster], now.cluster_weights[cluster], data.changed[cluster] = 0, 0.0, 0
    for i in range(len(now.labels)):
        _add(data, now, i, now.labels[i], data.weights[i], AT_FIRST)
    cost = 0.0
    for i in range(len(now.labels)):
        cost += data.weights[i] * _squared_distance(data, now, i, now.labels[i])
    return cost


@inline
def _squared_distance(data: Data, now: Partition, i: int, cluster: int) -> float:
    total = 0.0
    for j in range(data.points.shape[1]):
        difference = data.points[np.uint64(i), j] - now.centers[j, np.uint64(cluster)]
        total += difference * difference
    return total


@inline
def _add(data: Data, now: Partition, i: int, cluster: int, weight: float, time: int) -> None:
    """Add a row to a cluster or, with a negative weight, take it out."""
    now.sizes[cluster] += 1 if weight > 0 else -1
    mass = max(now.cluster_weights[cluster] + weight, 0.0) if now.sizes[cluster] else 0.0
    now.cluster_weights[cluster], now.join_factors[cluster], data.changed[cluster] = (
        mass,
        mass / (mass + data.typical),
        time,
    )
    share, alone = weight / mass if mass else 0.0, weight > 0 and now.sizes[cluster] == 1
    for j in range(data.points.shape[1]):
        value, center = data.points[i, j], now.centers[j, cluster]
        now.centers[j, cluster] = value if alone else center + share * (value - center)


@inline
def _leave_gain(data: Data, now: Partition, i: int) -> float:
    """How much its cluster's cost would fall without row i."""
    weight, mass = data.weights[i], now.cluster_weights[now.labels[i]]
    if now.sizes[now.labels[i]] == 1 or mass <= weight:
        return 0.0
    return float(weight * mass / (mass - weight) * _squared_distance(data, now, i, now.labels[i]))


@inline
def _join_cost(data: Data, now: Partition, i: int, cluster: int) -> float:
    """How much a cluster's cost would rise with row i."""
    weight, mass = data.weights[i], now.cluster_weights[cluster]
    return float(weight * mass / (mass + weight) * _squared_distance(data, now, i, cluster))


@inline
def _move(data: Data, now: Partition, i: int, cluster: int, time: int) -> None:
    _add(data, now, i, now.labels[i], -data.weights[i], time)
    _add(data, now, i, cluster, data.weights[i], time)
    now.runners_up[i], now.labels[i] = now.labels[i], cluster


@inline
def _runner_up(data: Data, now: Partition, i: int) -> int:
    """The cheapest other cluster for row i to join."""
    d, padded = now.centers.shape
    prices, clusters = filled(np.inf, np.float64, 8), filled(0, np.int64, 8)
    for first in range(0, padded, 8):
        sums = filled(0, np.float64, 8)
        for j in range(d):
            differences = load(now.centers, j * padded + first, 8) - data.points[np.uint64(i), j]
            sums = multiply_add(differences, differences, sums)
        numbers, sums = convert(lane_numbers(8), np.int64) + first, sums * load(now.join_factors, first, 8)
        better = (sums < prices) & (numbers != now.labels[i])
        prices, clusters = where(better, sums, prices), where(better, numbers, clusters)
    return int(lowest(where(prices <= lowest(prices), clusters, padded)))


@step
def _descend(data: Data, now: Partition, change: float) -> float:
    """Make moves that gain, pass after pass. Return `change` plus theirs, once that looks sure to stay above 0."""
    for time in range(1, MAX_PASSES):
        gain = 0.0
        for i in range(len(now.labels)):
            if max(data.changed[np.uint64(now.labels[i])], data.changed[np.uint64(now.runners_up[i])]) < time - 1:
                continue
            now.runners_up[i] = runner_up = _runner_up(data, now, i)
            saving, price = _leave_gain(data, now, i), _join_cost(data, now, i, runner_up)
            now.margins[i] = abs(price - saving)
            if price < saving * (1 - NOISE):
                _move(data, now, i, runner_up, time)
                gain += saving - price
        change -= gain
        if gain == 0 or (time > 1 and change > PATIENCE * gain):
            break
    return change


@step
def _swap(data: Data, now: Partition, cluster: int, row: int) -> float:
    """Send a cluster's rows to their runners-up, start it anew at `row`, and return the change in cost."""
    change = 0.0
    for other in range(len(now.sizes)):
        data.changed[other] = -1
    for i in range(len(now.labels)):
        if now.labels[i] == cluster:
            change += _join_cost(data, now, i, now.runners_up[i]) - _leave_gain(data, now, i)
            _move(data, now, i, now.runners_up[i], AT_FIRST)
    change -= _leave_gain(data, now, row)
    _move(data, now, row, cluster, AT_FIRST)
    for i in range(len(now.labels)):
        if i != row and _squared_distance(data, now, i, cluster) < 2 * _squared_distance(data, now, i, now.labels[i]):
            now.runners_up[i] = cluster
    return change
