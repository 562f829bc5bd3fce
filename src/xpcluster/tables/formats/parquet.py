"""Read a Parquet file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from xpcluster._utils.text import Refusal
from xpcluster.tables.cells.cell_block import HEAD_ROWS, CellBlock, CellSource, Row, as_integers


class Parquet(CellSource):
    mark = "."

    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                frame = pl.read_parquet(file)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise Refusal("the Parquet file is damaged or cut short", "Parquet 文件已损坏或不完整") from error
        if frame.is_empty():
            raise Refusal("the Parquet file has no rows of data", "Parquet 文件中没有数据行")
        self.frame = frame
        self._cells = pl.DataFrame([_as_cell_type(column) for column in frame])
        columns = list(enumerate(self._cells))
        numbers = {j: column for j, column in columns if column.dtype.is_numeric()}
        texts = {j: column.cast(pl.String) for j, column in columns if j not in numbers}
        # A float cannot tell long IDs apart, but their digits can.
        long = [j for j, column in numbers.items() if column.dtype.is_integer() and (column >= 2.0**53).any()]
        texts |= {j: numbers.pop(j).cast(pl.String) for j in long}
        self._block = CellBlock(np.arange(1, frame.height + 1), frame.width, numbers, texts)
        self.head = self._block.take(np.arange(min(HEAD_ROWS, frame.height)))

    def body(self, after: int, plain: Sequence[int], mark: str | None) -> CellBlock:
        return self._block

    def rows(self) -> Iterator[Row]:
        return enumerate(self._cells.iter_rows(), 1)


def _as_cell_type(column: pl.Series) -> pl.Series:
    """Return the column in a type that a spreadsheet's cell can hold."""
    kind = column.dtype
    if kind.is_float() or kind.is_decimal():
        return as_integers(column) if kind.is_decimal() else column.cast(pl.Float64)
    if isinstance(kind, pl.Datetime):
        return column.dt.replace_time_zone(None)
    if kind.is_integer() or kind in (pl.String, pl.Boolean, pl.Date, pl.Time):
        return column
    if kind in (pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String)
    return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
