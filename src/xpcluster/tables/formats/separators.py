"""Find what separates the cells of a text file, and split its lines."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from xpcluster._utils.text import Refusal

SPACES = " "
CANDIDATES = "\t;|,，；"  # A tie goes to the earlier: commas are also found inside numbers.
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": SPACES, "whitespace": SPACES, "comma": ",", "semicolon": ";"}
NO_SEPARATOR = "\x1f"  # For a file of one column.
TRIED_CELLS = 12  # Of each line.
MIN_CONSISTENCY = 0.8  # A separator that splits fewer lines alike than this share of what spaces do is no separator.
NUMBER = re.compile(r"[^\w;|,]{0,3}\d[\d.,']*(?:[ \xa0\u202f]\d{3}(?!\d)[\d.,]*)*(?:[eE][-+]?\d+)? ?[^\d\t;|,]{0,3}")
TWO_CELLS = re.compile(r"\d[\t;|]|[\t;|][-+]?\d|^[-+\d.]+ +[-+]?\d[\d.]*$")
COMMENT = re.compile(r"\s*(%|#|//)")


class SplitScore(NamedTuple):
    numbers: int  # Cells that look like one number, less those that look like two cells.
    lines: int  # Those with the commonest count of cells.
    width: int
    merged: bool


def split_rows(lines: Iterable[str], separator: str, padded: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the number of its first line. `padded` means that a space comes before opening quotes.

    A quote that is not closed properly is an ordinary letter, and does not swallow the lines after it.
    """
    source, again, number = iter(lines), deque[str](), 1
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(source, None)) is not None:
            taken.append(line)
            yield line

    while True:
        try:
            for row in csv.reader(feed(), delimiter=separator, skipinitialspace=padded, strict=True):
                yield number, row
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield number, taken[0].rstrip("\r\n").split(separator)
            again.extendleft(reversed(taken[1:]))
            number += 1
            taken.clear()


def split_spaces(line: str, width: int) -> list[str]:
    """Split a line at runs of spaces. A comment or a title stays whole, and names may hold single spaces."""
    if COMMENT.match(line):
        names = line.strip()[1:].split()
        is_header = line.lstrip().startswith("#") and len(names) == width  # As NumPy writes it.
        return names if is_header else [line.strip().replace("\t", " ")]
    line = line.partition(" % ")[0].partition(" # ")[0] if line.lstrip()[:1] in "+-.0123456789" else line
    cells = re.findall(r'"[^"]*"|\S+', line) if '"' in line else line.split()
    if len(cells) == width or not width:
        return cells
    if len(wide := re.split(r"\s{2,}|\t", line.strip())) == width:
        return wide
    return cells if len(cells) == width - 1 or any(map(NUMBER.fullmatch, cells)) else [" ".join(cells)]


def given_separator(name: str) -> str:
    separator = SEPARATOR_NAMES.get(name.lower(), name)
    if len(separator) != 1 or separator in '"\r\n':
        raise Refusal("--separator must be one character, tab or space", "--separator 应为单个字符、tab 或 space")
    return separator


def find_separator(lines: list[str], decimal: str | None) -> str:
    """Return the separator that gives the most cells that look like numbers, in lines of one length."""
    lines = [line for line in lines if not COMMENT.match(line)] or lines
    text = "".join(lines)
    scores = {mark: score_split(lines, mark) for mark in CANDIDATES if mark in text}
    if decimal == "," and '"' not in text:
        scores.pop(",", None)
    filled = sum(bool(line.strip()) for line in lines)
    scores = {mark: found for mark, found in scores.items() if found.width > 1}
    best = max(scores, key=lambda mark: scores[mark][:2], default=None)
    spaced = score_split(lines, SPACES)
    if best is None:
        return SPACES if spaced.width > 1 and spaced.numbers > 0 and 2 * spaced.lines >= filled else NO_SEPARATOR
    doubtful = scores[best].merged or scores[best].lines < MIN_CONSISTENCY * spaced.lines
    if doubtful and spaced.width > 1 and spaced[:2] > scores[best][:2]:
        return SPACES
    if best == "," and decimal is None:
        _refuse_one_column(lines)
    return best


def score_split(lines: list[str], separator: str) -> SplitScore:
    if separator == SPACES:
        rows = [split_spaces(line, 0) for line in lines if line.strip()]
    else:
        rows = [row for _, row in split_rows(lines, separator, padded=True) if any(cell.strip() for cell in row)]
    # Weighed by their digits, the rows of numbers outvote any titles and notes.
    votes = Counter[int]()
    for row in rows:
        votes[len(row)] += 4 if any(re.search(r"\d", cell) for cell in row[:TRIED_CELLS]) else 1
    width = max(votes, key=lambda count: (votes[count], count), default=0)
    alike = [row for row in rows if len(row) == width]
    cells = [cell.strip()[:40] for row in alike for cell in row[:TRIED_CELLS]]
    whole = [bool(NUMBER.fullmatch(cell)) for cell in cells]
    merged = sum(not number and bool(TWO_CELLS.search(cell)) for cell, number in zip(cells, whole, strict=True))
    return SplitScore(sum(whole) - merged, len(alike), width, merged > 0)


def _refuse_one_column(lines: list[str]) -> None:
    """Refuse one name above lines such as 12,5. It may be one column, or a title over two."""
    name, *rest = (line.strip() for line in lines if line.strip())
    if "," not in name and not NUMBER.fullmatch(name) and all(re.fullmatch(r"-?[\d.]+(,\d+)?", line) for line in rest):
        value = next(line for line in rest if "," in line)
        row = [line.strip() for line in lines].index(value) + 1
        raise Refusal(
            f'row {row}: "{value}" may be one number or two; use --decimal "," for one, or --separator "," for two',
            f'第 {row} 行的“{value}”可能是一个数，也可能是两个；一个用 --decimal ","，两个用 --separator ","',
        )
