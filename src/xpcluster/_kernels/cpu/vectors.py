"""Explicit vectors for kernels. Their operations are defined in `aot/intrinsics.py`, which needs Numba.

A vector has a fixed number of lanes, and LLVM maps it to the registers at hand: 16 lanes of 32 bits are one
register of AVX-512, two of AVX2 or four of NEON. Arithmetic and comparison operators work lane by lane, with a
scalar on the right applied to every lane. Integers wrap around, and nothing is reordered.

Importing an operation from here gives only its name, which Numba looks up when it compiles a kernel.
"""

from typing import Any

CACHE_LINE = 64


class _Intrinsic:
    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def _numba_type_(self) -> Any:
        from xpcluster._kernels.aot.intrinsics import type_of

        return type_of(self._name)


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return _Intrinsic(name)
