"""Check the options of `read_table`, and match and quote the names that a user gives."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from xpcluster._utils.text import Refusal

Fill: TypeAlias = str | float | Mapping[str, float] | None

MAX_LISTED = 40  # Names in a message: a few lines of a terminal.
MAX_QUOTE_LETTERS = 40  # Enough of a cell to find it by.


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | int | None
    columns: list[str] | None
    exclude: list[str]
    id_column: str | None
    class_column: str | None
    text: bool
    levels: Mapping[str, Sequence[str]]
    fill: Fill
    header: int | None
    decimal: str | None
    separator: str | None
    encoding: str | None
    variable: str | None
    least_rows: int

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise Refusal('--decimal must be "." or ","', '--decimal 只能是 "." 或 ","')
        if not isinstance(self.fill, Mapping) and self.fill not in (None, "keep", "mean", "median", 0):
            raise Refusal("--fill must be keep, mean, median or 0", "--fill 只能是 keep、mean、median 或 0")
        if self.header is not None and self.header < 0:
            raise Refusal("--header must be a row's number, or 0 for none", "--header 应为行号；没有表头时用 0")
        if self.columns == []:
            raise Refusal("--columns names no column", "--columns 没有指定任何列")


def name_finder(names: Sequence[str], first: int = 0) -> Callable[[str | int], int | None]:
    """Return a function that gives the position of a column or a sheet, or None if there is no such one.

    It takes an exact name; else a name that is alike but for case and spaces; else a number from 1.
    """
    positions: dict[str | int, int] = {j - first + 1: j for j in range(first, len(names))}
    positions |= {name: j for j, name in enumerate(names)}
    keys = [normalize_name(name) for name in names]
    uses = Counter(keys)
    alike = {str(j - first + 1): j for j in range(first, len(names))}
    alike |= {key: j for j, key in enumerate(keys) if uses[key] == 1}
    return lambda name: positions.get(name, alike.get(normalize_name(name)) if isinstance(name, str) else None)


def normalize_name(name: str) -> str:
    """Return a name without its case, spaces and full-width forms."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def listing(names: Sequence[str]) -> str:
    return ", ".join([*names[:MAX_LISTED], "…"] if len(names) > MAX_LISTED else names)


def quoted(cell: str) -> str:
    """Return a cell as one short line, with no control characters for a terminal to obey."""
    line = "".join(letter for letter in " ".join(cell[: 4 * MAX_QUOTE_LETTERS].split()) if letter.isprintable())
    return line if len(line) <= MAX_QUOTE_LETTERS else line[: MAX_QUOTE_LETTERS - 1] + "…"
