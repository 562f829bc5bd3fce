"""model.json: all that it takes to put new rows in the same clusters. docs/command.md gives the format."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from xpcluster._arrays import HostArray
from xpcluster._text import Refusal
from xpcluster.cli.settings import METHODS, METRICS, SCALINGS

FORMAT, VERSION = "xpcluster-model", 1


@dataclass(frozen=True)
class Model:
    method: str
    metric: str
    scaling: str
    features: list[str]
    shift: HostArray
    scale: HostArray
    centers: HostArray
    levels: dict[str, list[str]]
    percents: list[str]
    fills: dict[str, float]
    reach: float | None  # A row whose `remoteness` is above this is an outlier.

    def reading(self) -> dict[str, Any]:
        """How to read a new file for it."""
        options = {"columns": self.features, "levels": self.levels, "fill": self.fills or None}
        return options | {"text": bool(self.levels), "least_rows": 1}

    def as_json(self) -> str:
        fields = {"format": FORMAT, "version": VERSION} | asdict(self)
        lines = (
            f"  {json.dumps(name)}: {json.dumps(value, ensure_ascii=False, allow_nan=False, default=np.ndarray.tolist)}"
            for name, value in fields.items()
        )
        return "{\n" + ",\n".join(lines) + "\n}\n"


def load(path: Path) -> Model:
    try:
        fields = json.loads(path.read_bytes())
        if not isinstance(fields, dict) or fields.get("format") != FORMAT:
            raise ValueError(f'its "format" is not "{FORMAT}"')
        if (version := fields["version"]) == VERSION:
            return _model(fields)
    except (OSError, ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else getattr(error, "strerror", None) or error
        raise Refusal(f"{path} is not a usable model.json: {cause}", f"{path} 不是可用的 model.json：{cause}") from None
    raise Refusal(
        f"{path} is in version {version} of the format, and this xpcluster reads {VERSION}; upgrade xpcluster",
        f"{path} 的格式版本是 {version}，而当前的 xpcluster 只能读取版本 {VERSION}；请升级 xpcluster",
    )


def _model(fields: dict[str, Any]) -> Model:
    model = Model(
        fields["method"],
        fields["metric"],
        fields["scaling"],
        [str(name) for name in fields["features"]],
        np.array(fields["shift"], float),
        np.array(fields["scale"], float),
        np.array(fields["centers"], float),
        {name: [str(level) for level in levels] for name, levels in fields["levels"].items()},
        [str(name) for name in fields["percents"]],
        {name: float(value) for name, value in fields["fills"].items()},
        None if fields["reach"] is None else float(fields["reach"]),
    )
    for name, choices in (("method", METHODS[:2]), ("metric", METRICS), ("scaling", SCALINGS)):
        if fields[name] not in choices:
            raise ValueError(f'its "{name}" must be one of {", ".join(choices)}')
    d = len(model.features)
    for name, array, dimensions in (
        ("shift", model.shift, 1),
        ("scale", model.scale, 1),
        ("centers", model.centers, 2),
    ):
        if array.ndim != dimensions or array.shape[-1] != d or not array.size or not np.isfinite(array).all():
            raise ValueError(f'its "{name}" must have a finite number for each of the {d} features')
    if (model.scale <= 0).any():
        raise ValueError('its "scale" must be positive')
    for name, levels in model.levels.items():
        if (
            name not in model.features
            or not np.isin(model.centers[:, model.features.index(name)], range(len(levels))).all()
        ):
            raise ValueError(f'its "levels" of {name!r} do not fit its features and centres')
    return model
