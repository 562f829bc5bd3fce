"""Make a `Table` from an array. It may be larger than memory, so it is read in blocks."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from xpcluster._utils.arrays import HostArray, row_slices
from xpcluster._utils.text import Refusal, Text, language_of
from xpcluster.tables.columns.column_selection import select_columns
from xpcluster.tables.columns.missing import fill_values, incomplete_rows, require_rows
from xpcluster.tables.columns.role_rules import MIN_COUNTER_ROWS, Role
from xpcluster.tables.read_options import ReadOptions
from xpcluster.tables.table import Cell, Original, Skipped, Table

if TYPE_CHECKING:
    import polars as pl

MAX_COPIED_BYTES = 8 << 20  # A larger selection of a mapped array goes to a temporary file.


@dataclass(frozen=True)
class OriginalArray(Original):
    array: HostArray

    def rows(self) -> Iterator[tuple[int, list[Cell]]]:
        for rows in row_slices(*self.array.shape):
            for number, row in enumerate(self.array[rows].tolist(), rows.start + 1):
                yield number, [None if cell != cell else cell for cell in row]

    def records(self) -> "Iterator[tuple[HostArray, pl.DataFrame]]":
        import polars as pl

        for rows in row_slices(*self.array.shape):
            columns = np.ascontiguousarray(self.array[rows].T, self.array.dtype.newbyteorder("="))
            yield np.arange(rows.start, rows.stop) + 1, pl.DataFrame(dict(zip(self.names, columns, strict=True)))


def table_from_array(array: HostArray, options: ReadOptions, notes: list[Text], mapped: bool) -> Table:
    """Return the table in an array. One that is `mapped` from a file is not copied if all of it is used."""
    array, labels = _as_matrix(array)
    roles, complete = _find_roles(array, blanks_are_zero=options.fill == 0)
    counter = 0 if options.id_column is None and _starts_with_counter(array) else None
    if counter is not None:
        roles[counter] = Role.COUNTER
    selection = select_columns(options, labels, roles, counter, textual=set())
    selection.require_features()

    features, cells = selection.features, partial(_cells, array)
    fills = fill_values(options.fill, selection, (array[:, j] for j in features))
    usable, skipped, filled = np.ones(len(array), bool), [], 0
    for at in () if complete[features].all() else row_slices(*array.shape):
        rows, places = np.nonzero(~np.isfinite(array[at][:, features]))
        reasons = incomplete_rows(rows + at.start, places, fills, options.fill == "keep", selection, cells)
        usable[list(reasons)] = False
        skipped += [Skipped(row + 1, reasons[row]) for row in sorted(reasons)]
        filled += int(usable[at][rows].sum())
    require_rows(int(usable.sum()), options.least_rows, skipped)

    whole = mapped and not skipped and not filled and features == list(range(len(labels)))
    return Table(
        **selection.table_fields(cells, usable, fills),
        X=array if whole else _copy_usable(array, usable, features, fills, mapped),
        row_numbers=np.flatnonzero(usable) + 1,
        levels={},
        percents=[],
        filled=filled,
        skipped=skipped,
        notes=notes,
        sheet=None,
        language=language_of(*labels),
        original=OriginalArray(labels, len(array), None, array),
    )


def _as_matrix(array: HostArray) -> tuple[HostArray, list[str]]:
    names = list(array.dtype.names or [])
    if names and array.ndim == 1 and all(array.dtype[name].kind in "biuf" for name in names):
        array = structured_to_unstructured(array)
    if array.dtype.kind not in "biuf":
        raise Refusal(f"the array holds {array.dtype}, not real numbers", f"数组的类型是 {array.dtype}，不是实数数值")
    if array.ndim not in (1, 2):
        raise Refusal(
            f"the array has shape {array.shape}; reshape it to rows and columns",
            f"数组的形状是 {array.shape}；请先整理成行和列两个维度",
        )
    if not array.size:
        raise Refusal("the array is empty", "数组为空，没有数据")
    array = array[:, None] if array.ndim == 1 else array
    return array, names or [f"x{j + 1}" for j in range(array.shape[1])]


def _starts_with_counter(array: HostArray) -> bool:
    """Return whether the first of several columns counts up by 1."""
    if array.shape[1] < 2 or len(array) < MIN_COUNTER_ROWS or array[0, 0] % 1:
        return False
    steps = (np.diff(array[at.start : at.stop + 1, 0].astype(float)) for at in row_slices(*array.shape))
    return all((step == 1).all() for step in steps)


def _cells(array: HostArray, j: int, rows: HostArray) -> HostArray:
    return np.array([str(cell).removesuffix(".0") if cell == cell else "" for cell in array[rows, j].tolist()], object)


def _find_roles(array: HostArray, blanks_are_zero: bool) -> tuple[list[Role], HostArray]:
    """Return each column's role, and whether all its values are finite."""
    low, high = np.full((2, array.shape[1]), np.nan)
    known = np.zeros(array.shape[1], np.int64)
    for rows in row_slices(*array.shape):
        block = np.asarray(array[rows])
        finite = np.isfinite(block)
        known += len(block) if finite.all() else finite.sum(axis=0)
        undecided = ~(low < high)  # Most columns are seen to vary in the first block.
        values = np.where(finite[:, undecided], block[:, undecided], np.nan)
        low[undecided] = np.fmin(low[undecided], np.fmin.reduce(values))
        high[undecided] = np.fmax(high[undecided], np.fmax.reduce(values))
    roles = np.full(array.shape[1], Role.NUMBER)
    roles[(low == high) & (len(array) > 1)] = Role.CONSTANT
    roles[2 * known < len(array)] = Role.NUMBER if blanks_are_zero else Role.SPARSE
    roles[known == 0] = Role.EMPTY
    return roles.tolist(), known == len(array)


def _copy_usable(array: HostArray, usable: HostArray, features: list[int], fills: HostArray, mapped: bool) -> HostArray:
    shape, end = (int(usable.sum()), len(features)), 0
    if mapped and 8 * shape[0] * shape[1] > MAX_COPIED_BYTES:
        with tempfile.TemporaryFile() as file:
            chosen: HostArray = np.memmap(file, np.float64, "w+", shape=shape)
    else:
        chosen = np.empty(shape)
    for rows in row_slices(*array.shape):
        block = array[rows][usable[rows]][:, features]
        chosen[end : end + len(block)] = np.where(np.isfinite(block), block, fills)
        end += len(block)
    return chosen
