"""Gower's distance (1971) for tables of mixed columns: code them as numbers that the kernels can compare.

A number or a rank is divided by its column's range, and a category gets a whole number, so that every column's
term is min(|x - y|, 1). A missing value is NaN, and its column is left out of that pair's mean.
"""

import numbers
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import takewhile
from typing import Any

import array_api_compat as compat
import numpy as np

from xpcluster._data import validation
from xpcluster._data.rows.stored import is_stored
from xpcluster._data.validation import is_missing
from xpcluster._utils.arrays import HostArray, to_host


@dataclass(frozen=True)
class _Column:
    codes: dict[Any, int] | None  # For categories, ordered or not.
    ordered: bool
    least: float = 0.0
    span: float = 1.0


class Coder:
    """Learns each column's kind and range from one or more tables."""

    def __init__(self, *tables: Any, sample_weight: Any = None) -> None:
        loaded = [_loaded(table) for table in tables]
        split = [_columns(table) for table in loaded]
        orders = _orders(loaded[0]) or [None] * len(split[0])
        _same_width(split, len(split[0]))
        if (weights := validation.weights(sample_weight, len(split[0][0]))) is not None:  # Weight 0 sets no range.
            split[0] = [part[weights > 0] for part in split[0]]
        self._columns = [_learn(parts, order) for order, *parts in zip(orders, *split, strict=True)]

    def encode(self, table: Any) -> HostArray:
        parts, names = _columns(table), validation.column_names(table)
        _same_width([parts], len(self._columns))
        out = np.empty((len(parts[0]), len(parts)))
        for j, (column, part) in enumerate(zip(self._columns, parts, strict=True)):
            values = _numbers(column, part)
            if values is None or np.isinf(values).any():
                name = j if names is None else repr(names[j])
                raise ValueError(f"column {name} must hold finite numbers or missing values, as it did at first")
            out[:, j] = (values - column.least) / column.span
        if (blank := np.isnan(out).all(axis=1)).any():
            raise ValueError(f"row {blank.argmax()} has only missing values (NaN), so nothing to compare; drop it")
        return out


def coder_for(metric: object, *tables: Any, sample_weight: Any = None) -> Coder | None:
    """Return a coder if the metric is the name "gower", else None. Gower's `Metric` itself stands for coded rows."""
    return Coder(*tables, sample_weight=sample_weight) if metric == "gower" else None


def cells(table: Any) -> HostArray:
    """The table as an array of its own values, with NaN for those that are masked."""
    if np.ma.is_masked(table := _loaded(table)):
        return np.asarray(table.astype(float if table.dtype.kind in "biuf" else object).filled(np.nan))
    if compat.is_array_api_obj(table):
        return to_host(table)
    if hasattr(table, "get_columns"):  # polars would turn dates into numbers.
        return np.array(table.rows(), object).reshape(table.shape)
    return np.asarray(table, None if hasattr(table, "columns") else object)


def rows_of(table: Any, indices: HostArray) -> HostArray:
    table = _loaded(table)
    return cells(getattr(table, "iloc", table)[indices]) if hasattr(table, "columns") else cells(table)[indices]


def _loaded(table: Any) -> Any:
    if validation.is_dask_frame(table) or compat.is_dask_array(table):
        return table.compute()
    table = validation.opened(table)
    if is_stored(table):
        return table.toarray() if hasattr(table, "toarray") else table[:]
    return table


def _same_width(tables: list[list[Any]], width: int) -> None:
    for columns in tables:
        if len(columns) != width:
            raise ValueError(f"a table has {len(columns)} features, but {width} are expected")


def _columns(table: Any) -> list[Any]:
    table = _loaded(table)
    if hasattr(table, "get_columns"):
        validation.table_shape(table, "X")
        return [part.to_numpy() for part in table.get_columns()]
    array = table if hasattr(table, "iloc") else cells(table)
    validation.table_shape(array, "X")
    return [column for _, column in table.items()] if hasattr(table, "iloc") else list(array.T)


def _orders(table: Any) -> list[list[Any] | None]:
    """Return the levels of each of a frame's columns that has ordered ones: pandas' categories, or a polars Enum."""
    return [
        list(kind.categories) if getattr(kind, "ordered", type(kind).__name__ == "Enum") else None
        for kind in (table.dtypes if hasattr(table, "iloc") or hasattr(table, "get_columns") else ())
    ]


def _as_floats(part: Any) -> HostArray | None:
    """The column as floats with NaN for missing values, or None if it holds anything but numbers or times."""
    if str(part.dtype) == "category":
        return None
    if part.dtype.kind in "mM":
        times = np.asarray(part, f"{part.dtype.kind}8[us]")
        return np.where(np.isnat(times), np.nan, times.astype(np.int64) / 1e6)
    values = np.asarray(part)
    if values.dtype.kind in "biuf":
        return values.astype(float)
    found = list(takewhile(lambda number: number is not None, map(_as_float, values)))
    return np.array(found, float) if len(found) == len(values) else None


def _as_float(value: Any) -> float | None:
    """Return a value as a float, or None if it is no number or time. Times are in seconds since 1970."""
    if is_missing(value):
        return np.nan
    value = getattr(value, "start_time", value)  # A period of pandas.
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    if isinstance(value, date):
        value -= date(1970, 1, 1)
    if isinstance(value, timedelta):
        return value.total_seconds()
    return float(value) if isinstance(value, numbers.Real | Decimal | np.bool_) else None


def _learn(parts: list[Any], order: list[Any] | None) -> _Column:
    if order is not None:
        column = _Column({level: rank for rank, level in enumerate(order)}, ordered=True)
    elif any(_as_floats(part) is None for part in parts):
        levels = dict.fromkeys(value for part in parts for value in np.asarray(part, object))
        return _Column({level: code for code, level in enumerate(levels) if not is_missing(level)}, ordered=False)
    else:
        column = _Column(None, ordered=True)
    values = np.concatenate([_numbers(column, part) for part in parts])
    values = values[np.isfinite(values)]
    least, greatest = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    return _Column(column.codes, True, least, greatest - least or 1.0)


def _numbers(column: _Column, part: Any) -> Any:
    if column.codes is None:
        return _as_floats(part)
    values = np.asarray(part, object)
    # A category not seen before differs from all that were. A rank not seen before has no place, so is missing.
    codes = {
        value: np.nan if is_missing(value) else column.codes.get(value, np.nan if column.ordered else -1)
        for value in set(values)
    }
    return np.fromiter((codes.get(value, np.nan) for value in values), float, len(values))
