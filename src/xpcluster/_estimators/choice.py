"""The result of `choose_k`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xpcluster._utils.arrays import HostArray

STRONG, REASONABLE = 0.7, 0.5  # Kaufman and Rousseeuw's readings of a mean silhouette.
WEAK = 0.25  # Kaufman and Rousseeuw read a mean silhouette of this or less as no substantial structure.
TITLES = {
    "elbow": "elbow",
    "silhouette": "silhouette",
    "calinski_harabasz": "Calinski-Harabasz",
    "davies_bouldin": "Davies-Bouldin",
    "gap": "gap",
    "combined": "combined",
}


@dataclass(frozen=True, repr=False)
class Choice:
    """The chosen `k` and its fitted `model`, with the evidence. It prints as a table.

    `cost`, `silhouette`, `calinski_harabasz`, `davies_bouldin` and, if asked for, `gap`, `gap_error` and `combined`
    have a value for each of `ks`, which is NaN where it has no meaning. `votes` gives each criterion's choice of k.
    """

    k: int
    model: Any
    criterion: str
    ks: HostArray
    cost: HostArray
    silhouette: HostArray
    calinski_harabasz: HostArray
    davies_bouldin: HostArray
    gap: HostArray | None
    gap_error: HostArray | None
    votes: dict[str, int]
    combined: HostArray | None = None

    @property
    def agreed(self) -> bool:
        return len(set(self.votes.values())) <= 1

    @property
    def weak(self) -> bool:
        """Whether no k divides the rows into clusters that stand apart."""
        return self.votes.get("gap") == 1 or not (self.silhouette > WEAK).any()

    @property
    def notes(self) -> list[str]:
        notes = []
        if not self.agreed:
            votes = ", ".join(f"{TITLES[name]} {k}" for name, k in self.votes.items())
            notes.append(f"The criteria disagree ({votes}); look at more than one k.")
        if self.weak:
            cause = (
                "the gap statistic finds one cluster"
                if self.votes.get("gap") == 1
                else f"no silhouette is above {WEAK}"
            )
            notes.append(f"The structure is weak: {cause}, so these clusters may only cut up one cloud.")
        if self.k == self.ks[-1] and len(self.ks) > 1:
            notes.append(f"k = {self.k} is the greatest that was tried; a greater one may be better.")
        return notes

    def __repr__(self) -> str:
        columns = [["k", *map(str, self.ks)]]
        for name, title in TITLES.items():
            values = self.cost if name == "elbow" else getattr(self, name)
            if values is not None:
                digits = ".6g" if name in ("elbow", "calinski_harabasz") else ".3f"
                marks = ("*" if k == self.votes.get(name) else " " for k in self.ks)
                cells = [
                    ("-" if np.isnan(value) else format(value, digits)) + mark
                    for value, mark in zip(values, marks, strict=True)
                ]
                columns.append([f"{'cost' if name == 'elbow' else title} ", *cells])
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
        lines = ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]
        legend = "* marks each criterion's choice, and the elbow of the cost."
        verdict = f"k = {self.k}, by the {TITLES[self.criterion]} criterion. {legend}"
        return "\n".join([*lines, verdict, *self.notes])
