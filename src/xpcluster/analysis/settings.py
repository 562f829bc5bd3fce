"""The options of an analysis, and the checks that they go together."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xpcluster._data import devices, memory
from xpcluster._estimators.means import COSTS
from xpcluster._utils.text import Language, Refusal

METHODS = ("kmeans", "kmedoids", "both")
METRICS = ("euclidean", "manhattan", "cityblock", "cosine", "correlation", "chebyshev", "hamming", "gower")
FILLS = {"skip": None, "0": 0, "mean": "mean", "median": "median"}  # Each as `read_table` takes it.
SCALINGS = ("auto", "log", "zscore", "minmax", "none")


@dataclass(frozen=True)
class Settings:
    """The options of an analysis, under the command's names. None stands for an option that was not given."""

    file: Path
    model: Path | None = None
    reading: dict[str, Any] = field(default_factory=dict)  # For `read_table`.
    k: int | None = None
    max_k: int | None = None
    method: str | None = None
    metric: str | None = None
    scaling: str | None = None
    fill: str | None = None
    keep_outliers: bool = False
    restarts: int | None = None
    max_iter: int | None = None
    tol: float | None = None
    seed: int = 0
    backend: str = "auto"
    memory_limit: str | None = None
    lang: Language | None = None

    def __post_init__(self) -> None:
        if self.method in ("kmeans", "both") and self.distance not in COSTS:
            raise Refusal(
                f"k-means has no centre that suits --metric {self.metric}; use --method kmedoids",
                f"k-means 没有与 --metric {self.metric} 相配的中心，请改用 --method kmedoids",
            )
        if self.k and self.max_k:
            raise Refusal("give either -k or --max-k, not both", "-k 与 --max-k 只能给出一个")
        if self.tol is not None and self.first_method == "kmedoids" and not self.model:
            raise Refusal("--tol is for k-means only; leave it out", "--tol 只适用于 k-means，请去掉该选项")
        if self.metric == "gower" and self.scaling not in (None, "minmax"):
            raise Refusal(
                "Gower's distance divides each column by its range, so leave out --scaling",
                "Gower 距离总是按各列的极差缩放，请去掉 --scaling",
            )
        fitting = ("k", "max_k", "method", "metric", "scaling", "restarts", "max_iter", "tol")
        given = [name for name in fitting if getattr(self, name) is not None]
        given += [name for name in ("columns", "exclude") if self.reading.get(name)]
        given += ["fill"] * (self.fill not in (None, "skip"))
        if self.model and given:
            option = "-k" if given[0] == "k" else f"--{given[0].replace('_', '-')}"
            raise Refusal(
                f"the saved model settles {option}; leave it out", f"{option} 由已保存的模型决定，请去掉该选项"
            )
        devices.requested(self.backend)
        memory.parse_limit(self.memory_limit)

    @property
    def distance(self) -> str:
        """The metric in effect, under its one name."""
        return {None: "euclidean", "cityblock": "manhattan"}.get(self.metric, str(self.metric))

    @property
    def first_method(self) -> str:
        """The method whose clusters are reported. With "both", k-medoids is only compared with it."""
        return "kmeans" if self.method != "kmedoids" and self.distance in COSTS else "kmedoids"

    @property
    def scale_by(self) -> str:
        return self.scaling or {"gower": "minmax", "hamming": "none"}.get(self.distance, "auto")

    @property
    def seeks_outliers(self) -> bool:
        """Whether to set far rows aside. Not under a distance that ignores the size of a value."""
        unscaled_angle = self.distance in ("cosine", "correlation") and self.scale_by == "none"
        return not (self.keep_outliers or self.distance == "hamming" or unscaled_angle)

    @property
    def resources(self) -> dict[str, Any]:
        return {"backend": self.backend, "memory_limit": self.memory_limit}
