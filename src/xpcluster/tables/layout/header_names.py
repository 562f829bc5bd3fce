"""Read one label for each column from a header of one or more rows."""

import re
import unicodedata
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster.tables.cells.numerals import POWERS, UNITS

UNIT_WORDS = {
    word.lower() for words in (*UNITS, *POWERS, "- — unit units einheit 单位 count degc") for word in words.split()
}
UNIT_FORM = re.compile(r"[(\[].*[)\]]|[^/]{1,6}/[^/]{1,6}|.{0,4}[°%‰].{0,4}|[万亿千百]+[元人吨件个次台户]")


class Header(NamedTuple):
    labels: list[str]
    rows: list[int]  # Those that the names come from.
    units: int | None
    after: int  # The number of its last row.


def read_header(
    lines: list[list[str]], rows: list[int], numeric: HostArray, used: HostArray, fixed: bool = False
) -> Header:
    """Return the header in adjacent `lines`. Titles may come first, and units last.

    If `fixed`, the user has said that the first line has the names.
    """
    lines = [[_one_line(cell) for cell in line] for line in lines]
    columns = np.flatnonzero(used | numeric).tolist()
    while len(lines) > 1 and not fixed and any(_is_title(line, columns) for line in lines[:-1]):
        lines, rows = lines[1:], rows[1:]
    after, units = rows[-1], None
    if len(lines) > 1:
        upper = _lowest_names(lines[:-1])
        if _is_unit_row(lines[-1], upper, numeric, columns):
            lines, rows, units = lines[:-1], rows[:-1], rows[-1]
        elif fixed or (_is_full_header(upper, columns) and not _is_second_header(lines[-1], numeric, columns)):
            lines, rows, after = lines[:-1], rows[:-1], rows[-2]  # A record with words for numbers.
    labels = _lowest_names(lines)
    for level in reversed(lines[:-1]):
        counts = Counter(labels)
        for j, group in enumerate(_fill_right(level)):
            if labels[j] and counts[labels[j]] > 1 and group != labels[j]:
                labels[j] = f"{group} {labels[j]}".strip()
    if labels:
        labels[0] = re.sub(r"^# (?!of\b)", "", labels[0])  # NumPy writes its header as a comment.
    return Header(labels, rows, units, after)


def _one_line(cell: str) -> str:
    cell = re.sub(r"\r?\n(?=[一-鿿（])", "", cell.replace("\0", ""))  # Chinese has no spaces to break at.
    return " ".join(cell.split())


def _is_title(line: list[str], columns: list[int]) -> bool:
    filled = [j for j, cell in enumerate(line) if cell]
    alone = len(filled) <= 1 and all(j <= columns[0] for j in filled)
    return alone or (len(filled) < len(columns) and any(re.search("[:：]", line[j]) for j in filled))


def _lowest_names(lines: list[list[str]]) -> list[str]:
    """Return the last name in each column. A cell that is merged downwards has its text at the top."""
    return [next((cell for cell in reversed(cells) if cell), "") for cells in zip(*lines, strict=True)]


def _fill_right(line: list[str]) -> list[str]:
    """Copy each name into the empty cells on its right, which are merged with it."""
    return list(accumulate(line, lambda left, cell: cell or left, initial=""))[1:]


def _is_full_header(line: list[str], columns: list[int]) -> bool:
    names = [line[j] for j in columns]
    return all(names) and len(set(names)) == len(names)


def _is_second_header(line: list[str], numeric: HostArray, columns: list[int]) -> bool:
    """Return whether a row under a full header is another header, perhaps in a second language."""
    cells = [line[j] for j in np.flatnonzero(numeric)]
    return len(cells) > 1 and _is_full_header(line, columns) and all(re.search(r"[^\W\d]", cell) for cell in cells)


def _is_unit_row(line: list[str], upper: list[str], numeric: HostArray, columns: list[int]) -> bool:
    if any(line[j] and not upper[j] for j in np.flatnonzero(numeric)):
        return False
    cells = [unicodedata.normalize("NFKC", cell).lower() for cell in np.array(line, dtype=object)[numeric] if cell]
    known = sum(cell in UNIT_WORDS or bool(UNIT_FORM.fullmatch(cell)) for cell in cells)
    # Whatever its words, a row that says nothing of the text columns under a full header is about the numbers.
    only_over_numbers = _is_full_header(upper, columns) and not any(line[j] for j in columns if not numeric[j])
    return 2 * known >= len(cells) or (only_over_numbers and not all(line[j] for j in columns))
