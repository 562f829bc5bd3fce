"""Write and read model.json. docs/command.md has the format."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict
from itertools import starmap
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from xpcluster._utils.text import Refusal, Text
from xpcluster.analysis.logarithms import logged
from xpcluster.analysis.saved_model import SavedModel
from xpcluster.analysis.settings import METHODS, METRICS, SCALINGS

FORMAT, VERSION = "xpcluster-model", 2


def model_as_json(model: SavedModel) -> str:
    """Return the text of the file, with a line for each field."""
    fields = {"format": FORMAT, "version": VERSION} | asdict(model)
    lines = (
        f"  {json.dumps(name)}: {json.dumps(value, ensure_ascii=False, allow_nan=False, default=np.ndarray.tolist)}"
        for name, value in fields.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load_model(path: Path) -> SavedModel:
    """Read a model file. It may have been edited, so every field is checked."""
    try:
        fields = json.loads(path.read_bytes(), parse_int=float)
    except OSError as error:
        cause = error.strerror or error
        raise Refusal(
            f"{path} cannot be read ({cause}); give --model the model.json of an earlier run",
            f"无法读取 {path}（{cause}）；请用 --model 指定之前生成的 model.json",
        ) from None
    except (ValueError, RecursionError) as error:
        raise _unusable(path, Text(f"it is not JSON ({error})", f"它不是有效的 JSON（{error}）")) from None
    fields = fields if isinstance(fields, dict) else {}
    if fields.get("format") == FORMAT and _is_whole(version := fields.get("version")) and version > VERSION:
        raise Refusal(
            f"{path} is in version {version:g} of the format, and this xpcluster reads {VERSION}; upgrade xpcluster",
            f"{path} 的格式版本是 {version:g}，而当前的 xpcluster 只能读取版本 {VERSION}；请升级 xpcluster",
        )
    if fields.get("version") == 1 and isinstance(features := fields.get("features"), list):
        fields["log_units"] = [0.0] * len(features)  # That version took no logarithms.
    _check_fields(path, fields)
    fields |= {name: np.array(fields[name]) for name in ("log_units", "shift", "scale", "centers")}
    return SavedModel(**{name: fields[name] for name in SavedModel.__dataclass_fields__})


def _unusable(path: Path, cause: Text) -> Refusal:
    return Refusal(
        f"{path} is not a usable model.json: {cause.en}; correct it, or cluster the first table again for a new one",
        f"{path} 不是可用的 model.json：{cause.zh}；请改正，或对原表重新聚类以生成新的模型",
    )


def _check_fields(path: Path, fields: dict[str, Any]) -> None:
    """Refuse the first field that is missing or impossible. Each check may rely on those before it."""

    def check(name: str, holds: Callable[[Any], bool], en: str, zh: str) -> Any:
        if name not in fields:
            raise _unusable(path, Text(f'it has no "{name}"', f"缺少“{name}”"))
        if not holds(fields[name]):
            raise _unusable(path, Text(f'its "{name}" must be {en}', f"“{name}”必须是{zh}"))
        return fields[name]

    def is_row(value: Any) -> bool:
        return isinstance(value, list) and len(value) == d and all(map(_is_number, value))

    def are_levels(name: str, texts: Any) -> bool:
        return name in places and _are_names(texts) and all(_is_code(row[places[name]], texts) for row in centers)

    def is_fill(name: str, value: Any) -> bool:
        return name in places and (_is_code(value, levels[name]) if name in levels else _is_number(value))

    check("format", lambda value: value == FORMAT, f'"{FORMAT}"', f' "{FORMAT}"')
    check("version", lambda value: _is_whole(value) and value >= 1, f"from 1 to {VERSION}", f" 1 至 {VERSION} 的整数")
    for name, choices in (("method", METHODS[:2]), ("metric", METRICS), ("scaling", SCALINGS[2:])):
        check(name, choices.__contains__, f"one of {', '.join(choices)}", f" {'、'.join(choices)} 之一")

    rule = "a list of one or more names, with none repeated", "列名的列表，不能为空，也不能重复"
    features = check("features", lambda value: _are_names(value) and len(value) > 0, *rule)
    d, places = len(features), {name: j for j, name in enumerate(features)}
    rule = "other than correlation, which needs two features", " correlation 以外的距离，因为它至少需要两个特征"
    check("metric", lambda value: value != "correlation" or d > 1, *rule)

    rule = f"a list of a number, 0 or more, for each of the {d} features", f"含 {d} 个非负数的列表，每个特征一个"
    units = np.array(check("log_units", lambda value: is_row(value) and min(value) >= 0, *rule))
    rule = f"a list of a number for each of the {d} features", f"含 {d} 个数的列表，每个特征一个"
    shift = check("shift", is_row, *rule)
    rule = f"a list of a positive number for each of the {d} features", f"含 {d} 个正数的列表，每个特征一个"
    scale = check("scale", lambda value: is_row(value) and min(value) > 0, *rule)
    rule = f"a list of one or more rows of {d} numbers", f"至少有一行的列表，每行 {d} 个数"
    centers = check("centers", lambda rows: isinstance(rows, list) and len(rows) > 0 and all(map(is_row, rows)), *rule)
    rule = 'small enough to square after "shift" and "scale"', "经“shift”和“scale”缩放后平方不会溢出的数"
    with np.errstate(over="ignore"):
        squares = ((logged(np.array(centers), units) - shift) / scale) ** 2
    check("centers", lambda _: bool(np.isfinite(squares).all()), *rule)

    rule = (
        'an object that gives each text feature a list of different texts, one for each code in "centers"',
        "一个对象：为每个文本特征列出互不相同的文本，且“centers”中的每个编码都有对应的文本",
    )
    levels = check("levels", lambda value: isinstance(value, dict) and all(starmap(are_levels, value.items())), *rule)
    rule = "a list of numeric features, with none repeated", "数值特征名的列表，不能重复"
    check("percents", lambda value: _are_names(value) and set(value) <= places.keys() - levels.keys(), *rule)
    rule = (
        "an object that gives features a number each, which for a text feature is one of its codes",
        "一个对象：为特征各指定一个数，文本特征须用其已有的编码",
    )
    check("fills", lambda value: isinstance(value, dict) and all(starmap(is_fill, value.items())), *rule)
    check("reach", lambda v: v is None or (_is_number(v) and v > 0), "a positive number, or null", "正数或 null")


def _is_number(value: Any) -> bool:
    return isinstance(value, float) and math.isfinite(value)


def _is_whole(value: Any) -> TypeGuard[float]:
    return _is_number(value) and value.is_integer()


def _is_code(value: Any, texts: list[str]) -> bool:
    return _is_whole(value) and 0 <= value < len(texts)


def _are_names(value: Any) -> bool:
    """Return whether a value is a list of different strings."""
    return isinstance(value, list) and all(isinstance(name, str) for name in value) and len(set(value)) == len(value)
