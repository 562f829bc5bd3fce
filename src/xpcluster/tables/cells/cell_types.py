"""Classify each cell of a few rows. The layout and the columns' roles are decided from this."""

from typing import NamedTuple

import numpy as np
import polars as pl

from xpcluster._utils.arrays import HostArray
from xpcluster.tables.cells import words
from xpcluster.tables.cells.cell_block import CellBlock
from xpcluster.tables.cells.numerals import ParsedNumbers, parse_numbers, unparsed


class CellTypes(NamedTuple):
    """What each cell contains. Every array has the shape of the block."""

    texts: HostArray  # Stripped; "" for an empty cell and for one that its source knows as a number.
    parsed: ParsedNumbers
    filled: HostArray
    number: HostArray  # With either decimal mark.
    word: HostArray  # Neither a number, nor a way of saying that there is none.
    date: HostArray
    plain: HostArray  # Nothing but a sign, digits, one mark and an exponent.

    @property
    def values(self) -> HostArray:
        return np.where(np.isnan(self.parsed.point), self.parsed.comma, self.parsed.point)

    def take(self, rows: HostArray) -> "CellTypes":
        parsed = ParsedNumbers(*(part[rows] for part in self.parsed))
        return CellTypes(self.texts[rows], parsed, *(flags[rows] for flags in self[2:]))


def matches_fully(pattern: str, text: pl.Expr) -> pl.Expr:
    return text.str.contains(f"(?i)^{pattern}$")


def classify_cells(block: CellBlock) -> CellTypes:
    shape = (len(block), block.width)
    texts, parsed = np.full(shape, "", dtype=object), unparsed(shape)
    absent, date, plain = np.ones(shape, bool), np.zeros(shape, bool), np.zeros(shape, bool)
    if block.texts and len(block):
        # The columns end to end, so that a wide table costs no more calls than a narrow one.
        stacked = pl.concat(list(block.texts.values()), rechunk=True).fill_null("").str.strip_chars()
        text = pl.col("text")
        flags = pl.DataFrame({"text": stacked}).select(
            absent=matches_fully(words.NO_NUMBER, text),
            date=matches_fully(words.DATE, text),
            plain=matches_fully("[-+]?[0-9]*[.,]?[0-9]+(?:e[-+]?[0-9]+)?", text),
        )
        parts = [stacked.to_numpy(), *(flag.to_numpy() for flag in flags), *parse_numbers(stacked)]
        for whole, part in zip([texts, absent, date, plain, *parsed], parts, strict=True):
            whole[:, list(block.texts)] = part.reshape(len(block.texts), -1).T
    for j, numbers in block.numbers.items():
        values = numbers.to_numpy()
        known = ~np.isnan(values)
        parsed.point[known, j] = parsed.comma[known, j] = values[known]
        plain[known, j] = True
    number = ~(np.isnan(parsed.point) & np.isnan(parsed.comma))
    return CellTypes(texts, parsed, number | (texts != ""), number, ~number & ~absent, date, plain)
