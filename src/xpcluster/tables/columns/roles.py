"""Find the role of every column: a measurement, an ID, a date, a category, a remark."""

from typing import NamedTuple

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster.tables.cells import words
from xpcluster.tables.cells.cell_block import CellBlock
from xpcluster.tables.cells.cell_types import CellTypes, classify_cells
from xpcluster.tables.columns.decimal_marks import DecimalMarks, find_marks
from xpcluster.tables.columns.role_rules import MOSTLY, NUMERIC_SHARE, Role, are_serials, number_role, text_role

SAMPLE_ROWS = 1000  # Shares are known to about 3% from these.
SAMPLE_CELLS = 100_000  # A wide table is judged from fewer rows,
MIN_SAMPLE_ROWS = 100  # but from these at least.


class Roles(NamedTuple):
    roles: list[Role]
    id: int | None  # The column that best names the rows.
    numeric: HostArray  # Columns written as numbers, whatever they stand for.
    plain: HostArray  # Those with no signs of currency, groups of digits and the like.
    mostly_filled: HostArray
    marks: DecimalMarks


def find_roles(
    block: CellBlock,
    rows: HostArray,
    labels: list[str],
    decimal: str | None,
    default_mark: str | None,
    blanks_are_zero: bool = False,
) -> Roles:
    """Return the columns' roles, from a sample of the `rows`. `labels` has "" for a column with no name."""
    count = min(len(rows), max(MIN_SAMPLE_ROWS, min(SAMPLE_ROWS, SAMPLE_CELLS // max(1, block.width))))
    # A run from the top, in which a counter shows, and the rest spread evenly.
    places = np.union1d(np.arange(count // 4), spread := np.linspace(0, len(rows) - 1, count).round().astype(np.intp))
    types = classify_cells(block.take(rows[places]))
    types, even = types.take(likely := _likely_records(types)), np.isin(places[likely], spread)
    values, names = types.values, [words.normalize_words(label) for label in labels]
    numbers, entries = types.number.sum(axis=0), (types.number | types.word).sum(axis=0)
    numeric = (numbers > 0) & (numbers >= NUMERIC_SHARE * entries)
    first = int(np.argmax(entries > 0)) if block.width else 0
    roles, ranks = [], []
    for j, name in enumerate(names):
        if numeric[j]:
            column, texts = values[types.number[:, j], j], types.texts[types.number[:, j], j].tolist()
            # By their text if they are long, since a float cannot tell 18-digit IDs apart.
            distinct = max(len(set(column.tolist())), len(set(texts)) if np.abs(column).max() > 2**53 else 0)
            name = name or ("index" if j == first and any(names) and distinct == len(column) else "")
            name_patterns = (words.PHONE_NAME, words.ID_NAME, words.SURE_DATE_NAME)  # Of "+49 171 2345", or "05.03."
            plain = types.plain[types.number[:, j], j].all() or any(pattern.search(name) for pattern in name_patterns)
            role = number_role(name, column, texts, distinct, leading=j == first) if plain else Role.NUMBER
            others = set(types.texts[types.word[:, j], j].tolist())
            if j == first and role == Role.NUMBER and distinct == len(column) and are_serials(others, column):
                role = Role.CODE
            distinct += len(others) * (role != Role.NUMBER)
        else:
            texts = types.texts[types.number[:, j] | types.word[:, j], j].tolist()
            distinct = len(set(types.texts[types.filled[:, j], j].tolist()))
            role = text_role(name, texts, int(types.date[:, j].sum()), int(numbers[j]), len(values))
        # "None" is no number, but it is a category.
        present = types.filled[:, j] if role in (Role.CATEGORY, Role.BOOLEAN) else types.number[:, j] | types.word[:, j]
        if 2 * present[even].sum() < even.sum() and role not in (Role.EMPTY, Role.FREE_TEXT):
            role = role if blanks_are_zero and role == Role.NUMBER else Role.SPARSE
        elif distinct == 1 < len(values) and role in (Role.NUMBER, Role.CATEGORY, Role.BOOLEAN):
            role = role if count < len(rows) and _varies(block, rows, j) else Role.CONSTANT
        roles.append(role)
        ranks.append(_rank_as_id(role, name, distinct >= MOSTLY * len(values)))
    for j in range(len(names) - 2):
        if all(pattern.search(name) for pattern, name in zip(words.RESULT_NAMES, names[j : j + 3], strict=True)):
            roles[j : j + 3], ranks[j : j + 3] = [Role.RESULT] * 3, [0] * 3
    id_ = int(np.argmax(ranks)) if any(ranks) else None
    plain = numeric & (types.plain | ~types.number).all(axis=0)
    return Roles(
        roles, id_, numeric, plain, 2 * types.filled.sum(axis=0) > len(values), find_marks(types, decimal, default_mark)
    )


def _likely_records(types: CellTypes) -> HostArray:
    """Return the rows with numbers, if most have some. Blank rows and footnotes say nothing of a column."""
    filled, counted = types.filled.any(axis=1), types.number.any(axis=1)
    wide = types.filled.sum(axis=1) > 1
    return np.flatnonzero(counted if 2 * counted.sum() >= wide.sum() and counted.any() else filled)


def _varies(block: CellBlock, rows: HostArray, j: int) -> bool:
    """Return whether a column has two different values in any of the `rows`, which a sample can miss."""
    column = block.text(j) if j in block.texts else block.numbers[j].fill_nan(None)
    column = column if len(rows) == len(block) else column.gather(rows)
    return bool(column.min() != column.max())


def _rank_as_id(role: Role, name: str, distinct: bool) -> int:
    """Rank a column as the ID: a real ID is above a name, which is above a row number. 0 means no ID."""
    named = bool(words.ID_NAME.search(name)) and not words.COUNTER_NAME.fullmatch(name)
    if role not in (Role.CODE, Role.NAME, Role.COUNTER):
        return 0
    if not distinct:
        return 1 if name == "id" else 0
    return 5 if named else {Role.CODE: 4, Role.NAME: 3, Role.COUNTER: 2}[role]
