"""Tell records from the other rows below the header: blanks, notes, repeated headers, totals, another table."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Text
from xpcluster.tables.cells import words
from xpcluster.tables.cells.cell_block import CellBlock, CellSource
from xpcluster.tables.cells.cell_types import classify_cells, matches_fully
from xpcluster.tables.columns.feature_matrix import FeatureMatrix, missing_cells
from xpcluster.tables.columns.role_rules import Role
from xpcluster.tables.columns.roles import Roles
from xpcluster.tables.layout.header_search import Layout
from xpcluster.tables.layout.totals import TotalLabel, find_totals
from xpcluster.tables.read_options import quoted

TOTAL = Text("a total or an average of other rows", "合计或平均值等汇总行")
OTHER_TABLE = Text(
    "part of another table further down (--header chooses one)", "属于下方的另一张表（可用 --header 选择）"
)
SHIFTED = Text("has more cells than the table has columns", "单元格比表格的列数多")
FOOTER = Text("a note below the table", "表格下方的附注")
MAX_FOOTER_ROWS = 30  # Rows from the end.
MAX_TITLE_ROWS = 3  # The blank row that sets a second table apart is within this many rows of its header.
MAX_REPEATED_ROWS = 6  # Rows of title and header that a printout repeats.


class Records(NamedTuple):
    mask: HostArray
    skipped: dict[int, Text]  # By position: other rows that are worth listing, and records whose cells are shifted.


def find_records(
    source: CellSource, block: CellBlock, matrix: FeatureMatrix, columns: list[int], roles: Roles, layout: Layout
) -> Records:
    """Return which rows are records, and set the others to NaN in `matrix`, which holds the `columns`."""
    values, mask = matrix.values, np.ones(len(block), bool)
    others: dict[int, Text] = {}
    mask[_repeated_headers(block, layout.above[-MAX_REPEATED_ROWS:])] = False
    numberless = _rows_without_numbers(block, matrix)
    has_numbers = mask.copy()
    has_numbers[numberless if columns else []] = False
    last = len(block) - 1 - int(np.argmax(has_numbers[::-1])) if len(block) else 0
    # Parquet has no blank rows or notes, only records without values.
    numberless = numberless[mask[numberless] & (source.frame is None)]
    blank, full = set(), roles.mostly_filled.sum()
    for at, line in zip(numberless.tolist(), block.take(numberless).lines(), strict=True):
        cells = [cell for cell in line if cell]
        labelled = roles.id is not None and line[roles.id] and at < last
        if not cells or cells[0].startswith(("```", "% ", "# ", "\x1a")):
            mask[at] = False
            blank.add(at)
        elif _starts_table(block, at, line, columns, blank) and has_numbers[:at].any() and at < last:
            rest = np.flatnonzero(mask[at:] & has_numbers[at:]) + at
            others |= dict.fromkeys([at, *rest.tolist()], OTHER_TABLE)
            mask[at:] = False
            break
        elif not labelled and (len(cells) == 1 < full or 2 * len(cells) < full or (at > last and _is_signature(cells))):
            mask[at] = False
            others[at] = Text(f'has no numbers: "{quoted(cells[0])}"', f"没有数值：“{quoted(cells[0])}”")
    values[~mask] = np.nan  # Only records count in the sums.
    live = np.flatnonzero(mask & has_numbers)
    missing = missing_cells(values, np.union1d(matrix.incomplete, np.flatnonzero(~mask)))
    totals = find_totals(values, missing, live, _total_labels(block, columns, roles))
    totals = np.union1d(totals, _trailing_statistics(block, live[-MAX_FOOTER_ROWS:], totals))
    mask[totals] = False
    others |= dict.fromkeys(totals.tolist(), TOTAL)
    footer = _footer(block, values, mask, has_numbers)
    mask[footer] = False
    others |= dict.fromkeys(footer, FOOTER)
    width = 1 + max(
        (j for j in range(block.width) if any(layout.labels[j : j + 1]) or roles.mostly_filled[j]), default=0
    )
    return Records(mask, others | dict.fromkeys([] if source.typed else _shifted_rows(block, width, mask), SHIFTED))


def _trailing_statistics(block: CellBlock, last: HostArray, totals: HostArray) -> HostArray:
    """Return the last rows, such as SD or N, if they follow a total. Alone, such words prove nothing."""
    summing = np.isin(last, totals)
    if not summing.any():
        return last[:0]
    firsts = pl.DataFrame({"text": [next(filter(None, line), "") for line in block.take(last).lines()]})
    named = firsts.select(matches_fully(words.FURTHER_STATISTIC, _letters_only())).to_series().to_numpy()
    closing = np.logical_and.accumulate((summing | named)[::-1])[::-1]
    return np.extract(np.logical_or.accumulate(summing & closing), last)


def _letters_only() -> pl.Expr:
    return pl.col("text").str.replace_all(r"[(（][^()（）]*[)）]|[\s\p{P}]", "")


def _is_signature(cells: list[str]) -> bool:
    """Return whether a row is like "Made by: Li", "Checked by: Wang"."""
    return any(re.search(r"\D[:：]", cell) for cell in cells)


def _footer(block: CellBlock, values: HostArray, records: HostArray, has_numbers: HostArray) -> list[int]:
    """Return the last rows, if a blank row or a total is above them and most of their numbers are missing."""
    start = max(0, len(block) - MAX_FOOTER_ROWS)
    rows = start + np.flatnonzero(records[start:] & has_numbers[start:])
    sparse = 2 * np.isnan(values[rows]).sum(axis=1) > values.shape[1]
    after_gap = np.flatnonzero(np.diff(block.rows[rows]) > 1) + 1
    return next((rows[at:].tolist() for at in after_gap if sparse[at:].all() and not sparse[at - 1]), [])


def _repeated_headers(block: CellBlock, above: list[list[str]]) -> list[int]:
    found = []
    for line in above:
        j = next((j for j, cell in enumerate(line) if cell), 0)
        same = block.texts[j] == line[j] if j in block.texts else None
        if j in block.numbers and line[j].isdecimal():
            equal = block.numbers[j] == float(line[j])
            same = equal if same is None else same.fill_null(False) | equal
        if same is not None and same.any():
            rows = same.arg_true().to_numpy()
            padded = line + [""] * (block.width - len(line))
            found += [at for at, cells in zip(rows.tolist(), block.take(rows).lines(), strict=True) if cells == padded]
    return found


def _rows_without_numbers(block: CellBlock, matrix: FeatureMatrix) -> HostArray:
    """Return the rows with no number among the features; in a table of text, with one cell at most."""
    if matrix.values.shape[1]:
        return np.extract(np.isnan(matrix.values[matrix.incomplete]).all(axis=1), matrix.incomplete)
    filled = np.zeros(len(block), np.intp)
    for column in (*block.texts.values(), *block.numbers.values()):
        filled += column.is_not_null().to_numpy()
    return np.flatnonzero(filled <= 1)


def _starts_table(block: CellBlock, at: int, line: list[str], columns: list[int], blank: set[int]) -> bool:
    """Return whether a row is another table's header: different words over the numbers, after a blank row."""
    names = [line[j] for j in columns if line[j]]
    if len(names) < 2 or len(set(names)) < len(names):
        return False
    start = max(0, at - MAX_TITLE_ROWS)
    apart = block.rows[at] - block.rows[start] > at - start or not blank.isdisjoint(range(start, at))
    return bool(apart and classify_cells(block.take(np.array([at]))).word[0, columns].sum() == len(names))


def _total_labels(block: CellBlock, columns: list[int], roles: Roles) -> HostArray:
    """Return a `TotalLabel` for each row, from its text."""
    labels = np.zeros(len(block), np.int8)
    naming = [
        j
        for j in range(block.width)
        if roles.mostly_filled[j] and j not in columns and roles.roles[j] != Role.FREE_TEXT
    ]
    for j in naming:
        parts = [part[j] for part in (block.numbers, block.texts) if j in part]
        if roles.roles[j] not in (Role.CATEGORY, Role.BOOLEAN) and all(part.has_nulls() for part in parts):
            labels[np.all([part.is_null().to_numpy() for part in parts], axis=0)] = TotalLabel.HINT
    first, measured = min(columns, default=block.width), set(columns)
    for j, texts in block.texts.items():
        if j > first and j in measured:
            continue
        hinted = pl.first().str.contains_any(words.TOTAL_PARTS, ascii_case_insensitive=True)
        # Streamed, the search runs on every core.
        if not len(rows := texts.to_frame().lazy().select(hinted).collect(engine="streaming").to_series().arg_true()):
            continue
        # Right of the numbers the word may be a remark, unless it is the row's name.
        leads = j <= first or j == roles.id
        word = _letters_only()
        label = (
            pl.when(matches_fully(words.SURE_TOTAL, word))
            .then(int(TotalLabel.SURE))
            .when(matches_fully(words.LIKELY_TOTAL, word))
            .then(int(TotalLabel.LIKELY))
            .when(matches_fully(words.STATISTIC, word))
            .then(int(TotalLabel.STATISTIC))
            .otherwise(matches_fully(f".*{words.TOTAL_HINT}.*", word).cast(pl.Int32))
        )
        found = pl.DataFrame({"text": texts.gather(rows)}).select(label).to_series().to_numpy()
        at = rows.to_numpy()
        labels[at] = np.maximum(labels[at], found if leads else np.minimum(found, TotalLabel.HINT))
    return labels


def _shifted_rows(block: CellBlock, width: int, mask: HostArray) -> list[int]:
    """Return the records that run past the last column with a number. A remark with a comma does no harm."""
    beyond = [column.is_not_null().to_numpy() for j, column in block.texts.items() if j >= width]
    if not beyond:
        return []
    rows = np.flatnonzero(np.any(beyond, axis=0) & mask)
    types = classify_cells(block.take(rows))
    return list(rows[types.filled[:, width] & types.number[:, width - 1 :].any(axis=1)].tolist())
