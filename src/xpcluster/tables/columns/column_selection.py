"""Choose the features, the ID and the known classes among the columns, and say why the others are left out."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Refusal, Text
from xpcluster.tables.columns.role_rules import Role
from xpcluster.tables.read_options import NamedColumns
from xpcluster.tables.table import Ignored

CellText: TypeAlias = Callable[[int, HostArray], HostArray]  # Given a column and rows, returns those cells as text.

EXCLUDED = Text("excluded", "已按要求排除")
MAX_REASONS = 8  # Columns that a refusal explains.
CATEGORICAL = (Role.CATEGORY, Role.BOOLEAN)


class Selection(NamedTuple):
    """What each column is used for. Columns are given by their positions in `names`."""

    names: list[str]
    features: list[int]
    coded: dict[int, Sequence[str]]  # The text features, each with the texts that have a code already.
    id: int | None
    classes: int | None
    ignored: list[Ignored]

    @property
    def measured(self) -> list[int]:
        """The features that are numbers."""
        return [j for j in self.features if j not in self.coded]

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


def select_columns(named: NamedColumns, roles: list[Role], likely_id: int | None, textual: set[int]) -> Selection:
    """Return the selection: as the options say, and else by the columns' roles.

    `textual` are the columns of text that may become features. It is empty unless the caller asks for categories.
    """
    if named.features is not None:
        features = named.features
        coded = {j for j in textual if not named.levels and roles[j] not in (Role.EMPTY, Role.MIXED)}
    else:
        free = set(range(len(roles))) - named.excluded - {named.id, named.classes}
        coded = {j for j in textual if roles[j] in CATEGORICAL}
        features = sorted(j for j in free if roles[j] == Role.NUMBER or j in coded or j in named.levels)
    guessed = named.guess_id and likely_id not in (*features, *named.excluded, named.classes)
    id_ = likely_id if guessed else named.id

    def why_ignored(j: int) -> Text:
        not_chosen = named.features is not None and roles[j] in CATEGORICAL
        return EXCLUDED if j in named.excluded else (Role.NUMBER if not_chosen else roles[j]).value

    rest = sorted(set(range(len(roles))) - {*features, id_, named.classes})
    ignored = [Ignored(named.names[j], why_ignored(j)) for j in rest if roles[j] != Role.EMPTY or named.labels[j]]
    levels = {j: named.levels.get(j, []) for j in features if j in coded or j in named.levels}
    return Selection(named.names, features, levels, id_, named.classes, ignored)
