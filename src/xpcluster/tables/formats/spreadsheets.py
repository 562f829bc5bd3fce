"""Read xlsx, xls and ods files: choose the sheet, and give its cells."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

import numpy as np
import python_calamine as calamine

from xpcluster._utils.text import Refusal, Text, language_of
from xpcluster.tables.cells.cell_block import CellSource, Row, block_of, head_of
from xpcluster.tables.columns.role_rules import Role
from xpcluster.tables.columns.roles import find_roles
from xpcluster.tables.formats.spreadsheet_size import check_size
from xpcluster.tables.layout.header_search import find_layout
from xpcluster.tables.read_options import ReadOptions, listing, name_finder, normalize_name

# A sheet with fewer numbers than this share of the fullest is a cover, a summary or a list of codes.
MIN_SHEET_SHARE = 0.25
ENOUGH_COLUMNS = 3  # More columns of numbers do not make a sheet likelier to be the data.
DAMAGE = (calamine.CalamineError, BadZipFile, zlib.error, ExpatError, EOFError, ValueError, RuntimeError, OverflowError)


class Sheet(CellSource):
    def __init__(self, cells: calamine.CalamineSheet, header: int | None) -> None:
        self.sheet, self._cells = cells.name, cells
        self.head = block_of(head_of(self.rows(), header), cells.end[1] + 1 if cells.end else 0)

    def rows(self) -> Iterator[Row]:
        if self._cells.start is None:
            return
        # calamine gives the empty rows above the first value, but not the empty columns to its left.
        margin = [None] * self._cells.start[1]
        for number, row in enumerate(self._cells.iter_rows(preserve_errors=True, empty_as_none=True), 1):
            if row.count(None) < len(row):
                cells: list[Any] = row
                if calamine.CellError in map(type, row):
                    cells = [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
                yield number, margin + cells

    def score(self, options: ReadOptions) -> tuple[bool, float]:
        """Return whether the sheet has the columns that were asked for, and about how many measurements it has."""
        if not len(self.head) or (options.header and options.header not in self.head.rows):
            return False, 0
        layout = find_layout(self.head, options.header)
        wanted = {normalize_name(name) for name in options.columns or []}
        named = bool(wanted) and wanted <= {normalize_name(label) for label in layout.labels}
        dense = len(self.head) / (self.head.rows[-1] - self.head.rows[0] + 1)
        below = np.flatnonzero(self.head.rows > layout.after)
        labels = [*layout.labels, *[""] * self.head.width][: self.head.width]
        roles = find_roles(self.head, below, labels, options.decimal, None).roles if len(below) else []
        least = 0.01 + options.text  # A table of text is still better than an empty sheet.
        per_row = min(max(layout.record_share * roles.count(Role.NUMBER), least), ENOUGH_COLUMNS)
        return named, self._cells.height * dense * per_row


def open_sheet(path: Path, options: ReadOptions) -> Sheet:
    """Return the sheet that the options name, or else the first visible one with enough data."""
    try:
        with path.open("rb") as file:
            if file.read(2) == b"PK":
                check_size(path)
            file.seek(0)
            # From the open file, calamine goes by the content and not by the name.
            return _choose(calamine.CalamineWorkbook.from_filelike(file), options)
    except Refusal:
        raise
    except BaseException as error:
        # A panic in Rust comes as a BaseException whose class cannot be imported.
        if not isinstance(error, DAMAGE) and type(error).__name__ != "PanicException":
            raise
        raise Refusal(
            "the workbook is damaged, cut short or protected by a password; open it and save a copy without one",
            "工作簿已损坏、不完整或设有密码；请打开后另存一份不带密码的副本",
        ) from error


def _choose(book: calamine.CalamineWorkbook, options: ReadOptions) -> Sheet:
    def load(name: str) -> Sheet:
        return Sheet(book.get_sheet_by_name(name, load_merged_cells=False), options.header)

    if options.sheet is not None:
        sheet = load(_sheet_name(book.sheet_names, options.sheet))
        if not len(sheet.head):
            raise Refusal(f'the sheet "{sheet.sheet}" is empty', f"工作表“{sheet.sheet}”为空，没有数据")
        return sheet
    tabs = [tab for tab in book.sheets_metadata if tab.typ == calamine.SheetTypeEnum.WorkSheet]
    hidden = [tab.name for tab in tabs if tab.visible != calamine.SheetVisibleEnum.Visible]
    sheets = [sheet for tab in tabs if tab.name not in hidden and len((sheet := load(tab.name)).head)]
    if not sheets:
        raise Refusal(
            "the workbook is empty"
            + (f", but for hidden sheets ({listing(hidden)}); --sheet reads one" * bool(hidden)),
            "工作簿为空，没有数据" + (f"；另有隐藏的工作表（{listing(hidden)}），可用 --sheet 读取" * bool(hidden)),
        )
    if len(sheets) == 1:
        return sheets[0]
    scores = [sheet.score(options) for sheet in sheets]
    named, most = max(scores)
    pairs = list(zip(sheets, scores, strict=True))
    chosen = next(sheet for sheet, score in pairs if score >= (named, MIN_SHEET_SHARE * most))
    if others := [str(sheet.sheet) for sheet, (_, score) in pairs if sheet is not chosen and score >= ENOUGH_COLUMNS]:
        en = f'Read the sheet "{chosen.sheet}". There are numbers in {listing(others)} too; --sheet chooses.'
        zh = f"读取的是工作表“{chosen.sheet}”。{listing(others)} 中也有数据，可用 --sheet 选择。"
        chosen.notes = [Text(en, zh)]
    return chosen


def _sheet_name(names: list[str], wanted: str | int) -> str:
    if (place := name_finder(names)(wanted)) is None:
        raise Refusal(
            f'there is no sheet "{wanted}" (--sheet); the sheets are {listing(names)}',
            f"找不到工作表“{wanted}”（--sheet）；现有的工作表是：{listing(names)}",
            language_of(*names),
        )
    return names[place]
