"""Say what sets each cluster apart, in the table's own units."""

import re
from typing import NamedTuple

import numpy as np

from xpcluster._utils.text import Text
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.outputs.report.formatting import name, overall_of, percent, value_of
from xpcluster.plot._typography import shortened

MAX_TRAITS = 5  # A reader holds no more in mind for one cluster.
MAX_NAMED_ROWS = 100  # In a larger table, the workbook says who is in a cluster.
HEADLINE_TRAITS = 2
HEADLINE_EMS = 16  # The greatest width of a name in a headline.
MIN_EFFECT_SIZE = 0.5  # In standard deviations from the other rows: Cohen's "medium" difference.
COUNTED = re.compile(r"(?:[次天人笔月个件年]数|数量)(?:\W|$)")  # In Chinese a count is many or few, not high or low.


class Trait(NamedTuple):
    """One line of a cluster's card: its mean in a feature, beside the overall mean."""

    feature: str
    level: str | None  # For a text feature its commonest value, whose shares are then `here` and `overall`.
    here: str
    overall: str
    direction: int  # 1 if it is clearly above the other rows, -1 if clearly below, and else 0.

    @property
    def width(self) -> int:
        """The number of characters in its longer value."""
        return max(len(self.here), len(self.overall))


def cluster_cards(findings: Findings) -> list[tuple[Text, list[Trait]]]:
    """Return each cluster's headline and traits."""
    traits = [_traits(findings, cluster) if size else [] for cluster, size in enumerate(findings.sizes)]
    return [(_headline(findings, own), own) for own in traits]


def members(findings: Findings, number: int) -> list[str]:
    """Return the IDs of a cluster's rows, nearest to its centre first; none if the table is large or has no IDs."""
    table = findings.table
    if len(table.X) > MAX_NAMED_ROWS or table.ids is None:
        return []
    rows = np.flatnonzero(findings.labels == number)
    return [name(text) for text in table.ids[rows[np.argsort(findings.distances[rows], kind="stable")]] if text]


def _traits(findings: Findings, cluster: int) -> list[Trait]:
    """Return the features in which a cluster differs most from the other rows, the greatest difference first."""
    profiles, size, n = findings.profiles, findings.sizes[cluster], findings.n_clustered
    scores, texts = profiles.z_scores[cluster].copy(), {}
    for column, counts in profiles.counts.items():
        level = counts[cluster].argmax()
        here, overall = counts[cluster, level] / size, counts[:, level].sum() / n
        texts[column] = value_of(findings, column, level), percent(here), percent(overall)
        scores[column] = (here - overall) / np.sqrt(overall * (1 - overall)) if 0 < overall < 1 else 0
    # A large cluster is near the overall mean because it makes that mean, so it is measured against the rest.
    effect_sizes = scores / (1 - size / n) if size < n else np.zeros_like(scores)
    traits = []
    for column in np.argsort(-np.abs(effect_sizes), kind="stable")[:MAX_TRAITS]:
        means = None, value_of(findings, column, profiles.means[cluster, column]), overall_of(findings, column)
        direction = int(np.sign(effect_sizes[column])) if abs(effect_sizes[column]) >= MIN_EFFECT_SIZE else 0
        level, here, overall = texts.get(column, means)
        traits.append(Trait(findings.table.features[column], level, here, overall, direction))
    return traits


def _headline(findings: Findings, traits: list[Trait]) -> Text:
    if not traits:
        return Text("No row falls into this cluster", "没有数据归入此类")
    if findings.sizes.max() == findings.n_clustered:
        return Text("All the rows", "全部数据")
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
    if trait.direction > 0:
        return Text(f"higher {feature}", spaced + more)
    return Text(f"lower {feature}", spaced + less)
