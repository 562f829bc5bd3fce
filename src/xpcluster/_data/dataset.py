"""From what a caller passes to `Rows` on the right backend, and from results back to the caller's kind of array."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import array_api_compat as compat
import numpy as np

from xpcluster._data import devices, memory, validation
from xpcluster._data.gower import Coder
from xpcluster._data.memory import Needs
from xpcluster._data.placement import Job, card_holding, place
from xpcluster._data.rows import Rows
from xpcluster._data.rows.stored import is_stored
from xpcluster._kernels.metrics import PRECOMPUTED, Metric
from xpcluster._kernels.transform import PLAIN
from xpcluster._utils.arrays import Array, HostArray, asarray_like, astype, namespace, to_host

TYPICAL_SAMPLE = 1000  # Where there are more rows than this, a search samples them.
PLAIN_NEEDS = Needs()


@dataclass(frozen=True)
class Dataset:
    """X, opened and checked, with what it takes to give results back in its own kind of array."""

    rows: Rows
    weights: HostArray | None
    passes: int | None
    smallest: float  # A floor under the magnitudes in X that are not 0.
    largest: float
    given: Array  # X, in the caller's library and on the caller's device; no rows of it if it is in a file or chunks.
    chunks: tuple[int, ...] | None  # The rows in each, if X is a Dask array.
    source: Any  # X, as the caller gave it.
    coder: Coder | None  # For Gower's distance, what made numbers of it.

    @property
    def total_weight(self) -> float:
        return self.rows.n if self.weights is None else float(self.weights.sum())

    @cached_property
    def float_name(self) -> str:
        """The type of results: float32 for float32 and float16, and float64 for all else."""
        xp, dtype = namespace(self.given), self.given.dtype
        if xp is np:
            return "float32" if dtype.kind == "f" and dtype.itemsize <= 4 else "float64"
        return "float32" if xp.isdtype(dtype, "real floating") and xp.finfo(dtype).bits <= 32 else "float64"

    def as_float(self, array: Array, other: "Dataset | None" = None) -> Array:
        """Return a result in the type `float_name`, or in float64 if that is the type of an `other` dataset."""
        name = "float64" if other and other.float_name == "float64" else self.float_name
        return astype(array, getattr(namespace(array), name))

    def deliver(self, array: Array) -> Array:
        """Return a result in the library and on the device of X."""
        if namespace(array) is namespace(self.given):
            return array
        if compat.is_cupy_array(array) and compat.is_torch_array(self.given) and self.given.is_cuda:
            return namespace(self.given).from_dlpack(array)
        return asarray_like(self.given, to_host(array))

    def deliver_rows(self, array: Array) -> Array:
        """Return a result with an entry for each row as `deliver` does, or in chunks if X is in chunks."""
        if self.chunks is None:
            return self.deliver(array)
        import dask.array as da

        if compat.is_dask_array(array):
            return array if array.chunks[0] == self.chunks else array.rechunk({0: self.chunks})
        return da.from_array(to_host(array), (self.chunks, *array.shape[1:]), name=False)


@contextmanager
def open_dataset(
    X: Any,
    sample_weight: Any,
    *,
    k: int,
    passes: int | None,
    backend: object,
    memory_limit: object,
    metric: Metric = PLAIN.metric,
    coder: Coder | None = None,
    needs: Needs = PLAIN_NEEDS,
    name: str = "X",
    fitted: bool = False,
) -> Iterator[Dataset]:
    """Check X, and yield it as a `Dataset`.

    The job is about `passes` passes against k centres; None if rows are to be compared with each other.
    Its device is the current one meanwhile.
    A model that is `fitted` does without a GPU that it asks for, if this machine has none.
    """
    backend, limit = devices.requested(backend, required=not fitted), memory.parse_limit(memory_limit)
    array: Array = validation.matrix(X, name) if coder is None else coder.encode(X)
    given, chunks = array, None
    if is_stored(array):
        chunks = array.chunks[0] if compat.is_dask_array(array) else None
        whole = metric.term == PRECOMPUTED  # Its columns are read in any order.
        array = to_host(array) if whole else array
        given = array if whole else np.empty((0, 0), array.dtype)
    if coder and compat.is_array_api_obj(X) and not (isinstance(X, np.ndarray) or is_stored(X)):
        given = X
    weights = validation.weights(sample_weight, array.shape[0])
    distances_per_row = min(array.shape[0], TYPICAL_SAMPLE) * 4 if passes is None else k * passes
    with ExitStack() as stack:
        if coder and backend != "numpy" and (card := card_holding(X)):  # The codes were worked out on the host.
            stack.enter_context(card)
            backend = "cupy"
        rows = place(array, weights, Job(backend, limit, k, distances_per_row, needs, metric), stack)
        # A coder has checked its table, and its codes may be NaN. They are float64 and modest.
        magnitudes = (1.0, 1.0) if coder else validation.magnitudes(rows, name, validation.column_names(X))
        yield Dataset(rows, weights, passes, *magnitudes, given, chunks, X, coder)
