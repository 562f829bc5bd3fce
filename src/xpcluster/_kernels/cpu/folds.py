"""Reduce eight vectors at once, to one lane each: seven steps in all, where one at a time would take 24."""

from typing import Any

from xpcluster._arrays import HostArray
from xpcluster._kernels.cpu.jit import inline
from xpcluster._kernels.cpu.vectors import load, shuffle


@inline
def neighbors(a: Any, b: Any) -> tuple[Any, Any]:
    """The even and the odd lanes of a and b. These shuffles stay within 128 bits, which is the cheap kind."""
    return shuffle(a, b, "0 2 8 10 4 6 12 14"), shuffle(a, b, "1 3 9 11 5 7 13 15")


@inline
def halves(a: Any, b: Any) -> tuple[Any, Any]:
    """The low and the high halves of a and b."""
    return shuffle(a, b, "0 1 2 3 8 9 10 11"), shuffle(a, b, "4 5 6 7 12 13 14 15")


@inline
def _add_neighbors(a: Any, b: Any) -> Any:
    even, odd = neighbors(a, b)
    return even + odd


@inline
def _add_four(parts: HostArray, at: int) -> Any:
    return _add_neighbors(
        _add_neighbors(load(parts, at, 8), load(parts, at + 8, 8)),
        _add_neighbors(load(parts, at + 16, 8), load(parts, at + 24, 8)),
    )


@inline
def half_sums(parts: HostArray, at: int) -> tuple[Any, Any]:
    """For each of the eight vectors from `parts[at]` on, the sums of its first and of its last four lanes."""
    return halves(_add_four(parts, at), _add_four(parts, at + 32))
