"""Shuffles that turn vectors sideways: to reduce eight at once, or to make rows into lanes."""

from typing import Any

from xpcluster._kernels.aot.declarations import inline
from xpcluster._kernels.cpu.vectors import lane, load, shuffle, store
from xpcluster._utils.arrays import HostArray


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


@inline
def _transposed_four(rows: HostArray, places: Any, first: int, j: int) -> tuple[Any, Any, Any, Any]:
    """Entries j to j + 3 of eight rows, a vector for each entry. Loading by halves saves a round of shuffles."""
    a, b = _joined(rows, places, first, j), _joined(rows, places, first + 1, j)
    c, d = _joined(rows, places, first + 2, j), _joined(rows, places, first + 3, j)
    (even_ab, odd_ab), (even_cd, odd_cd) = neighbors(a, b), neighbors(c, d)
    (zeroth, second), (first_, third) = neighbors(even_ab, even_cd), neighbors(odd_ab, odd_cd)
    return zeroth, first_, second, third


@inline
def _joined(rows: HostArray, places: Any, row: int, j: int) -> Any:
    return shuffle(load(rows, lane(places, row) + j, 4), load(rows, lane(places, row + 4) + j, 4), "0 1 2 3 4 5 6 7")


@inline
def transpose_into(tile: HostArray, rows: HostArray, places: Any, width: int) -> None:
    """Make the 16 rows that start at `places` the columns of `tile`. Up to three entries too many are copied."""
    for first in range(0, 16, 8):
        for j in range(0, width, 4):
            a, b, c, d = _transposed_four(rows, places, first, j)
            store(tile, 16 * j + first, a)
            store(tile, 16 * j + first + 16, b)
            store(tile, 16 * j + first + 32, c)
            store(tile, 16 * j + first + 48, d)
