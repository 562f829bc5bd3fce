"""How kernels are declared: decorators for the functions, and types for their parameters.

A kernel's annotations are its signature: int, float, bool, the array types below, and named tuples of those.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import product
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np

from xpcluster._kernels.aot import loader

Element = TypeVar("Element", bound=np.generic)
_Array: TypeAlias = np.ndarray[Any, np.dtype[Element]]

# Arrays in C order, by their number of axes.
Array1: TypeAlias = Annotated[_Array[Element], 1, "C"]
Array2: TypeAlias = Annotated[_Array[Element], 2, "C"]
Array3: TypeAlias = Annotated[_Array[Element], 3, "C"]
# A matrix in any layout. Its memory is read as this type, whatever its own.
Strided: TypeAlias = Annotated[_Array[Element], 2, "A"]
Pointer: TypeAlias = Annotated[_Array[Element], 0, "pointer"]

# Element types for which a kernel's decorator lists the choices.
Stored: TypeAlias = Annotated[Any, "Stored"]  # That of the caller's array.
Real: TypeAlias = Annotated[Any, "Real"]  # That in which rows are read.
Distance: TypeAlias = Annotated[Any, "Distance"]  # That in which distances are worked out.
FLOATS = np.float32, np.float64

# Kernels allocate nothing, so they need no part of Numba's runtime.
NUMBA_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "no_cpython_wrapper": True}


class Kernel:
    """A function that is compiled for each combination of element types. `kernel[types](*arguments)` calls one."""

    def __init__(self, function: Callable[..., Any], kind: str, choices: dict[str, Sequence[type]]) -> None:
        self.function, self.kind = function, kind
        self.variants = [dict(zip(choices, types, strict=True)) for types in product(*choices.values())]
        self._loaded: dict[Any, Callable[..., int]] = {}

    def __getitem__(self, types: Any) -> Callable[..., int]:
        if types not in self._loaded:
            entry = loader.PYTHON_ENTRY(self.address(*types if isinstance(types, tuple) else [types]))
            self._loaded[types] = lambda *arguments: entry(arguments)
        return self._loaded[types]

    def __call__(self, *arguments: Any) -> int:
        """Call a kernel that has no choice of types."""
        return self[()](*arguments)

    def symbol(self, *types: Any) -> str:
        """Return the name of a variant in the machine code."""
        return "".join([self.function.__name__, *(np.dtype(element).str for element in types)])

    def address(self, *types: Any) -> int:
        return loader.address_of(self.function.__module__, self.symbol(*types))


def kernel(**choices: Sequence[type]) -> Callable[[Callable[..., Any]], Kernel]:
    """Declare a function that Python calls. It runs without the GIL, and returns an int or nothing."""
    return partial(Kernel, kind="serial", choices=choices)


def parallel_kernel(**choices: Sequence[type]) -> Callable[[Callable[..., Any]], Kernel]:
    """Declare a function that does one task, whose number is its first parameter. `threads.share` runs them all."""
    return partial(Kernel, kind="parallel", choices=choices)


def c_function(**choices: Sequence[type]) -> Callable[[Callable[..., Any]], Kernel]:
    """Declare a function of numbers and pointers that kernels call by its address, so that none holds a copy of it."""
    return partial(Kernel, kind="c", choices=choices)


class _Part:
    """A function that only kernels call. Numba asks for `_numba_type_` when it meets the name."""

    def __init__(self, function: Callable[..., Any], forceinline: bool) -> None:
        self._function, self._forceinline = function, forceinline

    @cached_property
    def _numba_type_(self) -> Any:
        import numba

        self._compiled = numba.njit(**NUMBA_OPTIONS, forceinline=self._forceinline)(self._function)
        return numba.typeof(self._compiled)  # That holds only a weak reference.


def step(function: Callable[..., Any]) -> Any:
    """Declare a part of a kernel."""
    return _Part(function, forceinline=False)


def inline(function: Callable[..., Any]) -> Any:
    """Declare a helper that is too small to be worth a call."""
    return _Part(function, forceinline=True)
