"""Parse the rows of a well-formed text file with polars, at its full speed."""

import inspect
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from xpcluster._utils.arrays import HostArray, slices
from xpcluster.tables.cells import words
from xpcluster.tables.cells.cell_block import CellBlock
from xpcluster.tables.formats.decoding import Bytes, Decoded

LONG_ROWS = 20_000  # In a longer table, a column of text is too costly to keep only for cells such as NA.
CHUNK_BYTES = 1 << 18  # Stays in the cache.
LONE_RETURN = re.compile(rb"\r[^\n]")
# Rows may end early. polars 1 allows that by itself, and has no such option.
SHORT_ROWS: dict[str, Any] = dict.fromkeys({"missing_columns"} & {*inspect.signature(pl.read_csv).parameters}, "insert")


def read_bulk(
    file: Decoded, separator: str, width: int, first: int, plain: Sequence[int], mark: str | None
) -> CellBlock | None:
    """Return the rows from line `first` on, with the columns `plain` as numbers; None if polars cannot split them."""
    data, start = file.data, 0
    if not separator.isascii() or LONE_RETURN.search(data[:CHUNK_BYTES]):
        return None
    for _ in range(first - 1):
        start = data.find(b"\n", start) + 1
    # polars takes any point for a decimal one, even where it is told of commas.
    if mark != "." and (data.find(b".", start) >= 0 or mark == separator):
        plain = []
    source = data if isinstance(data, bytes) else file.path.absolute()
    frame = _parse(source, separator, width, plain, skip=first - 1, commas=mark == ",")
    if frame is None:
        return None
    numbers = {j: frame.to_series(j) for j in plain}
    texts = {j: column for j, column in enumerate(frame) if j not in numbers and column.count()}
    spans = np.ones(frame.height, np.int64)  # How many lines each row has.
    for column in texts.values():
        if column.str.join().str.contains("\n", literal=True).item():  # A third of the time of asking each cell.
            spans += column.str.count_matches("\n", literal=True).fill_null(0).to_numpy()
    block = CellBlock(first + np.cumsum(spans) - spans, width, numbers, texts)

    # A cell that is no plain number has become null, so its row is parsed again as text.
    if nulls := {j: column.is_null().arg_true().to_numpy() for j, column in numbers.items() if column.has_nulls()}:
        rows = np.unique(np.concatenate([[0], *nulls.values()]))  # With row 0, the text starts with no blank line.
        lines = _take_lines(data, block.rows[rows], spans[rows])
        written = None if LONE_RETURN.search(lines) else _parse(lines, separator, width)
        if written is None or written.height != len(rows):
            return None
        _restore_texts(block, nulls, rows, written)
    return block


def _parse(
    source: bytes | Path, separator: str, width: int, plain: Sequence[int] = (), skip: int = 0, commas: bool = False
) -> pl.DataFrame | None:
    """Return the columns `plain` as floats and the others as text, or None if the text is malformed."""
    schema = {str(j): pl.String() for j in range(width)} | {str(j): pl.Float64() for j in plain}
    # With a stray quote polars warns, and may have split the rows wrongly.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            frame = pl.read_csv(
                source,
                has_header=False,
                separator=separator,
                skip_lines=skip,
                schema=schema,
                ignore_errors=bool(plain),
                decimal_comma=commas and bool(plain),
                glob=False,
                **SHORT_ROWS,
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None
    return None if any("CSV malformed" in str(warning.message) for warning in caught) else frame


def _take_lines(data: Bytes, firsts: HostArray, counts: HostArray) -> bytes:
    """Return runs of lines, given the number of each run's first line and how many it has."""
    codes = np.frombuffer(data, np.uint8)
    ends = (np.flatnonzero(codes[at] == ord("\n")) + at.start + 1 for at in slices(len(codes), CHUNK_BYTES))
    offsets = np.concatenate([[0], *ends, [len(codes)]])
    starts, stops = offsets[firsts - 1], offsets[firsts - 1 + counts]
    return b"".join(data[start:stop] for start, stop in zip(starts, stops, strict=True))


def _restore_texts(block: CellBlock, nulls: dict[int, HostArray], rows: HostArray, written: pl.DataFrame) -> None:
    """Give the block the text of the cells whose numbers are null. `written` has the `rows` as text."""
    unparsed = {j: np.isin(rows, positions) for j, positions in nulls.items()}
    # NA says no more than an empty cell, unless the row would seem blank without it.
    keeps_na = (sum(unparsed.values()) == len(block.numbers)) | (len(block) <= LONG_ROWS)
    for j, is_null in unparsed.items():
        cells = written.to_series(j).fill_null("")
        is_na = cells.str.contains(f"(?i)^{words.NO_NUMBER}$").to_numpy()
        keep = is_null & (cells.str.strip_chars() != "").to_numpy() & (keeps_na | ~is_na)
        if keep.any():
            empty = pl.repeat(None, len(block), dtype=pl.String, eager=True)
            block.texts[j] = empty.scatter(rows[keep], cells.filter(keep))
