"""Find where the table begins: which of the first rows are titles, which are the header, and which are records."""

from typing import NamedTuple

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Refusal, Text
from xpcluster.tables.cells.cell_block import CellBlock
from xpcluster.tables.cells.cell_types import CellTypes, classify_cells
from xpcluster.tables.layout.header_names import Header, read_header
from xpcluster.tables.layout.number_headers import are_years, is_column_numbering, is_number_header

MIN_FILLED = 0.3  # A column with numbers in fewer of the rows is a note beside the table.
PREAMBLE_SHARE = 0.25  # Numbers above a header are a preamble if their rows are fewer than this share of all.
MAX_HEADER_ROWS = 4  # Three levels of names, and units.


class Layout(NamedTuple):
    labels: list[str]  # "" for a column with no name.
    header_row: int | None
    after: int  # The number of the last row above the records.
    above: list[list[str]]  # Titles and header rows, which come again on each page of a printout.
    notes: list[Text]
    record_share: float  # Of the head's rows below the header.


def find_layout(head: CellBlock, header: int | None) -> Layout:
    """Return the layout of a table's first rows. `header` is the row that the user gives for the names, if any."""
    if not len(head):
        raise Refusal("the file is empty: it has no data", "文件为空，没有数据")
    types = classify_cells(head)
    numeric = _numeric_columns(types)
    label = _label_cells(types)
    numbers, labels = (types.number & ~label)[:, numeric].sum(axis=1), label[:, numeric].sum(axis=1)
    record = (numbers > labels) & (2 * numbers >= numeric.sum())
    naming = (labels > 0) & (labels + are_years(types.values[:, numeric]).any(axis=1) > numbers)
    if header is not None:
        found = _given_header(head, header, naming, numeric)
    elif record.any():
        found = _guess_header(head, types, numeric, record, naming)
    else:
        widths = types.filled.sum(axis=1)
        first = np.argmax(widths >= np.median(widths))
        found = read_header(head.take(np.array([first])).lines(), [int(head.rows[first])], numeric, numeric)
    above = np.flatnonzero(head.rows <= found.after)
    record_share = float(record[len(above) :].mean()) if len(above) < len(head) else 0.0
    titles = head.rows[head.rows < found.rows[0]] if found.rows else head.rows[above]
    row = found.rows[-1] if found.rows else None
    return Layout(found.labels, row, found.after, head.take(above).lines(), _notes(found, titles), record_share)


def _numeric_columns(types: CellTypes) -> HostArray:
    rows = types.number.any(axis=1)
    numbers = types.number[rows].sum(axis=0)
    numeric: HostArray = (numbers > types.word[rows].sum(axis=0)) & (numbers >= MIN_FILLED * rows.sum())
    # In a table of text, one stray number makes no column numeric.
    numeric &= numbers >= MIN_FILLED * types.word[len(types.word) // 2 :].sum(axis=0)
    return numeric


def _label_cells(types: CellTypes) -> HostArray:
    """Return a mask of cells that could name a column: words, and 2021年 or 10% above numbers with no unit."""
    unit = types.parsed.unit
    unusual = (types.number & (unit > 0)).sum(axis=0) * 2 <= types.number.sum(axis=0)
    marked = types.number & (unit > 0) & unusual
    marked &= (marked.sum(axis=1) > 1)[:, None] & (marked.sum(axis=0) == 1)
    # A lone x stands for a missing value, but beside a y it is a name.
    wordy = types.word.any(axis=1) & ~types.number.any(axis=1)
    named = np.isin(types.texts, ["x", "X"]) & (wordy | (np.arange(len(unit)) == 0))[:, None]
    labels: HostArray = types.word | marked | named
    return labels


def _given_header(head: CellBlock, header: int, naming: HostArray, numeric: HostArray) -> Header:
    if header == 0:
        return Header([], [], None, 0)
    if header not in head.rows:
        raise Refusal(f"row {header} (--header) is empty", f"第 {header} 行（--header）是空行")
    at = int(np.searchsorted(head.rows, header))
    rows = np.arange(at, at + 2 if naming[at + 1 : at + 2].any() else at + 1)
    return read_header(head.take(rows).lines(), head.rows[rows].tolist(), numeric, numeric, fixed=True)


def _guess_header(
    head: CellBlock, types: CellTypes, numeric: HostArray, record: HostArray, naming: HostArray
) -> Header:
    """Return the header above the first record. `record` marks the rows of numbers, and `naming` those of names."""
    used = types.filled[record].mean(axis=0) >= 0.5
    first = _first_record(head.rows, types, used, record, naming)
    names = np.flatnonzero(naming[:first])
    filled = types.filled[:, used].sum(axis=1)
    named = len(names) > 0 and types.filled[names[-1], numeric].all() and head.rows[names[-1]] + 1 == head.rows[first]
    counting = len(names) > 0 and is_column_numbering(types, first, used) and (named or naming[:first].sum() > 1)
    years_below = are_years(types.values[first, numeric]).all() and not types.filled[first, used].all()
    if (years_below or not named) and not counting and is_number_header(types, first, numeric, record):
        names = np.append(names, [first, first + 1] if naming[first + 1] else first)
    # A lone cell is a title, unless the table has but one column to name.
    while len(names) and filled[names[-1]] < min(2, numeric.sum()) and not _is_subheader(head.rows, names, filled):
        names = names[:-1]
    if not len(names):
        titles = np.flatnonzero(types.number[: first + 1].any(axis=1) & ~naming[: first + 1])
        start = first if record[:first].any() else titles[0]
        return Header([], [], None, int(head.rows[start]) - 1)
    last = top = int(names[-1])
    while top > 0 and last - top + 1 < MAX_HEADER_ROWS and head.rows[top - 1] + 1 == head.rows[top]:
        top -= 1
    rows = np.arange(top, last + 1)
    found = read_header(head.take(rows).lines(), head.rows[rows].tolist(), numeric, used)
    return found._replace(after=int(head.rows[first])) if counting and last + 1 == first else found


def _is_subheader(rows: HostArray, names: HostArray, filled: HostArray) -> bool:
    """Return whether the last row of names is directly under a fuller one, as a single unit is."""
    return bool(len(names) > 1 and rows[names[-2]] + 1 == rows[names[-1]] and filled[names[-2]] > 1)


def _first_record(rows: HostArray, types: CellTypes, used: HostArray, record: HostArray, naming: HostArray) -> int:
    """Return the first record of the main table, below details such as "Rows: 90" and any small summary."""
    records = np.flatnonzero(record)
    first, widths = int(records[0]), types.filled[:, used].sum(axis=1)
    for at in np.flatnonzero(naming):
        above = records[records < at]
        if len(above) > max(PREAMBLE_SHARE * len(records), 1) and widths[above].max() >= used.sum():
            break
        if first < at < records[-1] and widths[at] >= max(2, used.sum() - 1):
            apart = rows[at] - rows[above[-1]] > at - above[-1]
            narrower = widths[above].max() < widths[at] and not (widths[:first] >= widths[at]).any()
            repeated = (types.texts[:at] == types.texts[at]).all(axis=1).any()
            if (apart or narrower) and not repeated and (narrower or 2 * len(above) < len(records)):
                first = int(records[len(above)])
    return first


def _row_range(rows: list[int]) -> Text:
    if len(rows) == 1:
        return Text(f"row {rows[0]}", f"第 {rows[0]} 行")
    return Text(f"rows {rows[0]}–{rows[-1]}", f"第 {rows[0]}–{rows[-1]} 行")


def _notes(header: Header, titles: HostArray) -> list[Text]:
    notes = []
    if len(titles):
        span = _row_range(titles.tolist())
        notes.append(Text(f"Passed over {span.en}, above the table.", f"已略过表格上方的{span.zh}。"))
    if not header.rows:
        notes.append(Text("No row names the columns, so they are x1, x2, …", "没有表头，各列依次记为 x1、x2……"))
    elif header.rows != [1] or any(label.isdecimal() for label in header.labels):
        span = _row_range(header.rows)
        notes.append(Text(f"The columns are named in {span.en}.", f"表头在{span.zh}。"))
    if header.units:
        notes.append(Text(f"Row {header.units} gives units.", f"第 {header.units} 行是单位。"))
    return notes
