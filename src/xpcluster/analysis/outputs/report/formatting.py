"""Format numbers and names for a reader."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from xpcluster._utils.text import Text
from xpcluster.analysis.findings import Findings
from xpcluster.plot._typography import shortened

DIGITS = 3  # Of a feature's spread: enough to tell clusters apart, and no more.
PLAIN = (1e-5, 1e15)  # Outside this range the zeros cannot be counted by eye.
NOISE = 1e-13  # A mean this small beside the spread is rounding error.
MAX_DIGITS = 15  # All that float64 holds.
GUARD_DIGITS = 6  # Rounded to so many more first, a mean of 0.04875 shows alike however it was summed.
NAME_EMS = 36  # The greatest width of a name.
NONE = "–"


def number(value: float, spread: float = 0) -> str:
    """Format a number with enough decimals to show differences of size `spread`, and two digits at least."""
    if not math.isfinite(value):
        return "∞" if value > 0 else NONE
    if abs(value) <= NOISE * spread:
        return "0"
    power = math.floor(math.log10(abs(value)))
    last = math.floor(math.log10(spread)) - DIGITS + 1 if spread else power - DIGITS
    last = max(min(last, power - 1), power - MAX_DIGITS + 1)
    value = round(value, GUARD_DIGITS - last)
    plain = PLAIN[0] <= abs(value) < PLAIN[1]
    return _minus(f"{value:,.{max(0, -last)}f}" if plain else f"{value:.{power - last}e}")


def score(value: float, decimals: int = 2) -> str:
    return _minus(f"{value:.{decimals}f}") if math.isfinite(value) else NONE


def percent(share: float) -> str:
    """Format a share as a percentage. Only none is 0%, and only all is 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def rows(count: int) -> Text:
    return Text(f"{count:,} row{'' if count == 1 else 's'}", f"{count:,} 行")


def with_and(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def name(text: object) -> str:
    return shortened(str(text), NAME_EMS)


def value_of(findings: Findings, column: int, value: Any, exactly: bool = False) -> str:
    """Format a value of a feature: a code as its text, and a number rounded to suit the feature's spread."""
    feature, spread = findings.table.features[column], findings.profiles.spread[column]
    if levels := findings.table.levels.get(feature):
        return name(levels[int(value)]) if 0 <= value < len(levels) else NONE
    constant = not spread and value == findings.profiles.overall[column]
    text = _as_typed(value) if exactly or constant else number(float(value), spread)
    return text + "%" * (feature in findings.table.percents)


def overall_of(findings: Findings, column: int) -> str:
    """Format a feature's overall mean, or its most common text."""
    if not findings.n_clustered:
        return NONE
    counts = findings.profiles.counts.get(column)
    value = findings.profiles.overall[column] if counts is None else counts.sum(axis=0).argmax()
    return value_of(findings, column, value)


def _as_typed(value: np.generic) -> str:
    """Format a cell with all its digits, so that it can be found in the file."""
    short = float(str(value))  # The fewest digits that give this value in its own type.
    return _minus(f"{short:,.{MAX_DIGITS}g}")


def _minus(text: str) -> str:
    return text.replace("-", "−")
