"""Refuse a bad parameter, by its name, and point a warning at the line that caused it."""

import contextlib
import inspect
import math
import numbers
import os
from typing import Any

import numpy as np

_INSIDE = os.path.dirname(os.path.dirname(__file__)) + os.sep, contextlib.__file__


def whole_number(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, (int, numbers.Integral)) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def non_negative(name: str, value: object) -> float:
    if not isinstance(value, (float, numbers.Real)) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number, 0 or more, not {value!r}")
    return float(value)


def effort(name: str, value: object, least: int) -> int | None:
    """A count, or None for "auto"."""
    return (
        None
        if isinstance(value, str) and value == "auto"
        else whole_number(f'{name}, unless it is "auto",', value, least)
    )


def one_of(name: str, value: object, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}")
    return value


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    if random_state is not None and not isinstance(random_state, np.random.Generator):
        random_state = whole_number("random_state", random_state, least=0)
    return np.random.default_rng(random_state)


def caller_depth() -> int:
    """The `stacklevel` that points a warning at the first line outside this package."""
    frames = inspect.stack(0)[1:]
    return next((depth for depth, found in enumerate(frames, 1) if not found.filename.startswith(_INSIDE)), 1)
