"""The common form of a file's cells, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeAlias

import numpy as np
import polars as pl

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Text
from xpcluster.tables.table import Cell

Row: TypeAlias = tuple[int, Sequence[Cell]]

HEAD_ROWS = 200  # Room for an instrument's preamble, and enough records below it to outvote it.
HEAD_CELLS = 50_000  # A wide table shows its layout in fewer rows,
MIN_HEAD_ROWS = 30  # but still needs these.


@dataclass(frozen=True)
class CellBlock:
    """Rows of cells, kept by column. A cell is in `numbers` if the format says that it is one, else in `texts`."""

    rows: HostArray  # The file's own numbers.
    width: int
    numbers: dict[int, pl.Series]
    texts: dict[int, pl.Series]

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: HostArray) -> "CellBlock":
        def taken(columns: dict[int, pl.Series]) -> dict[int, pl.Series]:
            # As one frame: a call for each of a thousand columns costs more than the work.
            frame = pl.DataFrame({str(j): column for j, column in columns.items()})
            return dict(zip(columns, frame[positions].get_columns(), strict=True)) if columns else {}

        return CellBlock(self.rows[positions], self.width, taken(self.numbers), taken(self.texts))

    def cells(self, j: int, positions: HostArray) -> HostArray:
        """Return some cells of a column as stripped text, with "" for an empty one."""
        numbers, texts = ({j: part[j].gather(positions)} if j in part else {} for part in (self.numbers, self.texts))
        column = CellBlock(self.rows[positions], self.width, numbers, texts).text(j)
        return column.str.strip_chars().fill_null("").to_numpy()

    def text(self, j: int) -> pl.Series:
        """Return a column as text. Whole numbers have no decimal point."""
        if j not in self.numbers:
            return self.texts[j] if j in self.texts else pl.repeat(None, len(self), dtype=pl.String, eager=True)
        written = self.numbers[j].cast(pl.String).str.strip_suffix(".0")
        return written.fill_null(self.texts[j]) if j in self.texts else written

    def lines(self) -> list[list[str]]:
        """Return every row as text, with "" for an empty cell."""
        columns = [[""] * len(self)] * self.width
        for j, texts in self.texts.items():
            columns[j] = [(text or "").strip() for text in texts.to_list()]
        for j, numbers in self.numbers.items():
            pairs = zip(numbers.to_list(), columns[j], strict=True)
            columns[j] = [text if number is None else str(number).removesuffix(".0") for number, text in pairs]
        return [list(line) for line in zip(*columns, strict=True)]


class CellSource(ABC):
    """An open file of cells. To add a format, derive a class from this one and name it in `tables.reading`."""

    head: CellBlock  # The first rows.
    notes: Sequence[Text] = ()
    sheet: str | None = None
    frame: pl.DataFrame | None = None  # If the format gives each column a name and a type.
    typed = True  # Whether the format tells numbers from text. If not, a stray separator can shift a row's cells.
    mark: str | None = None  # The decimal mark that the format suggests.

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """Yield the rows as the file has them. Blank ones may be missing."""

    def body(self, after: int, plain: Sequence[int], mark: str | None) -> CellBlock:
        """Return all rows below row `after`. In the head, the columns `plain` are plain numbers with that `mark`."""
        return block_of([row for row in self.rows() if row[0] > after], self.head.width)


def as_integers(numbers: pl.Series) -> pl.Series:
    """Return a column as integers if that changes no value, and else as floats."""
    whole = numbers.cast(pl.Int64, strict=False)
    exact = whole.null_count() == numbers.null_count() and (whole == numbers).all()
    return whole if exact else numbers.cast(pl.Float64)


def is_blank(cells: Sequence[Cell]) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def head_of(rows: Iterable[Row], header: int | None) -> list[Row]:
    """Return the first rows that are not blank. They always go on below a `header` that the user has given."""
    head: list[Row] = []
    count = cells = 0
    for number, row in rows:
        if count >= HEAD_ROWS or (count >= MIN_HEAD_ROWS and cells >= HEAD_CELLS):
            break
        if not is_blank(row):
            head.append((number, row))
            if number > (header or 0):
                count, cells = count + 1, cells + len(row)
    return head


def block_of(rows: Sequence[Row], width: int = 0) -> CellBlock:
    """Return rows of Python values as a block, at least `width` columns wide."""
    numbers, texts = {}, {}
    for j, cells in enumerate(zip_longest(*(row for _, row in rows))):
        width = max(width, j + 1)
        kinds = set(map(type, cells))
        if kinds & {int, float}:
            numbers[j] = pl.Series([cell if type(cell) in (int, float) else None for cell in cells], dtype=pl.Float64)
        if kinds - {int, float, type(None)}:
            written = [None if cell is None or type(cell) in (int, float) else str(cell) or None for cell in cells]
            if any(written):
                texts[j] = pl.Series(written, dtype=pl.String)
    return CellBlock(np.array([number for number, _ in rows], dtype=np.int64), width, numbers, texts)
