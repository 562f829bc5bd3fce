"""From what a caller passes to `Rows` on the right backend, and from results back to the caller's kind of array."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import array_api_compat as compat
import numpy as np

from xpcluster import _backend, _checks, _memory
from xpcluster._arrays import Array, HostArray, beside, namespace, to_host
from xpcluster._gower import Coder
from xpcluster._memory import Needs
from xpcluster._rows import ResidentRows, Rows

# A host array goes to the GPU when the CPU would need longer than the transfer and CUDA's start-up. Both figures are
# estimates, from 6.5 GB/s over the bus against about 2e11 multiply-adds a second on a laptop.
GPU_WORK_PER_VALUE = 1000
GPU_LEAST_WORK = 2e11
TINY_VALUES, TINY_WORK = 4096, 2e6  # The portable kernels do such a job in a few milliseconds.
TYPICAL_MEETINGS = 1000  # Where there are more rows than this, a search samples them.
PLAIN_NEEDS = Needs()


@dataclass(frozen=True)
class Job:
    rows: Rows
    weights: HostArray | None
    passes: int | None
    smallest: float  # A floor under the magnitudes in X that are not 0.
    largest: float
    tiny: bool
    given: Array  # X, in the caller's library and on the caller's device.

    @property
    def total_weight(self) -> float:
        return self.rows.n if self.weights is None else float(self.weights.sum())

    @property
    def float_name(self) -> str:
        """The type of results: float32 for float32 and float16, and float64 for all else."""
        xp, dtype = namespace(self.given), self.given.dtype
        return "float32" if xp.isdtype(dtype, "real floating") and xp.finfo(dtype).bits <= 32 else "float64"

    def require_rows(self, k: int) -> None:
        count = self.rows.n if self.weights is None else np.count_nonzero(self.weights)
        if k > count:
            which = "rows" if count == self.rows.n else "rows of positive weight"
            raise ValueError(f"n_clusters={k} is more than the {count} {which} of X (n_samples={count})")

    def as_float(self, array: Array) -> Array:
        xp = namespace(array)
        return xp.astype(array, getattr(xp, self.float_name), copy=False)

    def deliver(self, array: Array) -> Array:
        if namespace(array) is namespace(self.given):
            return array
        if compat.is_cupy_array(array) and compat.is_torch_array(self.given) and self.given.is_cuda:
            return namespace(self.given).from_dlpack(array)
        return beside(self.given, to_host(array))


@contextmanager
def open_job(
    X: Any,
    sample_weight: Any,
    *,
    k: int,
    passes: int | None,
    backend: object,
    memory_limit: object,
    coder: Coder | None = None,
    needs: Needs = PLAIN_NEEDS,
    name: str = "X",
    may_be_tiny: bool = True,
) -> Iterator[Job]:
    """Check the input for about `passes` passes against k centres; None if rows are to meet each other.

    Its device is the current one meanwhile.
    """
    backend, limit = _backend.requested(backend), _memory.parse_limit(memory_limit)
    array = _checks.matrix(X, name) if coder is None else coder.encode(X)
    given = X if coder and compat.is_array_api_obj(X) and not isinstance(X, np.ndarray) else array
    weights = _checks.weights(sample_weight, array.shape[0])
    data = _unwrap(array, backend)
    size = math.prod(data.shape) * getattr(data.dtype, "itemsize", 8)
    n, d = data.shape
    meetings = min(n, TYPICAL_MEETINGS) * 4 if passes is None else k * passes
    with ExitStack() as stack:
        library, home, free = "numpy" if isinstance(data, np.ndarray) else "other", data, None
        if compat.is_cupy_array(data) or (library == "numpy" and _wants_gpu(data, backend, meetings, limit)):
            import cupy

            if compat.is_cupy_array(data):
                stack.enter_context(data.device)
            library, home, free = "cupy", cupy.empty(0), _backend.free_device_bytes(cupy)
        upload = free is not None and isinstance(data, np.ndarray) and _fits(size, limit, free)
        budget = _memory.share_out(limit, needs, data.shape, size, k, free, upload)
        tiny = may_be_tiny and n * d <= TINY_VALUES and n * d * meetings <= TINY_WORK
        kernels = _backend.kernels_for(library, tiny)
        resident = ResidentRows(data, None if weights is None else beside(home, weights), kernels, budget, home)
        rows = resident.brought_home() if upload else resident
        # A coder has checked its table, and its codes may be NaN. They are float64 and modest.
        magnitudes = (1.0, 1.0) if coder else _checks.magnitudes(rows, name, _checks.column_names(X))
        yield Job(rows, weights, passes, *magnitudes, tiny, given)


def _fits(size: int, limit: int | None, free: int) -> bool:
    """Whether a host array leaves room on the device to work on it."""
    return 2 * size <= (limit or _memory.DEVICE_SHARE * free)


def _unwrap(array: Array, backend: str) -> Array:
    """The same memory as a NumPy or CuPy array where that gives tuned kernels, or a host copy where it must be."""
    if isinstance(array, np.ndarray):
        return array
    if compat.is_torch_array(array):
        array = array.float() if array.dtype == namespace(array).bfloat16 else array
        if array.is_cuda and backend != "numpy" and not _backend.why_no_gpu():
            import cupy

            with cupy.cuda.Device(array.device.index):
                return cupy.from_dlpack(array)
        return to_host(array)
    if compat.is_cupy_array(array):
        return to_host(array) if backend == "numpy" else array
    info = namespace(array).__array_namespace_info__()
    return array if backend == "auto" and "float64" in info.dtypes(device=compat.device(array)) else to_host(array)


def _wants_gpu(data: HostArray, backend: str, work_per_value: int, limit: int | None) -> bool:
    if backend != "auto":
        return backend == "cupy"
    if work_per_value < GPU_WORK_PER_VALUE or data.size * work_per_value < GPU_LEAST_WORK:
        return False
    if _backend.forked() or _backend.why_no_gpu():
        return False
    import cupy

    return _fits(data.nbytes, limit, _backend.free_device_bytes(cupy))
