"""Being a good guest: memory, threads, fork, Ctrl-C, imports and read-only installs."""

import os
import re
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from conftest import posix, python

import xpcluster
from xpcluster import KMeans, KMedoids, silhouette_samples
from xpcluster._kernels.cpu import threads


def peak_bytes(call):
    call()  # Compiles.
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize(
    ("convert", "options"),
    [
        (np.float32, {}),
        (np.float64, {}),
        (np.asfortranarray, {"standardize": True}),
        (np.float32, {"metric": "cosine"}),
        (np.float32, {"metric": "manhattan"}),
    ],
)
def test_a_fit_with_small_k_holds_no_copy(rng, convert, options):
    X = convert(rng.random((300_000, 32), np.float32))
    assert peak_bytes(lambda: KMeans(8, max_iter=2, **options).fit(X)) < X.nbytes / 2


@pytest.mark.parametrize("kernels", ["tuned", "portable"])
@pytest.mark.parametrize(
    ("n", "call"),
    [
        (60_000, lambda X, limit: KMeans(200, max_iter=2, n_swaps=0, memory_limit=limit).fit(X)),
        (1500, lambda X, limit: KMedoids(5, max_iter=1, n_swaps=1, memory_limit=limit).fit(X)),
        (60_000, lambda X, limit: KMedoids(5, max_iter=1, n_swaps=0, sample_size=500, memory_limit=limit).fit(X)),
        (2500, lambda X, limit: silhouette_samples(X, np.arange(len(X)) % 40, memory_limit=limit)),
    ],
    ids=["kmeans", "kmedoids", "sampled kmedoids", "silhouette"],
)
def test_working_memory_keeps_within_the_limit(rng, monkeypatch, kernels, n, call):
    monkeypatch.setenv("XPCLUSTER_KERNELS", kernels)
    X, limit = rng.random((n, 8), np.float32), 4_000_000
    assert peak_bytes(lambda: call(X, limit)) < limit + 8 * n  # The labels are results.


def test_a_frame_of_mixed_types_is_copied_once(rng):
    frame = pd.DataFrame(rng.random((50_000, 16))).astype({0: bool, 1: "Float64"})
    assert peak_bytes(lambda: KMeans(4, max_iter=1, memory_limit="2MB").fit(frame)) < 1.6 * frame.size * 8


FINGERPRINT = """
    import hashlib, numpy as np, xpcluster as xc
    def fingerprint():
        X = np.random.default_rng(0).standard_normal((60_000, 24))
        models = xc.KMeans(5, max_iter=5, random_state=0).fit(X), xc.KMeans(300, init=X[:300], max_iter=3).fit(X)
        models += (xc.KMedoids(5, n_swaps=0, random_state=0).fit(X[:3000]),)
        parts = [part for model in models for part in (model.cluster_centers_, model.labels_, model.history_)]
        parts.append(xc.silhouette_samples(X[:3000], models[2].labels_))
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()
"""


def test_the_same_bits_at_any_thread_count():
    assert (
        len({python(FINGERPRINT + "    print(fingerprint())", OMP_NUM_THREADS=count) for count in ("1", "2", "5")}) == 1
    )


@posix
def test_a_forked_child_fits_as_its_parent_did():
    code = """
    import multiprocessing
    first = fingerprint()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply(fingerprint) == first)
    """
    assert python(FINGERPRINT + code, OMP_NUM_THREADS="2") == "True"


def test_threads_can_fit_at_once(rng):
    X = rng.standard_normal((100_000, 16))

    def fit(seed):
        return KMeans(8, max_iter=5, random_state=seed).fit(X).cluster_centers_.tobytes()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fit, range(3))) == [fit(seed) for seed in range(3)]


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({}, 4),
        ({"cpu.max": "max 100000\n"}, 4),
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "5000 100000\n"}, 1),
        ({"cpu.max": "900000 100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
    ],
)
def test_threads_follow_the_affinity_the_containers_quota_and_the_environment(monkeypatch, tmp_path, files, count):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0, 2, 4, 6}, raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads.thread_count() == count
    monkeypatch.setenv("OMP_NUM_THREADS", "7,2")
    assert threads.thread_count() == 7


@posix
def test_ctrl_c_stops_a_long_pass():
    code = """
    import os, signal, threading, time, numpy as np, xpcluster as xc
    X = np.random.default_rng(0).random((400_000, 128), np.float32)
    xc.KMeans(500, init=X[:500], max_iter=1).fit(X[:9000])
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    began = time.monotonic()
    try:
        xc.KMeans(16_000, init=X[:16_000]).fit(X)
    except KeyboardInterrupt:
        print(time.monotonic() - began - 1)
    """
    assert float(python(code, OMP_NUM_THREADS="2")) < 1


def test_importing_starts_nothing_heavy():
    heavy = {"numba", "llvmlite", "cupy", "triton", "sklearn", "scipy", "tqdm"}
    code = f"import sys, xpcluster; print(sorted({heavy} & set(sys.modules)))"
    assert python(code) == "[]"


def test_a_long_fit_shows_progress_on_a_terminal_only(rng, monkeypatch, capsys):
    monkeypatch.setattr("xpcluster._utils.progress.PATIENCE", 0)
    X = rng.random((50, 2))
    KMeans(3).fit(X)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    KMeans(3, verbose=0).fit(X)
    assert capsys.readouterr() == ("", "")
    xpcluster.choose_k(X, [2, 3])
    KMeans(3).fit(X)
    shown = capsys.readouterr().err
    assert "choose_k" in shown
    assert "KMeans" in shown


@posix
def test_the_hard_cases_hold(shared):
    done = subprocess.run([sys.executable, shared / "checks" / "hard_cases.py"], capture_output=True, text=True)
    assert re.fullmatch(r"(\d+) of \1 hold", done.stdout.strip()), done.stdout
