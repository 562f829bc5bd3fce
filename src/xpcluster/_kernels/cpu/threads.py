"""A pool of threads for kernels that release the GIL.

Numba's own pools will not do: its OpenMP layer does not survive `fork`, and its workqueue layer aborts when two
threads use it at once.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

# Work is counted in multiply-adds, of which a core does 10 to 100 in a nanosecond.
MIN_WORK = 1 << 23  # Less than this does not repay waking a thread.
MAX_WORK = 1 << 30  # A kernel cannot be interrupted, so it returns to Python this often, for Ctrl-C.
_NEXT, _COUNT = 0, 1  # Places among the tickets.
CGROUP = Path("/sys/fs/cgroup")


def thread_count() -> int:
    """Return OMP_NUM_THREADS where that is set, and else the cores that this process and its container may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _cpu_quota(CGROUP) or cores)


@cache
def _cpu_quota(cgroup: Path) -> int | None:
    """Return the cores' worth of time that a container is allowed, rounded up, or None if it has no limit."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # Versions 2 and 1 of cgroups.
        with suppress(OSError):
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            return -(-int(quota) // int(period)) if quota.isdigit() else None  # No limit is "max", or -1.
    return None


@cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    """Return this process's pool of threads. A forked child needs its own, having none of its parent's threads."""
    return ThreadPoolExecutor(size, thread_name_prefix="xpcluster")


def share(
    kernel: Callable[..., int], count: int, work: int, arguments: Callable[[], tuple[Any, ...]], most_threads: int = 0
) -> None:
    """Do `count` tasks of a parallel kernel, each costing `work`, on this thread and the pool's.

    Each thread calls `arguments` once, so that it has scratch arrays of its own. It then takes tasks from a shared
    counter with no GIL involved, and so all finish together however uneven the tasks are.
    """
    tickets = np.array([0, count, max(1, MAX_WORK // work)], np.int64)
    if count * work < 2 * MIN_WORK:
        kernel(tickets, *arguments())
        return

    def serve() -> None:
        own = arguments()
        while tickets[_NEXT] < tickets[_COUNT]:
            kernel(tickets, *own)

    wanted = min(count, count * work // MIN_WORK, most_threads or count)
    size = thread_count() - 1 if wanted > 1 else 0
    helpers = [_pool(os.getpid(), size).submit(serve) for _ in range(min(size, wanted - 1))]
    try:
        serve()
    except BaseException:
        tickets[_NEXT] = count
        raise
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
