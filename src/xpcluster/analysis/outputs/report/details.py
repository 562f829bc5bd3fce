"""Work out the report's tables: the outliers, the centres, the other method, and the known classes."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Text
from xpcluster.analysis.findings import Comparison, Findings
from xpcluster.analysis.outputs.report.formatting import name
from xpcluster.plot._profile_plot import most_distinctive

MAX_OUTLIERS = 20
CENTER_CELLS = 600  # In all; the workbook has the rest.
CENTER_FEATURES = (6, 40)  # The least and the most that are shown.
MAX_CLASSES = 8  # Columns that fit across a printed page.


def farthest_outliers(findings: Findings) -> Iterator[tuple[int, int]]:
    """Yield the farthest outliers' rows in order, each with the column in which it is farthest from every centre."""
    rows, model = findings.outliers, findings.model
    for row in np.sort(rows[np.argsort(-findings.distances[rows], kind="stable")[:MAX_OUTLIERS]]):
        offsets = (model.scaled(findings.table.X[row]) - model.scaled(model.centers)) * np.isfinite(model.numeric_scale)
        yield row, np.abs(offsets).min(axis=0).argmax()


def center_columns(findings: Findings) -> HostArray:
    """Return the columns in which to show the centres."""
    scores = findings.profiles.z_scores.copy()
    scores[:, list(findings.profiles.counts)] = 1  # Codes have no z-score; a text feature ranks as a middling one.
    return most_distinctive(scores, int(np.clip(CENTER_CELLS // findings.k, *CENTER_FEATURES)))


def overlaps(findings: Findings, comparison: Comparison) -> HostArray:
    """Return a row for each cluster: its size, its size under the other method, and the rows that it has under both."""
    both = findings.labels[findings.labels == comparison.labels]
    return np.column_stack([findings.count(labels) for labels in (findings.labels, comparison.labels, both)])


def class_counts(findings: Findings) -> list[tuple[str | Text, HostArray]]:
    """Return the commonest known classes, and then all others as one, each with its number of rows in each cluster."""
    if findings.table.classes is None:
        return []
    known = (findings.labels > 0) & (findings.table.classes != "")
    labels, classes = findings.labels[known], findings.table.classes[known]
    totals = Counter(classes)
    counts = {kind: findings.count(labels[classes == kind]) for kind, _ in totals.most_common(MAX_CLASSES)}
    # Each class stands under the cluster that holds most of it, so that a good match shows as a diagonal.
    columns: list[tuple[str | Text, HostArray]] = [(name(kind), own) for kind, own in counts.items()]
    columns.sort(key=lambda column: column[1].argmax())
    if more := len(totals) - len(counts):
        columns.append((Text(f"{more:,} more", f"其余 {more:,} 种"), findings.count(labels) - sum(counts.values())))
    return columns
