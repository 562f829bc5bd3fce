"""Describe each cluster and each outlier for the report, in the table's own units."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Text
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.outputs.report import formatting
from xpcluster.analysis.outputs.report.formatting import format_overall, format_value, name
from xpcluster.analysis.scaled_rows import scale_clipped
from xpcluster.plot._typography import shortened

MAX_TRAITS = 5  # A reader holds no more in mind for one cluster.
HEADLINE_TRAITS = 2
MIN_EFFECT_SIZE = 0.5  # In standard deviations from the other rows: Cohen's "medium" difference.
HEADLINE_EMS = 16
MAX_OUTLIERS = 20
COUNTED = re.compile(r"(?:[次天人笔月个件年]数|数量)(?:\W|$)")  # In Chinese a count is many or few, not high or low.


class Trait(NamedTuple):
    feature: str
    level: str | None  # For a text feature its commonest value, whose shares are then `here` and `overall`.
    here: str
    overall: str
    effect_size: float  # From the other rows, in standard deviations.

    @property
    def direction(self) -> int:
        return int(np.sign(self.effect_size)) if abs(self.effect_size) >= MIN_EFFECT_SIZE else 0


class RowLabel(NamedTuple):
    number: int
    id: str | None


class Outlier(NamedTuple):
    row: RowLabel
    feature: str
    value: str
    usual: str


@dataclass(frozen=True)
class ClusterCard:
    number: int
    size: int
    share: float
    headline: Text
    traits: list[Trait]
    typical: RowLabel | None

    @property
    def widest(self) -> int:
        """The number of characters in its longest value."""
        return max((len(text) for trait in self.traits for text in (trait.here, trait.overall)), default=0)


def cluster_cards(findings: Findings) -> list[ClusterCard]:
    found, scores = [], findings.profiles.z_scores
    for code, (size, typical) in enumerate(zip(findings.sizes, findings.typical, strict=True)):
        traits = _traits(findings, code, scores[code].copy()) if size else []
        headline = Text("All the rows", "全部数据") if 0 < size == findings.n_clustered else _headline(traits)
        row = None if typical is None else _row(findings, typical)
        found.append(ClusterCard(code + 1, int(size), size / max(findings.n_clustered, 1), headline, traits, row))
    return found


def outliers(findings: Findings) -> list[Outlier]:
    """Return the farthest outliers, in the file's order."""
    table, rows, found = findings.table, findings.outliers, []
    for at in np.sort(np.argsort(-findings.distances[rows], kind="stable")[:MAX_OUTLIERS]):
        offsets = scale_clipped(table.X[rows[at]], findings.model.centers, findings.model.numeric_scale)
        column = int(np.abs(offsets).min(axis=0).argmax())  # In this feature it is farthest from every centre.
        feature, cell = table.features[column], table.X[rows[at], column]
        if feature in table.levels:
            value = format_value(findings, column, cell)
        else:
            value = formatting.exact(cell) + "%" * (feature in table.percents)
        found.append(Outlier(_row(findings, rows[at]), name(feature), value, format_overall(findings, column)))
    return found


def _row(findings: Findings, index: int) -> RowLabel:
    ids = findings.table.ids
    return RowLabel(int(findings.table.row_numbers[index]), None if ids is None else name(ids[index]))


def _traits(findings: Findings, code: int, scores: HostArray) -> list[Trait]:
    size, shares = findings.sizes[code], {}
    for column, counts in findings.profiles.counts.items():
        level = counts[code].argmax()
        here, overall = counts[code, level] / size, counts[:, level].sum() / findings.n_clustered
        shares[column] = (level, here, overall)
        scores[column] = (here - overall) / np.sqrt(overall * (1 - overall)) if 0 < overall < 1 else 0
    # A large cluster is near the overall mean because it makes that mean, so it is measured against the rest.
    effect_sizes = scores / (1 - size / findings.n_clustered) if size < findings.n_clustered else np.zeros_like(scores)
    traits = []
    for column in map(int, np.argsort(-np.abs(effect_sizes), kind="stable")[:MAX_TRAITS]):
        feature, effect_size = name(findings.table.features[column]), float(effect_sizes[column])
        if column in shares:
            level, here, overall = shares[column]
            text = format_value(findings, column, level)
            traits.append(Trait(feature, text, formatting.percent(here), formatting.percent(overall), effect_size))
        else:
            mean = format_value(findings, column, findings.profiles.means[code, column])
            traits.append(Trait(feature, None, mean, format_overall(findings, column), effect_size))
    return traits


def _headline(traits: list[Trait]) -> Text:
    if not traits:
        return Text("No row falls into this cluster", "没有数据归入此类")
    notable = [trait for trait in traits if trait.direction > 0 or (trait.direction and trait.level is None)]
    if not notable:
        return Text("Close to the overall average", "各项都接近总体水平")
    english, chinese = zip(*map(_phrase, notable[:HEADLINE_TRAITS]), strict=True)
    sentence = ", ".join(english)
    return Text(sentence[0].upper() + sentence[1:], "，".join(chinese))


def _phrase(trait: Trait) -> Text:
    feature = shortened(trait.feature, HEADLINE_EMS)
    spaced = feature + " " * feature[-1:].isascii()  # Chinese sets Latin letters off with a space.
    if trait.level is not None:
        level = shortened(trait.level, HEADLINE_EMS)
        return Text(f"more often “{level}” for {feature}", f"{spaced}以“{level}”居多")
    more, less = ("较多", "较少") if COUNTED.search(feature) else ("较高", "较低")
    if trait.effect_size > 0:
        return Text(f"higher {feature}", spaced + more)
    return Text(f"lower {feature}", spaced + less)
