"""Project rows on their principal components: the few directions along which they vary most."""

from dataclasses import dataclass, replace

import numpy as np

from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Text
from xpcluster.plot._plot_data import PlotData

SUBSPACE = 48  # Wider rows are first narrowed to this many directions, which spares a cubic eigenproblem.
ROUNDS = 4  # With so many spare directions, the first three have settled to more digits than an axis shows.


@dataclass(frozen=True)
class Projection:
    origin: HostArray
    directions: HostArray  # A column for each component.
    shares: HostArray  # Of the variance.

    def __call__(self, points: HostArray) -> HostArray:
        return np.asarray((points - self.origin) @ self.directions)

    def of(self, data: PlotData) -> PlotData:
        titles = [
            Text(f"Component {number} ({share:.0%} of variance)", f"主成分 {number}（解释 {share:.0%} 的方差）")
            for number, share in enumerate(self.shares, 1)
        ]
        centers = None if data.centers is None else self(data.centers)
        features = [title.to(data.language) for title in titles]
        return replace(data, points=self(data.points), centers=centers, features=features)


def principal_components(data: PlotData, count: int, standardize: bool = False) -> Projection:
    mean, deviation = data.moments()
    scale = deviation if standardize else np.ones_like(deviation)
    rows = (data.points - mean) / scale * np.sqrt(data.weights)[:, None]
    rows /= np.abs(rows).max() or 1
    basis = np.eye(len(mean)) if len(mean) <= SUBSPACE else _leading_subspace(rows)
    inside = rows @ basis
    variances, eigenvectors = np.linalg.eigh(inside.T @ inside)
    directions = basis @ eigenvectors[:, ::-1][:, :count]
    # A component's sign is arbitrary; this one makes its main feature grow along the axis.
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(count)])
    shares = np.abs(variances[::-1][:count]) / (np.einsum("ij,ij", rows, rows) or 1)
    return Projection(mean, directions / scale[:, None], shares)


def _leading_subspace(rows: HostArray) -> HostArray:
    """Return a basis that nearly holds the directions of greatest variance, by subspace iteration."""
    basis: HostArray = np.random.default_rng(0).standard_normal((rows.shape[1], SUBSPACE))
    for _ in range(ROUNDS):
        basis = np.linalg.qr(rows.T @ (rows @ basis)).Q
    return basis
