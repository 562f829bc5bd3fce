"""Read the features of all rows into one array, with NaN where a cell has no usable number."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from xpcluster._utils.arrays import HostArray, row_slices
from xpcluster._utils.text import Refusal
from xpcluster.tables.cells import words
from xpcluster.tables.cells.cell_block import CellBlock
from xpcluster.tables.cells.cell_types import matches_fully
from xpcluster.tables.cells.numerals import CURRENCIES, PERCENT, POWERS, ParsedNumbers, parse_numbers
from xpcluster.tables.columns.column_selection import Selection
from xpcluster.tables.columns.decimal_marks import count_marks, more_common
from xpcluster.tables.read_options import quoted

BATCH_CELLS = 1 << 20  # Texts read in one call: a whole wide table, or one column of a long one.
MAX_STRIP_WIDTH = 512  # Each column of a strip costs a call, so wider tables get no shorter strips.
MAX_FACTOR = 3  # A rare "500 g" among bare numbers, or 7.01 among 7,01, is believed within this factor of their range.
MAX_SCALE_STEPS = 10  # Of a rating scale, such as 0 to 10.
LABELLED = r"^\D*?([-+]?\d{1,2})\D*$"  # "5 = agree", "Awful -3"


class FeatureMatrix(NamedTuple):
    values: HostArray
    incomplete: HostArray  # The rows with a NaN. Later steps look only at these, and save a pass over all values.
    percents: list[int]
    commas: bool  # Whether any number was read with a decimal comma.
    ambiguous: list[tuple[int, HostArray]]  # Columns, each with the rows that depend on an unknown decimal mark.


def read_matrix(
    block: CellBlock, columns: Sequence[int], names: Sequence[str], marks: Sequence[str | None]
) -> FeatureMatrix:
    """Return the numbers in the `columns`. `names` and the decimal `marks` are those of all columns."""
    numbers: dict[int, pl.Series | HostArray] = {j: block.numbers[j] for j in columns if j in block.numbers}
    percents, commas, ambiguous = [], False, []
    written = [j for j in columns if j in block.texts]
    step = max(1, BATCH_CELLS // max(1, len(block)))
    for batch in (written[start : start + step] for start in range(0, len(written), step)):
        stacked = pl.concat([block.texts[j] for j in batch], rechunk=True)
        parts = [part.reshape(len(batch), -1) for part in parse_numbers(stacked)]
        for j, parsed in zip(batch, map(ParsedNumbers, *parts), strict=True):
            mark = marks[j] or more_common(*map(int, count_marks(parsed)))
            values, other = (parsed.comma, parsed.point) if mark == "," else (parsed.point, parsed.comma)
            if mark is None:
                ambiguous.append((j, np.flatnonzero((parsed.point < parsed.comma) | (parsed.point > parsed.comma))))
            commas |= mark == "," and bool((values != parsed.point)[~np.isnan(values)].any())
            if j in block.numbers:
                values = np.where(np.isnan(values), block.numbers[j].to_numpy(), values)
            if np.isnan(values).all():
                values = _parse_booleans(block.texts[j])
            elif (unread := np.isnan(values) & block.texts[j].is_not_null().to_numpy()).any():
                values = _read_by_context(values, np.flatnonzero(unread), block.texts[j], other)
            _drop_repeated_multiplier(values, parsed.power, names[j])
            if parsed.unit.any() and _unify_units(values, parsed.unit):
                percents.append(j)
            numbers[j] = values
    return FeatureMatrix(*_as_rows([numbers.get(j) for j in columns], len(block)), percents, commas, ambiguous)


def missing_cells(values: HostArray, rows: HostArray) -> tuple[HostArray, HostArray]:
    """Return the row and the column of each NaN in the `rows`."""
    places, columns = np.nonzero(np.isnan(values[rows]))
    return rows[places], columns


def refuse_ambiguous(matrix: FeatureMatrix, block: CellBlock, names: Sequence[str], records: HostArray) -> None:
    """Refuse a record with a number such as 1.234, if nothing shows the decimal mark."""
    for j, rows in matrix.ambiguous:
        for at in rows[records[rows]][:1].tolist():
            row, cell = block.rows[at], quoted(block.texts[j][at])
            raise Refusal(
                f'row {row}, column "{names[j]}": "{cell}" may have a decimal mark or a thousands separator, and '
                'nothing else in the file tells which; give the decimal mark with --decimal "." or --decimal ","',
                f"第 {row} 行“{names[j]}”列的“{cell}”既可能带小数点，也可能带千位分隔符，无法从文件判断；"
                '请用 --decimal "." 或 --decimal "," 指明小数点',
            )


def with_text_features(
    measured: HostArray, block: CellBlock, selection: Selection, records: HostArray
) -> tuple[HostArray, dict[str, list[str]]]:
    """Return the features with a column of codes for each text feature, and the texts that the codes stand for."""
    if not selection.text_features:
        return measured, {}
    values, levels = np.full((len(block), len(selection.features)), np.nan), {}
    values[:, [j not in selection.text_features for j in selection.features]] = measured
    for j, known in selection.text_features.items():
        codes, levels[selection.names[j]] = _encode(block.text(j).filter(records), known)
        values[records, selection.features.index(j)] = codes
    return values, levels


def _encode(texts: pl.Series, known: Sequence[str]) -> tuple[HostArray, list[str]]:
    """Return a code for each text (NaN for a missing one), and the texts by code. The `known` ones come first."""
    text = pl.col("text").str.normalize("NFC").str.strip_chars()
    tidy = pl.DataFrame({"text": texts}).select(pl.when(~matches_fully(words.NO_TEXT, text)).then(text)).to_series()
    levels = [*known, *sorted(set(tidy.drop_nulls().unique().to_list()) - set(known))]
    return tidy.cast(pl.Enum(levels)).to_physical().cast(pl.Float64).to_numpy(), levels


def _parse_booleans(texts: pl.Series) -> HostArray:
    codes = dict.fromkeys(words.YES, 1.0) | dict.fromkeys(words.NO, 0.0)
    tidy = texts.str.strip_chars().str.to_lowercase()
    return tidy.replace_strict(codes, default=None, return_dtype=pl.Float64).to_numpy(writable=True)


def _read_by_context(values: HostArray, unread: HostArray, texts: pl.Series, other_mark: HostArray) -> HostArray:
    """Return the values with those `unread` cells whose meaning the rest of the column shows.

    Those are numbers with the other decimal mark, and the ends of a rating scale that have a word beside their number.
    """
    known, values = values[np.isfinite(values)], values.copy()
    if not len(known):
        return values
    values[unread] = np.where(_like(other_mark[unread], known), other_mark[unread], np.nan)
    if np.ptp(known) <= MAX_SCALE_STEPS and not (known % 1).any():
        cells = texts.gather(unread)
        numbers = cells.str.extract(LABELLED).cast(pl.Float64, strict=False).to_numpy()
        at_end = np.isin(numbers, [known.min() - 1, known.min(), known.max(), known.max() + 1])
        labelled = at_end & cells.str.contains(r"\p{L}{3}|\p{Han}").to_numpy() & ~_is_no_number(cells)
        values[unread[labelled]] = numbers[labelled]
    return values


def _is_no_number(cells: pl.Series) -> HostArray:
    """Return which cells say that there is no value, as #DIV/0! does."""
    return cells.str.strip_chars().str.contains(f"(?i)^{words.NO_NUMBER}$").to_numpy()


def _like(values: HostArray, known: HostArray) -> HostArray:
    """Return which values are of much the same size as the known ones."""
    sizes = np.abs(known)
    return np.asarray((np.abs(values) >= sizes.min() / MAX_FACTOR) & (np.abs(values) <= sizes.max() * MAX_FACTOR))


def _drop_repeated_multiplier(values: HostArray, power: HostArray, name: str) -> None:
    """Remove a multiplier that the header has too: under 金额（万元）, 3万 means 3."""
    if power.any() and (found := re.search(r"[(（/]\s*([百千]?万|亿|千(?=元))", name)):
        values[power > 0] /= 10.0 ** POWERS[found[1]]


def _unify_units(values: HostArray, unit: HostArray) -> bool:
    """Set values in an unusual unit, such as grams among kilograms, to NaN. Return whether the unit is %."""
    known = np.isfinite(values)
    counts = np.bincount(unit[known], minlength=2)
    usual = 1 + int(counts[1:].argmax())
    values[(unit > 0) & (unit != usual)] = np.nan
    bare, marked = known & (unit == 0), known & (unit == usual)
    rare = counts[0] > counts[usual]
    if not bare.any() or not marked.any() or usual in CURRENCIES:
        return usual == PERCENT and bool(marked.any())
    if usual == PERCENT:
        # A sheet stores 12% as 0.12, so bare numbers may be fractions. Their size tells: 10 is halfway to 100.
        if 10 * np.abs(values[bare]).mean() < np.abs(values[marked]).mean():
            values[marked if rare else bare] *= 0.01 if rare else 100
            return not rare
        return True
    if rare:
        values[marked & ~_like(values, values[bare])] = np.nan
    return False


def _as_rows(columns: list[pl.Series | HostArray | None], height: int) -> tuple[HostArray, HostArray]:
    """Return the columns side by side, with NaN for None and for infinities, and the rows that have a NaN."""
    values = np.empty((height, len(columns)))
    if not values.size:
        return values, np.empty(0, np.intp)
    frame = pl.DataFrame({str(j): np.full(height, np.nan) if part is None else part for j, part in enumerate(columns)})

    def copy(at: slice) -> HostArray:
        values[at] = frame[at].cast(pl.Float64).to_numpy()
        missing = np.flatnonzero(~np.isfinite(values[at]))
        values[at].flat[missing] = np.nan
        return np.unique(at.start + missing // len(columns))

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:  # A long file takes a tenth less than by one `to_numpy`.
        return values, np.concatenate(list(pool.map(copy, row_slices(height, min(len(columns), MAX_STRIP_WIDTH)))))
