"""Copy blocks to a GPU while it works on the one before.

From an ordinary array the bus carries 6 to 7 GB/s, and from pinned memory 48, so each block is first copied to a
pinned buffer by several threads. There are two of those and two on the card, used in turn.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from xpcluster._utils.arrays import Array, HostArray

COPY_THREADS = 8  # One thread copies about 10 GB/s.
THREAD_BYTES = 1 << 20


class Prefetcher:
    def __init__(self, rows: int, width: int, dtype: Any) -> None:
        import cupy
        import cupyx

        self.rows, self._device = rows, cupy.cuda.Device()
        self._work, self._bus = cupy.cuda.get_current_stream(), cupy.cuda.Stream(non_blocking=True)
        self._pinned = [cupyx.empty_pinned((rows, width), dtype) for _ in range(2)]
        self._buffers = [cupy.empty((rows, width), dtype) for _ in range(2)]
        self._arrived, self._used = ([cupy.cuda.Event(disable_timing=True) for _ in range(2)] for _ in range(2))
        self.release()  # The pool may have handed out memory that a kernel is still using.

    def send(self, slot: int, block: HostArray) -> None:
        """Start copying a block to the GPU. Any thread may call this, once the slot's last block has been released."""
        pinned = self._pinned[slot][: len(block)]
        with self._device:
            self._arrived[slot].synchronize()
            _copy(block, pinned)
            self._bus.wait_event(self._used[slot])
            self._buffers[slot][: len(block)].set(pinned, stream=self._bus)
            self._arrived[slot].record(self._bus)

    def receive(self, slot: int, count: int) -> Array:
        self._work.wait_event(self._arrived[slot])
        return self._buffers[slot][:count]

    def release(self, *slots: int) -> None:
        """Let these slots (by default, both) be filled again once the work that has been queued so far is done."""
        for slot in slots or (0, 1):
            self._used[slot].record(self._work)

    def finish(self) -> None:
        """Wait for all copies, since none may outlive the buffers. Call this after a scan, even a broken one."""
        self._bus.synchronize()
        self.release()


def _copy(source: HostArray, target: HostArray) -> None:
    count = max(1, min(COPY_THREADS, os.cpu_count() or 1, target.nbytes // THREAD_BYTES))
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(np.copyto, np.array_split(target, count), np.array_split(source, count)))
