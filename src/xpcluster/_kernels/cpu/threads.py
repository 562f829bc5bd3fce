"""A pool of threads for kernels that release the GIL.

Numba's own pools will not do: its OpenMP layer does not survive `fork`, and its workqueue layer aborts when two
threads use it at once.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Task = TypeVar("Task")

# Work is counted in multiply-adds, of which a core does 10 to 100 in a nanosecond.
LEAST_WORK = 1 << 22  # Less than this does not repay waking a thread.
MOST_WORK = 1 << 30  # A kernel cannot be interrupted, so tasks stay short enough for Ctrl-C.
TASKS_PER_THREAD = 4  # Bounds make some rows far cheaper than others; spare tasks even that out.


def thread_count() -> int:
    """The cores this process may use, or OMP_NUM_THREADS where that is set."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spans(count: int, work: int) -> list[tuple[int, int]]:
    """Cut `count` items, each costing `work`, into tasks."""
    total = count * work
    tasks = max(1, min(total // LEAST_WORK, TASKS_PER_THREAD * thread_count()), total // MOST_WORK)
    return even_spans(count, tasks)


def even_spans(count: int, parts: int) -> list[tuple[int, int]]:
    parts = min(parts, count)
    return [(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


@cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(size, thread_name_prefix="xpcluster")


def run(job: Callable[[Task], object], tasks: Iterable[Task], most_threads: int | None = None) -> None:
    """Do every task, on this thread and the pool's."""
    waiting = deque(tasks)

    def work() -> None:
        while True:
            try:
                task = waiting.popleft()
            except IndexError:
                return
            job(task)

    count = thread_count() if len(waiting) > 1 else 1
    helping = min(count, len(waiting), most_threads or count) - 1
    helpers = [_pool(os.getpid(), count - 1).submit(work) for _ in range(helping)]
    try:
        work()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
