"""Choose the features, the ID and the known classes among the columns, and say why the others are left out."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Refusal, Text
from xpcluster.tables.columns.role_rules import Role
from xpcluster.tables.read_options import ReadOptions, listing, name_finder
from xpcluster.tables.table import Ignored

CellText: TypeAlias = Callable[[int, HostArray], HostArray]  # Given a column and rows, returns those cells as text.

EXCLUDED = Text("excluded", "已按要求排除")
MAX_REASONS = 8  # Columns that a refusal explains.
CATEGORICAL = (Role.CATEGORY, Role.BOOLEAN)


class Selection(NamedTuple):
    """What each column is used for. Columns are given by their positions in `names`."""

    names: list[str]
    features: list[int]
    text_features: dict[int, Sequence[str]]  # The text features, each with the texts that have a code already.
    id: int | None
    classes: int | None
    ignored: list[Ignored]

    @property
    def numeric_features(self) -> list[int]:
        """The features that are numbers."""
        return [j for j in self.features if j not in self.text_features]

    def require_features(self) -> None:
        """Refuse a table with no feature, and say what is wrong with its columns."""
        if not self.features:
            en = "; ".join(f"{name}: {reason.en}" for name, reason in self.ignored[:MAX_REASONS])
            zh = "；".join(f"{name}：{reason.zh}" for name, reason in self.ignored[:MAX_REASONS])
            raise Refusal(
                f"there is no numeric column to cluster{en and f' ({en})'}; --columns takes a column all the same",
                f"没有可用于聚类的数值列{zh and f'（{zh}）'}；可用 --columns 强制指定",
            )

    def table_fields(self, cells: CellText, rows: HostArray, fills: HostArray) -> dict[str, Any]:
        """Return the fields of a `Table` that describe its columns. `rows` are the usable ones."""
        features = [self.names[j] for j in self.features]
        return {
            "features": features,
            "id_column": None if self.id is None else self.names[self.id],
            "read_ids": None if self.id is None else partial(cells, self.id, rows),
            "class_column": None if self.classes is None else self.names[self.classes],
            "classes": None if self.classes is None else cells(self.classes, rows),
            "fills": {name: float(fill) for name, fill in zip(features, fills, strict=True) if not np.isnan(fill)},
            "ignored_columns": self.ignored,
        }


def select_columns(
    options: ReadOptions, labels: list[str], roles: list[Role], likely_id: int | None, textual: set[int], first: int = 0
) -> Selection:
    """Return the selection: as the options say, and else by the columns' roles.

    `labels` has "" for a column with no name, and `first` is the position of the column that a user calls 1.
    `textual` are the columns of text that may become features. It is empty unless the caller asks for categories.
    """
    names = _unique_names(labels, first)
    find = _column_finder(names, first)
    no_id = options.id_column is None or (options.id_column.lower() == "none" and options.id_column not in names)
    id_ = None if no_id else find(str(options.id_column), "--id")
    classes = None if options.class_column is None else find(options.class_column, "--classes")
    excluded = {find(name, "--exclude") for name in options.exclude}
    chosen = dict.fromkeys(find(name, "--columns") for name in options.columns or [])
    known = {find(name, "--columns"): texts for name, texts in options.levels.items()}
    if chosen:
        features = [j for j in chosen if j not in excluded]
        coded = {j for j in textual if not known and roles[j] not in (Role.EMPTY, Role.MIXED)}
    else:
        coded = {j for j in textual if roles[j] in CATEGORICAL}
        free = set(range(len(roles))) - excluded - {id_, classes}
        features = sorted(j for j in free if roles[j] == Role.NUMBER or j in coded or j in known)
    if both := [names[j] for j in features if j in (id_, classes)]:
        raise Refusal(
            f'column "{both[0]}" cannot be a feature and also the ID or the classes; take it out of --columns',
            f"列“{both[0]}”不能既是特征又是编号或已知类别；请把它从 --columns 中去掉",
        )
    if options.id_column is None and likely_id not in (*features, *excluded, classes):
        id_ = likely_id

    def why_ignored(j: int) -> Text:
        return EXCLUDED if j in excluded else (Role.NUMBER if chosen and roles[j] in CATEGORICAL else roles[j]).value

    rest = sorted(set(range(len(roles))) - {*features, id_, classes})
    ignored = [Ignored(names[j], why_ignored(j)) for j in rest if roles[j] != Role.EMPTY or labels[j]]
    levels = {j: known.get(j, []) for j in features if j in coded or j in known}
    return Selection(names, features, levels, id_, classes, ignored)


def _column_finder(names: list[str], first: int) -> Callable[[str, str], int]:
    """Return a function that gives the position of the column that an option names, or refuses the name."""
    position = name_finder(names, first)

    def find(name: str, option: str) -> int:
        if (j := position(name)) is None:
            raise Refusal(
                f'there is no column "{name}" ({option}); the columns are {listing(names[first:])}',
                f"找不到列“{name}”（{option}）；现有的列是：{listing(names[first:])}",
            )
        return j

    return find


def _unique_names(labels: list[str], first: int) -> list[str]:
    """Return a different name for each column. One with no label is x1, x2, … by its place in the table."""
    names = [label or (f"x{j - first + 1}" if j >= first else f"margin{j + 1}") for j, label in enumerate(labels)]
    taken, uses = set(names), Counter[str]()
    for j, name in enumerate(names):
        uses[name] += 1
        if uses[name] > 1:
            while f"{name} ({uses[name]})" in taken:
                uses[name] += 1
            names[j] = f"{name} ({uses[name]})"
            taken.add(names[j])
    return names
