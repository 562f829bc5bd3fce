"""Decide where an array's rows are worked on, and open them as `Rows` there."""

import math
import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import array_api_compat as compat
import numpy as np

from xpcluster._data import devices, memory
from xpcluster._data.memory import Needs
from xpcluster._data.rows import Rows
from xpcluster._data.rows.chunked import ChunkedRows, WorkerSettings
from xpcluster._data.rows.resident import ResidentRows
from xpcluster._data.rows.stored import Stored, is_stored, mapped
from xpcluster._data.rows.streamed import StreamedRows, local_rows
from xpcluster._kernels.metrics import CALLABLE, PRECOMPUTED, SQUARE, Metric
from xpcluster._utils.arrays import Array, HostArray, asarray_like, namespace, to_host

# A host array goes to the GPU when the CPU would need longer than the transfer and CUDA's start-up: from so much work
# for each value, and so much in all. These are estimates, from 6.5 GB/s over the bus against about 2e11 multiply-adds
# a second on a laptop. `benchmarks/compare.py --sweep` measures a machine's own, for XPCLUSTER_CROSSING.
CROSSING = "1000,2e11"
# The portable kernels move some 100 bytes for each pair, so they beat a CPU only by their matrix products, which give
# the Euclidean and cosine distances of wide rows. These too are estimates, for a T4's 300 GB/s.
PORTABLE_CROSSING, PORTABLE_WIDTH = "5000,5e11", 64
STREAMING_CENTERS = 256  # Rows that do not fit cross the bus in every pass.


@dataclass(frozen=True)
class Job:
    backend: str
    limit: int | None
    k: int
    distances_per_row: int  # How many centres or rows each row is compared with, over all passes.
    needs: Needs
    metric: Metric

    def width(self, data: Array) -> int:
        """Return the number of features that kernels are compiled for. A precomputed matrix has none."""
        return 1 if self.metric.term == PRECOMPUTED else int(data.shape[1])


def place(array: Array, weights: HostArray | None, job: Job, stack: ExitStack) -> Rows:
    """Return the array as `Rows` on the device that suits the job, which is the current one until `stack` closes."""
    if compat.is_dask_array(array) and (client := _client()):
        return _on_workers(client, array, weights, job)
    data = _unwrap(array, job.backend)
    size, on_host = _bytes(data), isinstance(data, np.ndarray | Stored)
    library, template, free = "numpy" if on_host else "other", np.empty(0) if on_host else data, None
    if compat.is_cupy_array(data) or (on_host and _wants_gpu(data, job)):
        import cupy

        if not on_host:
            stack.enter_context(data.device)
        library, template, free = "cupy", cupy.empty(0), devices.free_device_bytes(cupy)
    upload = free is not None and on_host and _fits(size, job.limit, free)
    streamed = isinstance(data, Stored) or (on_host and free is not None)
    budget = memory.share_out(job.limit, job.needs, data.shape, size, job.k, free, upload, streamed)
    kernels = devices.kernels_for(library, job.width(data), job.k)
    rows = local_rows(
        data, None if weights is None else asarray_like(template, weights), kernels, budget, template=template
    )
    return rows.uploaded() if upload and isinstance(rows, StreamedRows) else rows


def _client() -> Any:
    """Return Dask's distributed client, or None: a Dask array is then computed a block at a time in this process."""
    if "distributed" not in sys.modules:
        return None
    from distributed import get_client

    try:
        return get_client()
    except ValueError:
        return None


def _on_workers(client: Any, array: Any, weights: HostArray | None, job: Job) -> Rows:
    """Return a Dask array as rows on the client's workers. The memory limit holds for each, and for the client."""
    held = compat.is_cupy_array(array._meta)
    on_cards = held if job.backend == "auto" else job.backend == "cupy"
    if held and not on_cards:
        array = array.map_blocks(to_host, meta=np.empty((0, 0), array.dtype))
    threads, (n, d) = list(client.nthreads().values()) or [1], array.shape
    shape, size = (-(-n // len(threads)), d), _bytes(array) // len(threads)
    free = min(client.run(_free_on_card).values(), default=size) if on_cards else None
    each = memory.share_out(job.limit, job.needs, shape, size, job.k, free, False, on_cards and not held)
    scratch, block = (max(1, part // max(threads)) for part in (each.scratch, each.block))
    setting = WorkerSettings(
        devices.kernels_for,
        replace(each, scratch=scratch, block=block, cache_bytes=each.cache_bytes * len(threads)),
        on_cards,
    )
    budget = memory.share_out(job.limit, job.needs, shape, min(size, memory.HOST_DEFAULT), job.k, None, False)
    empty = np.empty((0, d), array.dtype)
    return ChunkedRows.of(
        client, array, weights, setting, ResidentRows(empty, None, devices.kernels_for("numpy"), budget, empty)
    )


def _free_on_card() -> int:
    import cupy

    return devices.free_device_bytes(cupy)


def _bytes(data: Array) -> int:
    return int(math.prod(data.shape)) * int(getattr(data.dtype, "itemsize", 8))


def _fits(size: int, limit: int | None, free: int) -> bool:
    """Whether a host array leaves room on the device to work on it."""
    return 2 * size <= (limit or memory.DEVICE_SHARE * free)


def card_holding(array: Any) -> Any:
    """Return the CuPy device of a CuPy array or a CUDA tensor, or None if it has none that works."""
    is_tensor = compat.is_torch_array(array)
    if not (array.is_cuda if is_tensor else compat.is_cupy_array(array)) or not devices.gpu_works():
        return None
    import cupy

    return cupy.cuda.Device(array.device.index) if is_tensor else array.device


def _unwrap(array: Array, backend: str) -> Array:
    """Return a NumPy or CuPy view of the array where that gives tuned kernels, or a host copy where it must be."""
    if isinstance(array, np.ndarray):
        return array
    if is_stored(array):
        return Stored(array) if (view := mapped(array)) is None else view
    if compat.is_torch_array(array) or compat.is_cupy_array(array):
        if backend == "numpy" or not (card := card_holding(array)):
            return to_host(array)
        import cupy

        with card:
            return array if compat.is_cupy_array(array) else cupy.from_dlpack(array)
    info = namespace(array).__array_namespace_info__()
    return array if backend == "auto" and "float64" in info.dtypes(device=compat.device(array)) else to_host(array)


def _repays(data: HostArray | Stored, job: Job, default: str) -> bool:
    """Return whether the job is large enough to repay the move to a GPU: see CROSSING."""
    setting = os.environ.get("XPCLUSTER_CROSSING") or default
    try:
        for_each, in_all = map(float, setting.split(","))
    except ValueError:
        raise ValueError(f"XPCLUSTER_CROSSING must be two numbers, such as {CROSSING}, not {setting!r}") from None
    return job.distances_per_row >= for_each and math.prod(data.shape) * job.distances_per_row >= in_all


def _wants_gpu(data: HostArray | Stored, job: Job) -> bool:
    if job.backend != "auto":
        return job.backend == "cupy"
    if not _repays(data, job, CROSSING) or job.metric.term == CALLABLE:
        return False
    if devices.forked() or not devices.gpu_works():
        return False
    import cupy

    if job.k < STREAMING_CENTERS and not _fits(_bytes(data), job.limit, devices.free_device_bytes(cupy)):
        return False
    if devices.tuned_on_card(job.width(data), job.k):
        return True
    by_products = job.metric.term == SQUARE and data.shape[1] >= PORTABLE_WIDTH
    return by_products and _repays(data, job, PORTABLE_CROSSING) and devices.gpu_works(tuned=False)
