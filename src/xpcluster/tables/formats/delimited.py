"""Read CSV and other text. Python splits the first lines, whatever their shape, and polars parses the rest."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from xpcluster._utils.text import Text
from xpcluster.tables.cells.cell_block import HEAD_ROWS, CellBlock, CellSource, Row, block_of, head_of
from xpcluster.tables.formats import pasted
from xpcluster.tables.formats.bulk_csv import read_bulk
from xpcluster.tables.formats.decoding import decode, not_text
from xpcluster.tables.formats.separators import (
    NUMBER,
    SPACES,
    find_separator,
    given_separator,
    score_split,
    split_rows,
    split_spaces,
)
from xpcluster.tables.read_options import ReadOptions

CHUNK_BYTES = 1 << 16
SNIFFED_LETTERS = 1 << 18  # The separator of a wide table shows in fewer lines.


class Delimited(CellSource):
    typed = False

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._file = decode(path, options.encoding)
        if options.encoding is None and (encoding := self._file.encoding) != "utf-8":
            en = f"The text was read as {encoding}; if names look wrong, --encoding gives another."
            self.notes = [Text(en, f"文本按 {encoding} 编码读取；若出现乱码，可用 --encoding 指定其他编码。")]
        lines = self._first_lines()
        separator = None if options.separator is None else given_separator(options.separator)
        declared = re.fullmatch(r'"?sep=(.)"?[\s,;]*', lines[0], re.IGNORECASE) if lines else None
        self._sep_lines = int(declared is not None)
        if separator is None and pasted.is_pasted("\n".join(line.rstrip() for line in lines)):
            text = "\n".join(line.rstrip() for line in self._lines())
            self._rewrite(pasted.as_lines(text, options.variable))
            separator, self.mark = "\t", "."
        else:
            separator = separator or (declared[1] if declared else find_separator(lines, options.decimal))
            # Who writes decimal commas does not put commas between cells; programs that put spaces write points.
            self.mark = "." if separator in (",", "，", SPACES) else None
        if separator == SPACES:
            width = score_split(lines, SPACES).width
            self._rewrite(["\t".join(split_spaces(line, width)) for line in self._lines()])
            separator = "\t"
        self._separator, self._padded = separator, any(f'{separator} "' in line for line in lines)
        self._tab_width = _tab_width(lines) if separator == "\t" else 0
        head = head_of(self._split(), options.header)
        self._short_header = _short_header_row(head)
        self.head = block_of([self._align_header(row) for row in head])

    def rows(self) -> Iterator[Row]:
        width, separator = self.head.width, self._separator
        for number, row in self._split():
            # One more column takes all that overflows, so a single endless line cannot widen every row.
            if len(row) > width:
                row[width:] = [separator.join(row[width:]).rstrip(separator)]
            if any(row):
                yield self._align_header((number, row))

    def body(self, after: int, plain: Sequence[int], mark: str | None) -> CellBlock:
        first = int(self.head.rows[self.head.rows > after][0])
        block = None if self._padded else read_bulk(self._file, self._separator, self.head.width, first, plain, mark)
        return super().body(after, plain, mark) if block is None else block

    def _lines(self) -> Iterator[str]:
        data = self._file.data
        start = len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0
        try:
            while start < len(data):
                end = data.find(b"\n", start + CHUNK_BYTES) + 1 or len(data)
                yield from io.StringIO(data[start:end].decode(), newline="")
                start = end
        except UnicodeError as error:
            raise not_text("UTF-8") from error

    def _first_lines(self) -> list[str]:
        lines, letters = [], 0
        for line in islice(self._lines(), HEAD_ROWS):
            lines.append(line)
            if (letters := letters + len(line)) > SNIFFED_LETTERS and len(lines) > 10:
                break
        return lines

    def _split(self) -> Iterator[tuple[int, list[str]]]:
        rows = islice(split_rows(self._lines(), self._separator, self._padded), self._sep_lines, None)
        return ((number, _single_tabs(row, self._tab_width)) for number, row in rows) if self._tab_width else rows

    def _align_header(self, row: Row) -> Row:
        return (row[0], ["", *row[1]]) if row[0] == self._short_header else row

    def _rewrite(self, lines: list[str]) -> None:
        self._file = self._file._replace(data="\n".join(lines).encode())


def _tab_width(lines: list[str]) -> int:
    """Return how many columns tab-separated lines have: as most do, unless one has more and none of them empty."""
    full = (len(row) for _, row in split_rows(lines, "\t") if all(row))
    return max(score_split(lines, "\t").width, max(full, default=0))


def _single_tabs(row: list[str], width: int) -> list[str]:
    """Return a row without its empty cells, if they are just what pushes its last number past the last column."""
    if len(row) > width and len(filled := [cell for cell in row if cell]) == width and NUMBER.fullmatch(row[-1]):
        return filled
    return row


def _short_header_row(head: list[Row]) -> int:
    """Return the number of a header row with no cell above the rows' names, as R writes it; else 0."""
    if len(head) < 3:
        return 0
    (number, names), *rest = head
    keys = [str(row[0]) for _, row in rest]
    fuller = len(names) > 1 and all(len(row) == len(names) + 1 and row[-1] for _, row in rest)
    if not fuller or any(NUMBER.fullmatch(str(name)) for name in names) or len(set(keys)) < len(keys):
        return 0
    counted = any(keys == [str(start + step) for step in range(len(keys))] for start in (0, 1))
    return number if counted or not any(map(NUMBER.fullmatch, keys)) else 0
