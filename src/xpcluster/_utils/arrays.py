"""What the array API standard leaves out: finding an array's library, and crossing to and from the host."""

from collections.abc import Iterator
from functools import cache
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any  # An array of any library that follows the standard.
HostArray: TypeAlias = NDArray[Any]

SLICE_LENGTH = 1 << 16
BLOCK_VALUES = 1 << 19  # 4 MB of float64.


def namespace(array: Array) -> Any:
    """The array's library. NumPy follows the standard itself, and is quicker without a wrapper."""
    return np if isinstance(array, (np.ndarray, np.generic)) else compat.array_namespace(array)


def to_host(array: Array) -> HostArray:
    """The array as NumPy's, copied only if it is on a device."""
    if type(array) is np.ndarray:
        return array
    array = without_bfloat16(array)
    if compat.is_dask_array(array):
        return to_host(array.compute())
    if hasattr(array, "toarray"):
        return to_host(array.toarray())
    if compat.is_cupy_array(array):
        return np.asarray(array.get())
    if compat.is_torch_array(array):
        return np.asarray(array.detach().cpu())
    if compat.is_array_api_obj(array) and not isinstance(array, np.ndarray | np.generic):
        return np.asarray(array) if compat.is_jax_array(array) else np.from_dlpack(array, device="cpu")
    return np.asarray(array)


def without_bfloat16(array: Array) -> Array:
    """Return a bfloat16 array as float32, which holds it exactly: NumPy and CuPy lack the type. Others pass through."""
    dtype = getattr(array, "dtype", None)
    if dtype is None or getattr(dtype, "kind", "V") != "V" or "bfloat16" not in str(dtype):
        return array
    return array.float() if compat.is_torch_array(array) else array.astype("float32")


def fits_float32(array: Array) -> bool:
    """Whether float32 holds every value of the array's type exactly."""
    xp, stored = namespace(array), array.dtype
    if stored in (xp.float32, xp.float64):  # The common cases, which `isdtype` is slow to tell.
        return bool(stored == xp.float32)
    if xp.isdtype(stored, "real floating"):
        return bool(xp.finfo(stored).bits <= 32)
    return bool(stored == xp.bool or xp.iinfo(stored).bits <= 16)


def astype(array: Array, dtype: Any) -> Array:
    """The array in that type, copied only if it has another. Subnormal float32 values are kept."""
    if array.dtype == dtype:
        return array
    if compat.is_cupy_array(array) and {array.dtype.name, np.dtype(dtype).name} == {"float32", "float64"}:
        return _exact_cast(array.dtype.name)(array)
    return namespace(array).astype(array, dtype)


@cache
def _exact_cast(source: str) -> Any:
    """Return a kernel that casts between float32 and float64, and keeps subnormal values.

    CuPy compiles all its kernels to flush subnormal float32 values to 0, which spares only inline instructions.
    """
    import cupy

    if source == "float32":
        return cupy.ElementwiseKernel(
            "float32 x", "float64 y", 'asm("cvt.f64.f32 %0, %1;" : "=d"(y) : "f"(x))', "widen"
        )
    return cupy.ElementwiseKernel(
        "float64 x", "float32 y", 'asm("cvt.rn.f32.f64 %0, %1;" : "=f"(y) : "d"(x))', "narrow"
    )


def asarray_like(array: Array, values: Any) -> Array:
    """Host values in the library and on the device of `array`."""
    if isinstance(array, np.ndarray):
        return np.asarray(values)
    return namespace(array).asarray(values, device=compat.device(array))


def row_numbers_of(array: Array) -> Array:
    """0, 1, 2, ... for each row of `array`."""
    xp = namespace(array)
    return xp.arange(array.shape[0], dtype=xp.int64, device=compat.device(array))


def take_rows(array: Array, index: Array) -> Array:
    """Return the rows of `index`."""
    if isinstance(array, np.ndarray):  # NumPy's `take` first copies the whole of an array that is not in C order.
        return array.take(index, axis=0) if array.flags.c_contiguous else array[index]
    return namespace(array).take(array, index, axis=0)


def with_values(array: Array, mask: Array, index: Array, values: Array) -> Array:
    """A copy of a vector with `values` where `mask` holds, which is at `index`."""
    if isinstance(array, np.ndarray) or compat.is_cupy_array(array):
        array = array.copy()
        array[index] = values
        return array
    xp = namespace(array)  # The standard cannot assign by index, and some libraries cannot assign at all.
    ranks = xp.cumulative_sum(xp.astype(mask, xp.int64))
    return xp.where(mask, xp.take(xp.concat([values[:1], values]), ranks), array)


def symmetrized(matrix: Array) -> Array:
    """Return a square matrix with the lesser of each two mirrored entries, in place where the library allows."""
    xp = namespace(matrix)
    if not (isinstance(matrix, np.ndarray) or compat.is_cupy_array(matrix)):
        return xp.minimum(matrix, matrix.T)
    for at in slices(len(matrix), 64):
        band = xp.minimum(matrix[at, at.start :], matrix[at.start :, at].T)
        matrix[at, at.start :], matrix[at.start :, at] = band, band.T
    return matrix


def concat(parts: list[Array], axis: int = 0) -> Array:
    return parts[0] if len(parts) == 1 else namespace(parts[0]).concat(parts, axis=axis)


def slices(n: int, step: int = SLICE_LENGTH) -> Iterator[slice]:
    """Parts of a host vector with a value for each row, so that temporaries stay small however many rows there are."""
    return (slice(begin, min(begin + step, n)) for begin in range(0, n, step))


def row_slices(n: int, width: int) -> Iterator[slice]:
    """Parts of a table of n rows, which may be a file larger than memory, that are small enough to copy."""
    return slices(n, max(1, BLOCK_VALUES // width))


def bincount(labels: HostArray, weights: HostArray | None = None, k: int | None = None) -> HostArray:
    """`np.bincount` in float64, without its copy of the labels."""
    totals = np.zeros(k or int(labels.max()) + 1)
    for at in slices(len(labels)) if len(totals) < SLICE_LENGTH else [slice(None)]:
        totals += np.bincount(labels[at].astype(np.intp), None if weights is None else weights[at], len(totals))
    return totals


def squared_norms(rows: Array) -> Array:
    return row_products(rows, rows)


def row_products(a: Array, b: Array) -> Array:
    """Return the row-by-row dot products. `vecdot` is nine times slower on CuPy, and wakes NumPy's BLAS threads."""
    return np.einsum("...j,...j->...", a, b) if isinstance(a, np.ndarray) else namespace(a).sum(a * b, axis=-1)


def column_sums(rows: Array) -> Array:
    """Sum over the first axis by halving: accurate, in a fixed order, and quick on CuPy, whose own sum is not."""
    total = namespace(rows).zeros_like(rows[0, ...])
    while (count := rows.shape[0]) > 1:
        if count % 2:
            total = total + rows[count - 1, ...]
        rows = rows[: count // 2, ...] + rows[count // 2 : count // 2 * 2, ...]
    return total + rows[0, ...]


def sample_indices(n: int, count: int, seed: int | np.random.Generator = 0) -> HostArray:
    """Return `count` different numbers below n, drawn at random and sorted; all of them if there are no more."""
    return np.sort(np.random.default_rng(seed).choice(n, min(n, count), replace=False))
