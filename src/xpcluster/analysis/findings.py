"""The result of an analysis, from which every output is made."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from xpcluster import Choice
from xpcluster._estimators.choice import WEAK
from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Language, Text
from xpcluster.analysis.gaps import Gaps
from xpcluster.analysis.profiles import Profiles, profile_clusters
from xpcluster.analysis.saved_model import SavedModel
from xpcluster.tables.read_options import listing
from xpcluster.tables.table import Table


@dataclass(frozen=True)
class Comparison:
    """The result of k-medoids at the same k. Each cluster has the number of the one that it overlaps most."""

    labels: HostArray
    centers: HostArray
    silhouette: float
    agreement: float  # The share of clustered rows that both methods put in the same cluster.


@dataclass(frozen=True)
class Findings:
    """The clusters of a table, numbered from 1, largest first. Arrays by row go with the rows of `table.X`."""

    source: str  # The file's name.
    table: Table
    language: Language
    model: SavedModel  # The method, the scaling and the centres, in the units of this table.
    labels: HostArray  # 0 for an outlier that was set aside.
    distances: HostArray  # To the nearest centre, in scaled units; outliers have one too.
    silhouettes: HostArray  # NaN for outliers, and if there is only one cluster.
    estimated: bool  # Whether the silhouettes were measured against a sample of the rows.
    scores: dict[str, float]  # cost; and where they have a meaning silhouette, calinski_harabasz, davies_bouldin,
    # and against known classes adjusted_rand and accuracy.
    without_direction: int = 0  # How many rows count in no centre or score, since they have no direction.
    choice: Choice | None = None  # None if k was given.
    history: HostArray | None = None  # None if a saved model was applied.
    model_file: str | None = None  # The name of that saved model. Its clusters keep their numbers, and may be empty.
    comparison: Comparison | None = None
    stability: HostArray | None = None  # For each cluster, from 0 to 1. None if a saved model was applied.
    gaps: Gaps | None = None  # Where `table.X` holds estimates.

    @property
    def k(self) -> int:
        return len(self.model.centers)

    def decoded(self, centers: HostArray) -> list[list[Any]]:
        """Return centres as lists, with the text in place of each code."""
        levels = [self.table.levels.get(name) for name in self.table.features]
        return [
            [texts[int(value)] if texts else value for value, texts in zip(center, levels, strict=True)]
            for center in centers.tolist()
        ]

    def count(self, labels: HostArray) -> HostArray:
        """Return how many of these labels each cluster has."""
        return np.bincount(labels, minlength=self.k + 1)[1:]

    @cached_property
    def sizes(self) -> HostArray:
        return self.count(self.labels)

    @cached_property
    def profiles(self) -> Profiles:
        return profile_clusters(self.table, self.labels, self.k)

    @property
    def n_clustered(self) -> int:
        return int(self.sizes.sum())

    @property
    def weak(self) -> bool:
        """Whether the mean silhouette shows no substantial structure."""
        return self.scores.get("silhouette", 1) <= WEAK

    @property
    def direction_note(self) -> Text | None:
        """What to tell the user of the rows with no direction, if there are any."""
        if not (count := self.without_direction):
            return None
        return Text(
            f"Rows with no direction under this metric, as when all their values are 0: {count:,}. They count in "
            "no centre or score, and a fit puts them in cluster 1.",
            f"按所选距离没有方向的行（如各项全为 0）：{count:,} 行。"
            "它们不参与中心和各项指标的计算，聚类时归入第 1 类。",
        )

    @property
    def runner_up(self) -> int | None:
        """The k that came second, if k was chosen from several."""
        if self.choice is None or self.choice.combined is None:
            return None
        ranked = np.argsort(-self.choice.combined, kind="stable")[: np.isfinite(self.choice.combined).sum()]
        return int(self.choice.ks[ranked[1]]) if len(ranked) > 1 else None

    @property
    def logged(self) -> list[str]:
        """The features that were clustered by their logarithms."""
        return [name for name, unit in zip(self.table.features, self.model.log_units, strict=True) if unit]

    @property
    def logs_note(self) -> Text | None:
        """What to tell the user of those, if there are any."""
        if not (names := listing(self.logged)):
            return None
        advice = Text(" --scaling zscore takes no logarithms.", "若不想取对数，请用 --scaling zscore。")
        advice = Text("", "") if self.model_file else advice
        return Text(
            f"These were clustered by their logarithms, so that a few large values do not decide all: {names}. "
            f"There a centre is a typical value, and not the plain average.{advice.en}",
            f"为避免少数很大的值左右结果，以下特征先取对数再聚类：{names}。"
            f"这些特征的中心是典型值，而非算术平均值。{advice.zh}",
        )

    @property
    def incomplete(self) -> HostArray:
        """The rows that have gaps."""
        return np.empty(0, np.intp) if self.gaps is None else self.gaps.rows

    @property
    def gaps_note(self) -> Text | None:
        """What to tell the user of those rows, if there are any."""
        if self.gaps is None or not (count := len(self.gaps.rows)):
            return None
        name = self.table.features[self.gaps.missing.sum(axis=0).argmax()]
        none = Text("--fill 0 if a blank means none, or ", "若空白表示没有，请用 --fill 0；")
        none = Text("", "") if self.model_file else none  # A saved model settles that.
        return Text(
            f'Rows with missing values, most often in "{name}": {count:,}. Each is clustered by the values that it '
            f"has, and the averages include estimates. Give {none.en}--fill skip to leave them out.",
            f"有 {count:,} 行含缺失值，其中“{name}”缺失最多。这些行按已有的数值归类，平均值中含有估计值。"
            f"{none.zh}要跳过这些行，请用 --fill skip。",
        )

    @cached_property
    def outliers(self) -> HostArray:
        return np.flatnonzero(self.labels == 0)

    @cached_property
    def typical(self) -> list[int | None]:
        """The row nearest to each cluster's centre; None for an empty cluster. Rows with gaps come last."""
        distances = self.distances.copy()
        distances[self.incomplete] = np.inf  # They seem nearer for what they lack.
        members = (np.flatnonzero(self.labels == number) for number in range(1, self.k + 1))
        return [int(rows[distances[rows].argmin()]) if len(rows) else None for rows in members]
