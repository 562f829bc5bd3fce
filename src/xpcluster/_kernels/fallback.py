"""Tuned kernels that give way to the portable ones if one of them cannot be compiled or loaded."""

from collections.abc import Callable
from functools import partial
from typing import Any

from xpcluster._kernels import portable
from xpcluster._kernels.protocol import KernelError, Kernels
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import Assignment
from xpcluster._utils.arrays import row_numbers_of


class WithFallback:
    """Calls the tuned kernels until one fails, then the portable ones. A self-test cannot try every type and width."""

    def __init__(self, tuned: Kernels, on_failure: Callable[[KernelError], None]) -> None:
        self.tuned: Kernels | None = tuned
        self._on_failure = on_failure

    def __getattr__(self, primitive: str) -> Callable[..., Any]:
        if primitive.startswith("_") or not hasattr(Kernels, primitive):
            raise AttributeError(primitive)
        return partial(self._call, primitive)

    def _call(self, primitive: str, *args: Any) -> Any:
        if self.tuned is not None:
            try:
                return getattr(self.tuned, primitive)(*args)
            except KernelError as error:
                self.tuned = None
                self._on_failure(error)
        return getattr(portable, primitive)(*map(_without_tuned_cache, args))


def _without_tuned_cache(argument: Any) -> Any:
    if isinstance(argument, RawBlock) and argument.fetch is not None:
        return argument.rows(row_numbers_of(argument.data))
    return Assignment(argument.labels) if isinstance(argument, Assignment) else argument
