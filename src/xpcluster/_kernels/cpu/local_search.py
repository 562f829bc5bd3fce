"""A local search over swaps of medoids. It accepts small losses, so as to leave one optimum and descend to another."""

from typing import NamedTuple

import numpy as np

from xpcluster._kernels.aot.declarations import FLOATS, Array1, Array2, Distance, inline, kernel, step
from xpcluster._kernels.cpu.lists import append, empty_list
from xpcluster._kernels.cpu.matrices import BATCH, Assigned, least_two_of, nearest_two, price_column, removal_losses
from xpcluster._kernels.cpu.vectors import least, load
from xpcluster._utils.arrays import HostArray


class _State(NamedTuple):
    table: Array2[Distance]  # [slot, row]
    weights: Array1[np.float64]
    medoids: Array1[np.int64]
    best: Array1[np.int64]
    costs: Array1[np.float64]  # Now, and the best.
    labels: Array1[np.int32]
    nears: Array1[Distance]
    seconds: Array1[Distance]
    losses: Array1[np.float64]
    deltas: Array1[np.float64]
    touched: Array1[np.uint16]
    taken: Array1[np.bool_]  # Whether each candidate is a medoid.


class LocalSearch:
    def __init__(self, table: HostArray, weights: HostArray, medoids: HostArray) -> None:
        two, k = nearest_two(table.T), len(medoids)
        costs = np.full(2, (weights * two.near).sum())
        sums = np.empty(k + 1), np.empty(k + 1), empty_list(BATCH)
        taken = np.zeros(len(weights), bool)
        taken[medoids] = True
        self._state = _State(
            table.copy(), weights.copy(), medoids.astype(np.int64), medoids.astype(np.int64), costs, *two, *sums, taken
        )

    @property
    def best(self) -> HostArray:
        return self._state.best

    @property
    def cost(self) -> float:
        return float(self._state.costs[0])

    @property
    def best_cost(self) -> float:
        return float(self._state.costs[1])

    def offer(self, columns: HostArray, first: int, allowances: HostArray) -> None:
        """Offer each candidate from `first` on two swaps, and make one if it loses less than its allowance.

        One is for the medoid of the candidate's own cluster, and one for the best of the others: without the second,
        the first would nearly always win, and no medoid would ever move far. `columns` and `allowances` have a row
        for each candidate.
        """
        _offer[columns.dtype](self._state, np.ascontiguousarray(columns), first, np.ascontiguousarray(allowances))


@kernel(Distance=FLOATS)
def _offer(state: _State, columns: Array2[Distance], first: int, allowances: Array2[np.float64]) -> None:
    k, rows = len(state.medoids), Assigned(state.labels, state.nears, state.seconds, state.weights)
    removal_losses(rows, state.losses)
    state.costs[0] = _cost(state)
    for at in range(len(columns)):
        column, deltas = columns[at], state.deltas
        price_column(column, rows, state.losses, state.touched, deltas)
        if deltas[k] >= 0 or state.taken[first + at]:
            continue
        own, far, far_excess = state.labels[first + at], 0, np.inf
        own_excess, deltas[own] = deltas[own] - allowances[at, 0], np.inf
        for slot in range(k):
            far, far_excess = (slot, deltas[slot]) if deltas[slot] < far_excess else (far, far_excess)
        far_excess -= allowances[at, 1]
        if deltas[k] + min(own_excess, far_excess) < 0:
            _swap(state, own if own_excess <= far_excess else far, first + at, column)


@step
def _cost(state: _State) -> float:
    cost = 0.0
    for i in range(len(state.nears)):
        cost += state.weights[i] * state.nears[i]
    return cost


@step
def _swap(state: _State, slot: int, candidate: int, column: HostArray) -> None:
    """Put a candidate in a slot. Only rows with the old or the new medoid among their nearest two are updated."""
    table = state.table
    for first in range(0, len(column), BATCH):
        end = min(first + BATCH, len(column))
        old, new, count, whole = table[slot][first:end], column[first:end], 0, (end - first) & -16
        for r in range(0, whole, 16):
            count = append(
                state.touched, count, r, least(load(old, r, 16), load(new, r, 16)) <= load(state.seconds, first + r, 16)
            )
        for r in range(whole, len(new)):
            state.touched[count] = r
            count += 1
        for r in range(len(new)):
            old[r] = new[r]
        for r in state.touched[:count]:
            _reassign(state, np.uint64(first + r))
    state.taken[state.medoids[slot]], state.taken[candidate], state.medoids[slot] = False, True, candidate
    if state.costs[0] < state.costs[1]:  # A running cost carries rounding, so a record is measured afresh.
        state.costs[0] = _cost(state)
    if state.costs[0] < state.costs[1]:
        state.costs[1] = state.costs[0]
        for other in range(len(table)):
            state.best[other] = state.medoids[other]


@inline
def _reassign(state: _State, i: int) -> None:
    """Find row i's nearest two afresh, and bring the losses and the cost up to date."""
    near, second, weight = state.nears[i], state.seconds[i], state.weights[i]
    state.losses[state.labels[i]] -= weight * (np.float64(second) - near)
    state.labels[i], state.nears[i], state.seconds[i] = least_two_of(state.table[:, i])
    state.losses[state.labels[i]] += weight * (np.float64(state.seconds[i]) - state.nears[i])
    state.costs[0] += weight * (np.float64(state.nears[i]) - near)
