"""Find the rows that are totals or averages of other rows, by their numbers as well as by their words.

A row is compared with the sums and means of the records before it, and then of those after it: all of them, and those
since the last total. The less its label says, the less likely the match must be to have come by chance.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from xpcluster._utils.arrays import HostArray

EDGE_ROWS = 3  # At each end, rows that are tried whatever their label.
MAX_CANDIDATES = 20_000  # Beyond this, a word or an empty label is normal for the table. Each one costs 0.2 ms.
SUM_TOLERANCE = 0.002  # Of a sum: its terms were rounded for show after it was taken.
HINTED_TOLERANCE, UNHINTED_TOLERANCE = 0.25, 0.03  # Of a sum, if a row at an end is that near it in every column.
MAX_DECIMALS = 6
FAR = 3  # A sum this many times a column's usual size is no ordinary value.
MIN_TERMS = 3  # 10, 20, 30 is no total.
MIN_AVERAGED = 5
MIN_MEANS = 4  # An ordinary row can be average in fewer columns.
HINTED_CHANCE = 0.05  # The chance of a match that is accepted with a hint in the label, or with no label,
UNHINTED_CHANCE = 1e-4  # and with an ordinary label.
PROBED_COLUMNS = 8
MAX_GROUP_ROWS = 1 << 14  # Of rows above a subtotal that nothing but its numbers gives away.
SAMPLE_ROWS = 500


class TotalLabel(IntEnum):
    ORDINARY = 0
    HINT = 1  # Missing, or holds a word such as "total" among others.
    STATISTIC = 2  # Max, Min, Count.
    LIKELY = 3  # Total or Average, which may also be a firm or a grade.
    SURE = 4


class _ColumnScale(NamedTuple):
    size: HostArray
    spread: HostArray
    step: HostArray  # The last decimal place in use.


def find_totals(
    values: HostArray, missing: tuple[HostArray, HostArray], records: HostArray, labels: HostArray
) -> HostArray:
    """Return the positions of the totals among the `records`.

    `missing` has the rows and columns of the NaNs in `values`, and `labels` a `TotalLabel` for every row.
    """
    if len(records) < 2 or not values.shape[1]:
        return np.extract(labels[records] == TotalLabel.SURE, records)
    marked = records[labels[records] > TotalLabel.ORDINARY]
    hinted = marked if len(marked) <= MAX_CANDIDATES else marked[labels[marked] == TotalLabel.SURE][:MAX_CANDIDATES]
    sample = records[:: max(1, len(records) // SAMPLE_ROWS)]
    ordinary = sample[1:-1][labels[sample[1:-1]] == TotalLabel.ORDINARY]
    edges = np.union1d(records[:EDGE_ROWS], records[-EDGE_ROWS:])
    values[missing] = 0  # For the sums; a copy without NaN would double the memory.
    with np.errstate(all="ignore"):
        scale = _column_scale(values[ordinary if len(ordinary) else sample])
        candidates = np.unique(np.concatenate([hinted, edges, _running_sums(values)]))
        between = _sums_between(values, missing, candidates)
        values[missing] = np.nan
        total = _totals_by_label(candidates, labels[candidates], records, values[candidates], scale)
        for step in (1, -1, 1):  # A total at the top, once found, no longer spoils the sums below it.
            rows, at_edge = values[candidates[::step]], np.isin(candidates, records[::step][-EDGE_ROWS:])[::step]
            _mark_totals(rows, labels[candidates[::step]], at_edge, between[::step], scale, total[::step])
    return np.union1d(candidates[total], marked[labels[marked] == TotalLabel.SURE])


def _last_decimal_place(values: HostArray) -> HostArray:
    """Return the last decimal place that each value uses: 0.01 for 3.25."""
    scaled = values[..., None] * 10.0 ** np.arange(MAX_DECIMALS)
    return np.asarray(0.1 ** (np.abs(scaled - scaled.round()) > 1e-7).sum(axis=-1))


def _column_scale(sample: HostArray) -> _ColumnScale:
    low, high = np.quantile(sample, [0.15, 0.85], axis=0)  # Not moved by the totals themselves.
    return _ColumnScale(
        np.maximum(np.abs(low), np.abs(high)), (high - low) / 2, _last_decimal_place(sample[:20]).min(axis=0)
    )


def _running_sums(values: HostArray) -> HostArray:
    """Return the rows that equal the sum since the last such row. The window widens, so the time is linear."""
    found: list[int] = []
    start, window = 0, 64
    while window <= MAX_GROUP_ROWS and len(found) < MAX_CANDIDATES:
        rows = values[start : start + window, :PROBED_COLUMNS]
        equal = (np.abs(rows.cumsum(axis=0) - 2 * rows) <= SUM_TOLERANCE * np.abs(rows)) & (rows != 0)
        hits = np.flatnonzero(2 * equal[2:].sum(axis=1) > rows.shape[1])
        if len(hits):
            found.append(start + 2 + int(hits[0]))
        start, window = (found[-1] + 1, 64) if len(hits) else (start, 4 * window)
    return np.array(found, dtype=np.intp)


def _sums_between(values: HostArray, missing: tuple[HostArray, HostArray], candidates: HostArray) -> HostArray:
    """Return the sums and counts of the values before each candidate, and after the last."""
    rows, columns = missing
    starts, stops = np.append(0, candidates + 1), np.append(candidates, len(values))
    between = np.empty((len(starts), 2, values.shape[1]))
    between[:, 0] = [np.einsum("ij->j", values[start:stop]) for start, stop in zip(starts, stops, strict=True)]
    between[:, 1] = (stops - starts)[:, None]
    inside = ~np.isin(rows, candidates)
    np.subtract.at(between[:, 1], (np.searchsorted(candidates, rows[inside]), columns[inside]), 1)
    return between


def _totals_by_label(
    candidates: HostArray, labels: HostArray, records: HostArray, rows: HostArray, scale: _ColumnScale
) -> HostArray:
    """Return a mask of totals that need not add up: a sure word, or a likely one at an end or on huge values."""
    places = np.searchsorted(records, candidates)
    worded = labels >= TotalLabel.STATISTIC
    top = np.cumsum(worded) == places + 1
    bottom = np.cumsum(worded[::-1])[::-1] == len(records) - places
    likely = labels == TotalLabel.LIKELY
    huge = 2 * (np.abs(rows) > FAR * scale.size).sum(axis=1) > (~np.isnan(rows)).sum(axis=1)
    # "Average" at the end is a grade like any other if the middle of the table has it too.
    is_category = (likely & ~top & ~bottom & ~huge).sum() > 1
    paired = (labels == TotalLabel.STATISTIC) & bottom & ((labels[bottom] == TotalLabel.STATISTIC).sum() > 1)
    return np.asarray((labels == TotalLabel.SURE) | paired | (likely & (huge | ((top | bottom) & ~is_category))))


def _mark_totals(
    rows: HostArray, labels: HostArray, at_edge: HostArray, between: HostArray, scale: _ColumnScale, total: HostArray
) -> None:
    """Mark in `total` the rows that sum up the records before them."""
    known = ~np.isnan(rows)
    own, steps = np.stack([np.where(known, rows, 0), known], axis=1), _last_decimal_place(rows)
    group, whole = np.zeros_like(between[0]), np.zeros_like(between[0])
    for k, row in enumerate(rows):
        group, whole = group + between[k], whole + between[k]
        spans = (group, whole) if group[1, 0] != whole[1, 0] else (whole,)
        total[k] = total[k] or any(_is_total(row, steps[k], span, scale, labels[k], at_edge[k]) for span in spans)
        group, whole = (np.zeros_like(group), whole) if total[k] else (group + own[k], whole + own[k])


def _is_total(row: HostArray, step: HostArray, span: HostArray, scale: _ColumnScale, label: int, at_edge: bool) -> bool:
    """Return whether a row is the sum or the mean of a `span` of records, given as its sums and its counts."""
    sums, counts = span
    tolerance = np.minimum(step, np.maximum(scale.step, step / 10)) / 2 + SUM_TOLERANCE * np.abs(sums)
    summed = (np.abs(row - sums) <= tolerance) & (row != 0)
    averaged = (np.abs(row - sums / counts) <= step * 0.501) & ~summed
    given, matched, terms = np.count_nonzero(~np.isnan(row)), np.count_nonzero(summed | averaged), counts.max()
    # A total may include values that its rows do not show.
    near = np.abs(row - sums) <= (HINTED_TOLERANCE if label else UNHINTED_TOLERANCE) * np.abs(sums)
    if at_edge and given > 1 and np.count_nonzero(near & (np.abs(row) > FAR * scale.size)) == given:
        return True
    if 2 * matched < given or terms < (2 if label else MIN_TERMS):
        return False
    far = summed & (np.abs(row) > FAR * scale.size)
    odds = np.where(far, 2 * tolerance / np.abs(row), np.where(summed, 2 * tolerance, step) / scale.spread)
    # On a coarse scale, such as 1 to 5, the mean is the commonest answer, and matching it proves nothing.
    chance = np.prod(odds[(summed | averaged) & (odds < 0.5)])
    if label >= TotalLabel.STATISTIC:
        return bool(chance < (HINTED_CHANCE if label == TotalLabel.LIKELY else UNHINTED_CHANCE))
    if summed.any():
        lenient = label == TotalLabel.HINT or (at_edge and far.any() and matched == given and terms >= MIN_AVERAGED)
        return bool(chance < (HINTED_CHANCE if lenient else UNHINTED_CHANCE) and (2 * matched > given or far.any()))
    if matched < given or terms < MIN_AVERAGED:
        return False
    if label == TotalLabel.HINT:
        return bool(chance < (HINTED_CHANCE if at_edge else UNHINTED_CHANCE))
    finer = (step < scale.step)[averaged].any()
    return bool(at_edge and chance < UNHINTED_CHANCE and (finer or matched >= MIN_MEANS))
