"""Silhouettes of more rows than all pairs can be afforded for, measured against a sample of every cluster."""

import numpy as np

from xpcluster._algorithms.sampling import Sample, uniform
from xpcluster._algorithms.scores.silhouette import silhouettes
from xpcluster._data.rows import Rows
from xpcluster._utils.arrays import HostArray, bincount, slices, to_host

# In pairs of rows times (d + 8). The first is about a quarter of a second on two cores.
MEAN_WORK, EVERY_ROW_WORK = 1e10, 4e10
MIN_ROWS, MIN_REFERENCES = 5000, 1000
MIN_PER_CLUSTER = 30


def mean_silhouette(rows: Rows, labels: HostArray, seed: int) -> float:
    """Return the mean width: on many rows, that of a sample. One `seed` for every k makes the errors alike."""
    size = min(max(MIN_ROWS, (MEAN_WORK / (rows.point_width + 8)) ** 0.5), rows.metric.affordable_rows(rows.d))
    if size >= rows.n:
        return float(to_host(silhouettes(rows.in_memory(), labels, None)).mean())
    drawn = _sample_by_cluster(labels, size, seed)
    widths = silhouettes(rows.subset(drawn.indices), labels[drawn.indices], None)
    return float(np.average(to_host(widths), weights=drawn.weights))


def all_silhouettes(rows: Rows, labels: HostArray, seed: int) -> tuple[HostArray, bool]:
    """Return every row's width, and whether those are estimates."""
    affordable = EVERY_ROW_WORK / (rows.n * (rows.point_width + 8))
    if affordable >= rows.n or rows.n <= 2 * MIN_PER_CLUSTER * (int(labels.max()) + 1):
        return to_host(silhouettes(rows, labels, None)), False
    references = _sample_by_cluster(labels, max(MIN_REFERENCES, affordable / 2), seed).indices
    return to_host(silhouettes(rows, labels, None, references=references)), True


def _sample_by_cluster(labels: HostArray, size: float, seed: int) -> Sample:
    """Return about `size` rows, and more of any cluster that would have too few. Each weighs the rows it stands for."""
    chances = np.clip(MIN_PER_CLUSTER / np.maximum(bincount(labels), 1), min(size / len(labels), 1), 1)
    parts = (np.arange(at.start, at.stop) for at in slices(len(labels)))
    drawn = np.concatenate([part[uniform(part, seed) <= chances[labels[part]]] for part in parts])
    return Sample(drawn, 1 / chances[labels[drawn]])
