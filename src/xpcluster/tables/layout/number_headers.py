"""Recognise header rows that hold numbers: years, months, wavelengths, or the columns' own numbers."""

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster.tables.cells.cell_types import CellTypes

YEARS = (1900, 2100)
MAX_YEAR_STEP = 10  # Censuses.
MIN_STEPS = 4  # 1, 2, 3 may well be a record; 1, 2, 3, 4, 5 hardly.
RARE = 0.2  # A pattern that more of the rows share does not mark a header.
MIN_RISING = 10  # Values that rise unevenly are names, such as wavelengths, only if there are this many.
MIN_SIZE_RATIO = 10  # 1, 2, 3 above values this many times larger are months or quarters.
TEXT_COLUMN_CODES = {"", "甲", "乙", "丙", "栏次", "A", "B"}  # What forms write over the text columns, beside 1, 2, 3.


def are_years(values: HostArray) -> HostArray:
    return np.asarray((values >= YEARS[0]) & (values <= YEARS[1]) & (values == values.round()))


def is_number_header(types: CellTypes, first: int, numeric: HostArray, record: HostArray) -> bool:
    """Return whether the first row of numbers has a pattern that the records below it lack."""
    columns = numeric & types.number[first]
    values = types.values[:, columns]
    top, below = values[first], values[first + 1 :][record[first + 1 :]]
    if not len(top) or not len(below) or not np.isfinite(top).all():
        return False
    if _years(top) and _years(below).mean() <= RARE and types.filled[first].sum() > 1:
        return True
    if len(top) >= MIN_RISING and _rising(top) and _rising(below).mean() <= RARE:
        return True
    if len(top) < 2 or not _even(top) or (len(top) > 2 and _even(below).mean() > RARE):
        return False
    if len(top) > MIN_STEPS or (len(top) > 2 and _years(top)):
        return True
    # pandas names its columns 0, 1, 2, and leaves the corner above its index empty.
    empty_corner = (numeric & ~columns).any() or (types.filled[first + 1 :].all(axis=0) & ~types.filled[first]).any()
    from_pandas = top[0] == 0 and types.texts[first, columns][0] in ("", "0") and (below % 1 != 0).mean() > 1 - RARE
    much_smaller = len(top) > 2 and types.word[first].any() and (below > MIN_SIZE_RATIO * top[-1]).mean() > 0.5
    return bool(top[1] - top[0] == 1 and top[0] in (0, 1) and (empty_corner or from_pandas or much_smaller))


def is_column_numbering(types: CellTypes, row: int, used: HostArray) -> bool:
    """Return whether a row only numbers the columns, as in official forms: (1), (2), (3), or 甲, 1, 2, 3."""
    numbers = np.abs(types.values[row, types.number[row]])
    if len(numbers) < 3 or (numbers != np.arange(1, len(numbers) + 1)).any():
        return False
    codes = set(types.texts[row, used & ~types.number[row]])
    bracketed = all(text.startswith(("(", "（")) for text in types.texts[row, types.number[row]])
    return bracketed or (bool(codes) and codes <= TEXT_COLUMN_CODES)


def _years(rows: HostArray) -> HostArray:
    close = np.diff(np.sort(rows, axis=-1), axis=-1) <= MAX_YEAR_STEP
    return np.asarray(are_years(rows).all(axis=-1) & close.all(axis=-1))


def _even(rows: HostArray) -> HostArray:
    steps = np.diff(rows, axis=-1)
    return np.asarray(np.isclose(steps, steps[..., :1]).all(axis=-1) & (steps[..., 0] != 0))


def _rising(rows: HostArray) -> HostArray:
    """Return whether each row always rises, or always falls as wavenumbers do."""
    return np.asarray(np.abs(np.sign(np.diff(rows, axis=-1)).sum(axis=-1)) == rows.shape[-1] - 1)
