"""Rows, labels and weights as arrays. What is bad is refused before work starts, by its cause and its place."""

import math
import os
from typing import Any

import array_api_compat as compat
import numpy as np

from xpcluster._data.blocks import Block
from xpcluster._data.rows import Rows
from xpcluster._data.rows.stored import is_stored, map_npy, refuse_masked
from xpcluster._utils.arrays import Array, HostArray, bincount, namespace, to_host, without_bfloat16

_NUMBERS = ("bool", "integral", "real floating")
FEW_VALUES, MAX_DENSE_VALUES, MIN_DENSITY = 1 << 22, 10**9, 0.01  # A billion take a second or two a pass.
ROUNDING = 1e-5  # A precomputed 0 may be off by this much, as 1 - cos is in float32.


def column_names(X: object) -> list[Any] | None:
    return None if (columns := getattr(X, "columns", None)) is None else list(columns)


def opened(X: Any) -> Any:
    """The path of a .npy file as a memory map, and a Dask array with the sizes of its chunks known."""
    if isinstance(X, str | os.PathLike):
        if not os.fspath(X).lower().endswith(".npy"):
            raise TypeError(f"X must be an array or the path of a .npy file, not {X!r}; read_table reads other files")
        return map_npy(X)
    return X.copy().compute_chunk_sizes() if compat.is_dask_array(X) and math.isnan(X.size) else X


def matrix(X: Any, name: str = "X") -> Array:
    """X as a two-dimensional array of real numbers, not copied if it is one."""
    if type(X) is np.ndarray and X.dtype.kind in "biuf":  # The usual case, by the shortest way.
        table_shape(X, name)
        return X
    # Asked of the type, since a frame answers with a column of that name.
    if hasattr(type(X), "nnz") or (compat.is_torch_array(X) and "sparse" in str(X.layout)):
        X = _densified(X, name)
    if hasattr(type(X), "collect_schema"):  # polars would turn dates into numbers.
        for column, kind in X.collect_schema().items():
            if kind.is_temporal() or kind.is_nested():
                raise TypeError(f"{name} must hold real numbers, but column {column!r} is {kind}; drop the column")
    refuse_masked(X, name)
    if is_stored(X := _frame_in_chunks(X, name) if is_dask_frame(X) else opened(X)):
        table_shape(X, name)
        return X
    array = _array(X, name)
    table_shape(array, name)
    if isinstance(array, np.ndarray) and array.dtype.kind == "O":
        return _numbers_in(array, name, column_names(X))
    if "complex" in str(array.dtype):
        raise ValueError(f"Complex data not supported: {name} must hold real numbers, but its type is {array.dtype}")
    if (isinstance(array, np.ndarray) and array.dtype.kind not in "biuf") or not namespace(array).isdtype(
        array.dtype, _NUMBERS
    ):
        raise TypeError(f"{name} must hold real numbers, but its type is {array.dtype}")
    return array


def is_dask_frame(X: Any) -> bool:
    return hasattr(type(X), "to_dask_array") and X.ndim == 2


def _frame_in_chunks(frame: Any, name: str) -> Array:
    for column, kind in frame.dtypes.items():
        if kind.kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, but column {column!r} is {kind}; drop the column")
    common = np.result_type(*(kind if isinstance(kind, np.dtype) else float for kind in frame.dtypes))
    return frame.astype(common).to_dask_array(lengths=True)


def _densified(X: Any, name: str) -> Any:
    """Return SciPy's sparse matrix as a dense array if it is small, and else as CSR, to be made dense by blocks."""
    if not type(X).__module__.startswith("scipy."):
        raise TypeError(f"{name} is sparse, and of sparse input only SciPy's is supported; pass a dense array")
    table_shape(X, name)
    if (size := math.prod(X.shape)) > max(MAX_DENSE_VALUES, X.nnz / MIN_DENSITY):
        raise ValueError(
            f"{name} is too sparse: its {X.nnz:,} values would be worked on as {size:,}; "
            "reduce its columns first, as scikit-learn's TruncatedSVD does"
        )
    return X.toarray() if size <= FEW_VALUES else X.tocsr()


def row_count(X: Any) -> int:
    if is_dask_frame(X):
        return len(X)
    table = X if hasattr(X, "shape") else np.asarray(X, object)
    table_shape(table, "X")
    return int(table.shape[0])


def table_shape(array: Array, name: str) -> None:
    if len(array.shape) != 2:
        advice = f". Reshape your data: {name}.reshape(-1, 1) for one feature, or {name}.reshape(1, -1) for one row"
        shape = f"is {len(array.shape)}-D with shape {tuple(array.shape)}{advice if len(array.shape) == 1 else ''}"
        raise ValueError(f"{name} must be 2-D, a row for each sample, but {shape}")
    if 0 in array.shape:
        lacking = "feature" if array.shape[0] else "sample"
        raise ValueError(
            f"{name} is empty: 0 {lacking}(s) (shape={tuple(array.shape)}) while a minimum of 1 is required."
        )


def _array(values: Any, name: str) -> Array:
    if compat.is_torch_array(values):
        values = values.detach()  # No result should carry a gradient.
    values = without_bfloat16(values)
    if compat.is_dask_array(values):
        return to_host(values)
    if compat.is_array_api_obj(values) and not isinstance(values, np.ndarray | np.generic):
        return values
    kinds = list(values.dtypes) if hasattr(values, "iloc") and values.ndim == 2 else []
    if len(set(kinds)) > 1 and all(kind.kind in "biuf" for kind in kinds):  # By itself, NumPy may box every cell.
        plain = all(isinstance(kind, np.dtype) for kind in kinds)
        return values.to_numpy(np.result_type(*kinds)) if plain else values.to_numpy(float, na_value=np.nan)
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a table of numbers with rows of equal length: {error}") from None


def _numbers_in(cells: HostArray, name: str, columns: list[Any] | None) -> HostArray:
    """Convert Python objects, such as the cells of a frame with columns of several types."""
    out = np.empty(cells.shape)
    for column in range(cells.shape[1]):
        wrong = {
            kind
            for kind in set(map(type, cells[:, column]))
            if issubclass(kind, str | bytes | complex) or not hasattr(kind, "__float__")
        }
        if wrong:
            row = next(row for row, cell in enumerate(cells[:, column]) if type(cell) in wrong)
            raise TypeError(
                f"{name} must hold real numbers, but {place(row, column, columns)} is {cells[row, column]!r}; "
                "the argument must be free of any string or object that is not a number: mend it or drop the column"
            )
        out[:, column] = cells[:, column]
    return out


def place(row: int, column: int, columns: list[Any] | None) -> str:
    return f"row {row}, column {column if columns is None else repr(columns[column])}"


def centers(name: str, values: Any, k: int, d: int) -> HostArray:
    given = np.array(to_host(matrix(values, name)), np.float64, order="C")
    if given.shape != (k, d):
        raise ValueError(f"{name} must have the shape (n_clusters, n_features) = {(k, d)}, not {given.shape}")
    if not np.isfinite(given).all():
        raise ValueError(f"{name} holds NaN or infinity in row {np.argmin(np.isfinite(given).all(axis=1))}")
    return given


def is_missing(value: Any) -> bool:
    """Return whether a value is None or unequal to itself: NaN, NaT, or pandas' NA, which answers with itself."""
    same = value == value
    return value is None or not (same is True or same is np.True_)


def labels(name: str, values: Any, n: int | None = None) -> HostArray:
    """Labels of any kind, as int32 codes from 0 with none skipped."""
    refuse_masked(values, name)
    if compat.is_array_api_obj(values) or hasattr(values, "__array__"):
        given = to_host(values)
    else:  # NumPy would turn the list [1, "1"] into two equal texts.
        given = np.asarray(values) if set(map(type, values)) <= {int, bool} else np.fromiter(values, object)
    if given.ndim != 1 or not len(given) or len(given) != (n or len(given)):
        rows = "each row" if n is None else f"each of the {n} rows"
        raise ValueError(f"{name} must be 1-D with one label for {rows}, but its shape is {given.shape}")
    if given.dtype.kind in "iu" and given.min() >= 0 and given.max() < len(given):
        if (used := bincount(given) > 0).all() and given.dtype == np.int32:
            return np.require(given, requirements=["C", "W"])
        return (np.cumsum(used, dtype=np.int32) - 1)[given]
    if given.dtype == object:
        seen: dict[Any, int] = {}
        codes = np.fromiter((seen.setdefault(label, len(seen)) for label in given), np.int32, len(given))
        missing = np.array([is_missing(label) for label in seen])
    else:
        distinct, inverse = np.unique(given, return_inverse=True)
        codes, missing = inverse.astype(np.int32), distinct != distinct
    if missing.any():
        raise ValueError(f"{name} has a missing label (None or NaN) in row {missing[codes].argmax()}")
    return codes


def distance_matrix(rows: Rows, columns: int, largest: float, square: bool) -> bool:
    """Check a precomputed matrix, and return whether rounding has left any entry just below 0, as 1 - cos does."""
    if rows.d != columns:
        need = "square" if square else f"have a column for each of the {columns} rows that were fitted"
        raise ValueError(
            f"a precomputed distance matrix must {'be ' * square}{need}, but its shape is {(rows.n, rows.d)}"
        )
    below = min(ROUNDING, largest / 100)  # What is not small beside the other entries is no rounding.
    return bool(rows.total(_check_distances, below, max(below, ROUNDING * largest) if square else None))


def _check_distances(block: Block, below: float, on_diagonal: float | None) -> bool:
    xp, negatives = block.xp, False
    for _, piece in block.pieces(4 * block.width):
        least = 0.0 if piece.data.dtype == xp.bool else float(xp.min(piece.data))
        negatives |= least < 0
        if least < -below:
            row, column = np.argwhere(to_host(piece.data) == least)[0]
            raise ValueError(
                f"a precomputed distance is negative: {least:.3g} in {place(piece.start + row, column, None)}"
            )
        if on_diagonal is not None:
            diagonal = np.diagonal(to_host(piece.data[:, piece.start : piece.start + len(piece)]))
            if diagonal.max() > on_diagonal:
                raise ValueError(
                    f"a precomputed distance matrix must be 0 on its diagonal, but has {diagonal.max():.3g} in row "
                    f"{piece.start + diagonal.argmax()}; if it holds similarities, turn them into distances"
                )
    return negatives


def weights(sample_weight: Any, n: int) -> HostArray | None:
    if sample_weight is None:
        return None
    refuse_masked(sample_weight, "sample_weight")
    given = to_host(_array(sample_weight, "sample_weight"))
    try:
        values = (
            np.full(n, given, float)
            if given.ndim == 0
            else given.astype(float, "C", "unsafe" if given.dtype == object else "same_kind", copy=False)
        )
    except (TypeError, ValueError):
        raise TypeError(f"sample_weight must hold real numbers, but its type is {given.dtype}") from None
    if values.shape != (n,):
        raise ValueError(f"sample_weight must have one value for each of the {n} rows, but its shape is {values.shape}")
    if not (values.min() >= 0 and values.max() < np.inf):
        row = np.argmin((values >= 0) & (values < np.inf))
        raise ValueError(f"sample_weight must be finite and not negative, but is {values[row]} in row {row}")
    if not values.any():
        raise ValueError("sample_weight is zero in every row, which leaves nothing to cluster")
    return values


def magnitudes(rows: Rows, name: str, columns: list[Any] | None) -> tuple[float, float]:
    """Refuse values that are not finite. Return the least magnitude other than 0, and the greatest."""
    (least, greatest, fault), _ = rows.scan(
        _magnitudes, lambda a, b: (min(a[0], b[0]), max(a[1], b[1]), a[2] or b[2]), None
    )
    if fault:
        row, column, value = fault
        what = "NaN (a missing value)" if math.isnan(value) else "infinity"
        raise ValueError(
            f"{name} holds {what} in {place(row, column, columns)}; values must be finite: fill it in or drop the row"
        )
    return least, greatest


def _magnitudes(block: Block, state: None) -> tuple[tuple[float, float, tuple[int, int, float] | None], None]:
    least, greatest = block.kernels.magnitudes(block)
    if not math.isfinite(greatest):
        for _, piece in block.pieces(32 * block.width):
            if not math.isfinite(block.kernels.magnitudes(piece)[1]):
                values = to_host(piece.points())
                row, column = divmod(int(np.argmin(np.isfinite(values))), piece.width)
                return (least, greatest, (piece.start + row, column, float(values[row, column]))), None
    return (least, greatest, None), None
