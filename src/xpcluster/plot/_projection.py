"""Project rows on their principal components: the few directions along which they vary most."""

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Text
from xpcluster.plot._plot_data import PlotData

SUBSPACE = 48  # Wider rows are first narrowed to this many directions, which spares a cubic eigenproblem.
ROUNDS = 4  # With so many spare directions, the first three have settled to more digits than an axis shows.


def principal_components(data: PlotData, count: int, standardize: bool = False) -> tuple[PlotData, float]:
    """Return the points and centres in their first `count` components, and the share of the variance in those."""
    mean, deviation = data.moments()
    scale = deviation if standardize else np.ones_like(deviation)
    rows = (data.points - mean) / scale * np.sqrt(data.weights)[:, None]
    rows /= np.abs(rows).max() or 1
    basis: HostArray = np.random.default_rng(0).standard_normal((len(mean), min(len(mean), SUBSPACE)))
    for _ in range(ROUNDS):  # Subspace iteration.
        basis = np.linalg.qr(rows.T @ (rows @ basis)).Q
    inside = rows @ basis
    variances, eigenvectors = np.linalg.eigh(inside.T @ inside)
    directions = basis @ eigenvectors[:, ::-1][:, :count]
    # A component's sign is arbitrary; this one makes its main feature grow along the axis.
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(count)])
    shares = np.abs(variances[::-1][:count]) / (np.einsum("ij,ij", rows, rows) or 1)
    titles = [
        Text(f"Component {i} ({share:.0%} of variance)", f"主成分 {i}（解释 {share:.0%} 的方差）").to(data.language)
        for i, share in enumerate(shares, 1)
    ]
    return data.mapped(lambda points: (points - mean) / scale @ directions, titles), shares.sum()
