"""Fill in missing values, or leave their rows out and say why."""

from collections.abc import Iterable, Mapping

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Refusal, Text
from xpcluster.tables.columns.column_selection import CellText, Selection
from xpcluster.tables.read_options import Fill, normalize_name, quoted
from xpcluster.tables.table import Skipped

MIN_KNOWN_SHARE = 0.2  # Of the features. A row with fewer values says next to nothing.


def fill_values(fill: Fill, selection: Selection, columns: Iterable[HostArray]) -> HostArray:
    """Return what replaces a missing value in each feature; NaN if nothing does. `columns` are their values."""
    fills = np.full(len(selection.features), np.nan)
    if isinstance(fill, Mapping):
        alike = {normalize_name(name): value for name, value in fill.items()}
        fills[:] = [fill.get(name := selection.names[j], alike.get(normalize_name(name))) for j in selection.features]
    elif fill not in (None, "keep"):
        for place, (j, values) in enumerate(zip(selection.features, columns, strict=True)):
            if not len(known := values[np.isfinite(values)]):
                continue
            if j in selection.text_features:
                fills[place] = np.bincount(known.astype(np.intp)).argmax()
            elif fill == 0:
                fills[place] = 0
            else:
                fills[place] = np.median(known) if fill == "median" else known.mean(dtype=np.float64)
    return np.where(np.isfinite(fills), fills, np.nan)


def incomplete_rows(
    rows: HostArray, places: HostArray, fills: HostArray, keep: bool, selection: Selection, cells: CellText
) -> dict[int, Text]:
    """Return the rows that cannot be used, each with the reason. To `keep` gaps, a row needs enough values.

    `rows` and `places` give the row and the feature of each missing value, in order of rows.
    """
    _, row_of, counts = np.unique(rows, return_inverse=True, return_counts=True)
    if keep:
        unfilled = len(fills) - counts[row_of] < MIN_KNOWN_SHARE * len(fills)
    else:  # A row with no value at all would be made up entirely.
        unfilled = np.isnan(fills[places]) | (counts[row_of] >= max(2, len(fills)))
    rows, firsts = np.unique(rows[unfilled], return_index=True)
    columns = np.array(selection.features)[places[unfilled][firsts]]
    reasons: dict[int, Text] = {}
    for j in np.unique(columns).tolist():
        texts = cells(j, rows[columns == j]).tolist()
        known = {text: _why_missing(selection.names[j], text) for text in set(texts)}
        reasons |= {row: known[text] for row, text in zip(rows[columns == j].tolist(), texts, strict=True)}
    return reasons


def require_rows(usable: int, least: int, incomplete: list[Skipped]) -> None:
    """Refuse a table with fewer than `least` usable rows."""
    if usable >= max(least, 1):
        return
    en = f"only {usable} of the rows can be used, and {least} are needed" if usable else "no rows can be used"
    zh = f"只有 {usable} 行可用，至少需要 {least} 行" if usable else "没有数据行可用"
    if incomplete:
        row, reason = incomplete[0]
        en += f"; in row {row}, for one, {reason.en}. --fill replaces missing values, and --exclude leaves a column out"
        zh += f"；例如第 {row} 行：{reason.zh}。可用 --fill 填补缺失值，或用 --exclude 排除某一列"
    raise Refusal(en, zh)


def _why_missing(name: str, cell: str) -> Text:
    if not cell:
        return Text(f'"{name}" has no value', f"“{name}”缺少数值")
    shown = quoted(cell)
    return Text(f'"{name}" is "{shown}", which is not a usable number', f"“{name}”是“{shown}”，不是可用的数值")
