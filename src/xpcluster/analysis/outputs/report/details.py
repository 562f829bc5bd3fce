"""Make the report's tables: centres, criteria by k, the other method, and known classes."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from xpcluster import Choice
from xpcluster._utils.text import Text
from xpcluster.analysis.findings import Comparison, Findings
from xpcluster.analysis.outputs.report import formatting
from xpcluster.analysis.outputs.report.formatting import format_overall, format_value, name
from xpcluster.plot._profile_plot import most_distinctive

CENTER_CELLS = 600  # In all; the workbook has the rest.
CENTER_FEATURES = (6, 40)  # The least and the most that are shown.
MAX_CLASSES = 8  # Columns that fit across a printed page.
COLUMNS = {
    "elbow": Text("Cost", "代价"),
    "silhouette": Text("Silhouette", "轮廓系数"),
    "calinski_harabasz": Text("Calinski-Harabasz", "CH 指数"),
    "davies_bouldin": Text("Davies-Bouldin", "DB 指数"),
}


class CenterRow(NamedTuple):
    feature: str
    overall: str
    cells: list[str]
    is_text: bool


class Criterion(NamedTuple):
    title: Text
    cells: list[str]
    vote: int | None


class CrossTable(NamedTuple):
    classes: list[str]
    counts: list[list[int]]  # A row for each cluster; a column for each class, then one for all other classes.
    others: int  # How many classes that last column holds.


def centers(findings: Findings) -> list[CenterRow]:
    scores = findings.profiles.z_scores
    scores[:, list(findings.profiles.counts)] = 1  # Codes have no z-score; a text feature ranks as a middling one.
    shown = most_distinctive(scores, int(np.clip(CENTER_CELLS // findings.k, *CENTER_FEATURES)))
    return [
        CenterRow(
            name(findings.table.features[column]),
            format_overall(findings, column),
            [format_value(findings, column, float(value)) for value in findings.model.centers[:, column]],
            column in findings.profiles.counts,
        )
        for column in map(int, shown)
    ]


def criteria(choice: Choice) -> list[Criterion]:
    found = []
    for key, title in COLUMNS.items():
        values = choice.cost if key == "elbow" else getattr(choice, key)
        if not np.isnan(values).all():
            write = (
                formatting.number if key in ("elbow", "calinski_harabasz") else lambda value: formatting.score(value, 3)
            )
            found.append(Criterion(title, [write(float(value)) for value in values], choice.votes.get(key)))
    return found


def overlaps(findings: Findings, comparison: Comparison) -> list[tuple[int, int]]:
    """Return, for each cluster, its size under the other method and how many rows it has under both."""
    theirs = np.bincount(comparison.labels, minlength=findings.k + 1)
    both = np.bincount(comparison.labels[comparison.labels == findings.labels], minlength=findings.k + 1)
    return list(zip(theirs[1:].tolist(), both[1:].tolist(), strict=True))


def cross_table(findings: Findings) -> CrossTable | None:
    if (classes := findings.table.classes) is None:
        return None
    pairs = Counter(zip(map(int, findings.labels), classes, strict=True))
    known = {(label, kind): count for (label, kind), count in pairs.items() if label and kind}
    totals: Counter[str] = Counter()
    for (_, kind), count in known.items():
        totals[kind] += count
    labels = range(1, findings.k + 1)
    # Each class stands under the cluster that holds most of it, so that a good match shows as a diagonal.
    shown = sorted(
        (kind for kind, _ in totals.most_common(MAX_CLASSES)),
        key=lambda kind: max(labels, key=lambda label: pairs[label, kind]),
    )
    counts = np.zeros((findings.k, len(shown) + 1), np.int64)
    for (label, kind), count in known.items():
        counts[label - 1, shown.index(kind) if kind in shown else -1] += count
    return CrossTable([name(kind) for kind in shown], counts.tolist(), len(totals) - len(shown)) if shown else None
