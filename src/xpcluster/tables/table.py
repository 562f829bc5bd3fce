"""The result of `read_table`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Language, Text

if TYPE_CHECKING:
    import polars as pl

Cell: TypeAlias = str | int | float | bool | date | datetime | time | timedelta | None


class Skipped(NamedTuple):
    row: int
    reason: Text


class Ignored(NamedTuple):
    column: str
    reason: Text


@dataclass(frozen=True)
class Original(ABC):
    """The user's own rows and columns, to be written out again beside the results."""

    names: list[str]  # One for each column, all different.
    height: int  # The number of the last row.
    header_row: int | None  # The number of the row that names the columns, if there is one.

    @property
    def width(self) -> int:
        return len(self.names)

    @abstractmethod
    def rows(self) -> Iterator[tuple[int, list[Cell]]]:
        """Yield each row with its number, titles and totals too. Text becomes a number only if nothing is lost."""

    @abstractmethod
    def records(self) -> "Iterator[tuple[HostArray, pl.DataFrame]]":
        """Yield the records' row numbers, skipped ones too, with those rows. An array comes in blocks."""


@dataclass(frozen=True, repr=False, kw_only=True)
class Table:
    """The numbers to cluster, and all that was left out. Row numbers are the file's own, from 1.

    Attributes
    ----------
    X, features, row_numbers
        The numbers, with a name for each column and the file's number for each row.
    id_column, ids, class_column, classes
        The names of those columns, or None, and their text for each row of X.
    skipped, ignored_columns, notes
        Pairs of a row or column and the reason, which prints in English and has `zh`; and how the file was read.
    levels, percents, fills, filled
        The codes of text features, the features typed with %, the values put in for missing ones, and their count.
    """

    X: HostArray  # A row for each usable record and a column for each feature.
    features: list[str]
    row_numbers: HostArray  # Of the rows of X.
    id_column: str | None
    read_ids: Callable[[], HostArray] | None
    class_column: str | None
    classes: HostArray | None  # As text, for the rows of X; "" where it is not given.
    levels: dict[str, list[str]]  # For each text feature, the texts that its codes 0, 1, ... in X stand for.
    percents: list[str]  # Features that were written as 12%, and are 12 in X.
    fills: dict[str, float]  # With `fill`: for each feature, what a missing value is replaced by.
    filled: int  # How many values were, or with "keep" how many are NaN.
    skipped: list[Skipped]  # Records with a missing feature, totals and notes; not blank rows, titles or headers.
    ignored_columns: list[Ignored]  # All but the features, the ID and the classes.
    notes: list[Text]  # How the file was read: its sheet, header rows, decimal commas.
    sheet: str | None
    language: Language
    original: Original

    @cached_property
    def ids(self) -> HostArray | None:
        """The ID of each row of X. Made on first use: a million strings take a third as long as reading the file."""
        return None if self.read_ids is None else self.read_ids()

    def __repr__(self) -> str:
        return f"Table({len(self.X)} rows, {len(self.features)} features, {len(self.skipped)} skipped)"
