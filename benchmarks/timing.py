"""Timing side by side, and printing the results as a Markdown table."""

import ctypes
import multiprocessing
import os
import platform
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workloads import Workload

import xpcluster

PAUSE = 0.15  # Seconds for the last library's threads to stop spinning.
PATIENCE = 0.4


def best_times(
    runs: dict[str, Callable[[], Any]], repeats: int, wait: Callable[[], object] = lambda: None
) -> tuple[dict[str, float], dict[str, Any]]:
    """Each run's least time and its result. The runs take turns, so a slow spell of the machine hits them all."""
    times, results = dict.fromkeys(runs, float("inf")), {}
    for _ in range(repeats):
        for name, run in runs.items():
            time.sleep(PAUSE)
            wait()
            began = time.perf_counter()
            results[name] = run()
            wait()
            times[name] = min(times[name], time.perf_counter() - began)
    return times, results


def settled_times(runs: dict[str, Callable[[], Any]]) -> tuple[dict[str, float], dict[str, Any]]:
    """The least times after a first call, with as many repeats as fit in PATIENCE: a short call needs warm caches."""
    times, results = {}, {}
    for name, run in runs.items():
        first, results[name] = (found[name] for found in best_times({name: run}, 1))
        times[name], spent = first, first if first > 3 * PATIENCE and len(times) else 0.0
        while spent < PATIENCE:
            began = time.perf_counter()
            run()
            taken = time.perf_counter() - began
            times[name], spent = min(times[name], taken), spent + taken
    return times, results


def in_new_process(work: Callable[[], Any]) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work).result()


@contextmanager
def peak_memory() -> Iterator[Callable[[], int]]:
    """Gives a function for the most bytes that the process held beyond those at the start, mapped files apart."""
    import psutil

    process, done = psutil.Process(), threading.Event()

    def held() -> int:
        memory = process.memory_info()
        return memory.rss - getattr(memory, "shared", 0)

    def watch() -> None:
        while not done.wait(0.002):
            marks.append(held())

    if hasattr(libc := ctypes.CDLL(None) if sys.platform == "linux" else None, "malloc_trim"):
        libc.malloc_trim(0)  # Or what a warm-up freed would be used again unseen.
    marks, watcher = [held()], threading.Thread(target=watch)
    watcher.start()
    try:
        yield lambda: max(marks) - marks[0]
    finally:
        marks.append(held())
        done.set()
        watcher.join()


@contextmanager
def peak_on_card() -> Iterator[Callable[[], int]]:
    """The same for a GPU. CuPy's and PyTorch's pools keep what they have taken, so that shows at the end."""
    import cupy

    cupy.get_default_memory_pool().free_all_blocks()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    marks = [cupy.cuda.Device().mem_info[0]]
    yield lambda: marks[0] - marks[1]
    marks.append(cupy.cuda.Device().mem_info[0])


def made(workloads: dict[str, Workload], names: list[str]) -> Iterator[tuple[str, Any, int]]:
    """The name, rows and k of those that are named, or of all."""
    if unknown := set(names) - set(workloads):
        raise SystemExit(f"no workload {min(unknown)}; there are {', '.join(workloads)}")
    for name in names or workloads:
        try:
            rows = workloads[name].make()
        except FileNotFoundError as error:
            row(name, f"skipped: no {error.filename}")
        else:
            yield name, rows, workloads[name].k


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    models = [line for line in cpuinfo.read_text().splitlines() if "model name" in line] if cpuinfo.exists() else []
    return f"{models[0].partition(': ')[2] if models else platform.processor()}\n{xpcluster.backends()}"


def header(*titles: str) -> None:
    print(hardware())
    if "OPENBLAS_CORETYPE" in os.environ:
        print("OPENBLAS_CORETYPE is set, which may slow the peers")
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def summary(ratios: list[float]) -> None:
    if ratios:
        print(f"\nTimes as fast: geometric mean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.1f}")
