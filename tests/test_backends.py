"""Choosing a backend, with a stand-in for CuPy, and what the Triton kernels need of a card."""

import importlib.machinery
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import HAS_GPU, HAS_TRITON, Backend
from reference import assert_nearest

from xpcluster import KMeans, _backend, _job, _placing, backends
from xpcluster._memory import Needs


class CUDARuntimeError(RuntimeError):
    pass


@pytest.fixture
def fake_cupy(monkeypatch):
    """As much of CuPy as choosing a backend looks at."""
    device = SimpleNamespace(id=0, compute_capability="90", mem_info=(8 << 30, 8 << 30))
    runtime = SimpleNamespace(
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda _: {"name": b"A card"},
        is_hip=False,
        CUDARuntimeError=CUDARuntimeError,
    )
    cupy = SimpleNamespace(
        __spec__=importlib.machinery.ModuleSpec("cupy", None),
        cuda=SimpleNamespace(Device=lambda: device, runtime=runtime),
        get_default_memory_pool=lambda: SimpleNamespace(free_bytes=lambda: 0, get_limit=lambda: 0),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(_backend, "_probe", _backend._probe.__wrapped__)
    monkeypatch.delenv("XPCLUSTER_KERNELS", raising=False)
    return cupy


@pytest.mark.skipif(HAS_GPU, reason="a GPU is here")
def test_a_missing_backend_says_how_to_get_it(monkeypatch):
    assert (backends()["numpy"].available, backends()["cupy"].available) == (True, False)
    with pytest.raises(ValueError, match=r"cuda12|driver"):
        KMeans(1, backend="cupy").fit([[1.0]])
    monkeypatch.setenv("XPCLUSTER_BACKEND", "cupy")
    with pytest.raises(ValueError, match="XPCLUSTER_BACKEND"):
        KMeans(1).fit([[1.0]])
    assert KMeans(1, backend="numpy").fit([[1.0]]).inertia_ == 0


def test_cupy_without_a_driver_is_reported(fake_cupy):
    def fail():
        raise CUDARuntimeError("cudaErrorInsufficientDriver")

    fake_cupy.cuda.runtime.getDeviceCount = fail
    assert "cudaErrorInsufficientDriver" in str(backends())


@pytest.mark.skipif(not HAS_TRITON, reason="needs Triton")
def test_a_card_that_triton_does_not_serve_gets_the_portable_kernels(fake_cupy, monkeypatch):
    assert str(backends()["cupy"]) == "A card, triton kernels"
    assert _backend.kernels_for("cupy").__name__.endswith("cuda")
    fake_cupy.cuda.Device().compute_capability = "75"
    assert (backends()["cupy"].kernels, backends()["cupy"].reason[-3:]) == ("portable", "7.5")
    assert _backend.kernels_for("cupy").__name__.endswith("portable")
    monkeypatch.setattr("platform.system", lambda: "Windows")
    assert "Linux" in backends()["cupy"].reason


def test_a_cap_on_cupys_pool_counts_as_the_cards_size(fake_cupy):
    assert _backend.free_device_bytes(fake_cupy) == 8 << 30
    pool = SimpleNamespace(free_bytes=lambda: 100, get_limit=lambda: 1000, used_bytes=lambda: 300)
    fake_cupy.get_default_memory_pool = lambda: pool
    assert _backend.free_device_bytes(fake_cupy) == 700


def test_auto_moves_only_jobs_that_repay_it_and_fit(fake_cupy, monkeypatch):
    large = np.broadcast_to(np.float32(0), (1_000_000, 128))

    def wanted(data, meetings, limit=None, k=100):
        return _placing._wants_gpu(data, _placing.Demand("auto", limit, k, meetings, Needs()))

    assert wanted(large, 20_000)
    assert not wanted(large, 200)
    assert not wanted(large[:1000], 20_000)
    assert not wanted(large, 20_000, 10**8)
    assert wanted(large, 20_000, 10**8, k=1000)
    monkeypatch.setenv("XPCLUSTER_CROSSING", "100,1e9")
    assert wanted(large, 200)
    monkeypatch.setattr(_backend, "_forked", True)
    assert not wanted(large, 20_000)


@pytest.mark.skipif(not HAS_TRITON, reason="needs Triton")
@pytest.mark.parametrize(("capability", "kibibytes"), [(80, 163), (89, 99), (90, 227), (120, 99)])
def test_every_kernel_compiles_within_the_cards_shared_memory(capability, kibibytes):
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py"), str(capability), str(1024 * kibibytes)]
    done = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "0"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    kernels = json.loads(done.stdout)
    assert max(kernel["shared"] for kernel in kernels) <= 1024 * kibibytes
    assert all(kernel["tensor_cores"] for kernel in kernels if kernel["name"] in ("screen", "decide"))
    sources = "".join(
        path.read_text(encoding="utf-8") for path in (Path(_job.__file__).parent / "_kernels" / "cuda").glob("*.py")
    )
    assert {kernel["name"] for kernel in kernels} == set(
        re.findall(r"(?<![.\w])(?<!def )launch\(\s*(?:\w+\.)?(\w+)", sources)
    )


@pytest.mark.skipif(HAS_GPU or not HAS_TRITON, reason="needs Triton's interpreter")
@pytest.mark.parametrize("d", [40, 300])
def test_the_smallest_tiles_give_the_same_labels(monkeypatch, rng, d):
    from cards import Interpreter

    from xpcluster._kernels import cuda
    from xpcluster._kernels.block import Block
    from xpcluster._kernels.space import Space

    card, X = Interpreter(monkeypatch, choice=-1), rng.standard_normal((200, d))
    monkeypatch.setattr("xpcluster._kernels.cuda.launch.card_of", lambda array: card)
    centers = X[:150] / 100
    assert_nearest(X, centers, cuda.nearest(Block(X, None, 0, Space(), cuda, 1 << 20, 1 << 20), centers)[0])


@pytest.mark.gpu
@pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
@pytest.mark.parametrize(("d", "k", "limit"), [(3, 64, None), (128, 1000, None), (770, 300, None), (64, 100, "60MB")])
def test_a_card_gives_the_cpus_answer_and_the_same_bits_each_time(rng, d, k, limit):
    X = rng.standard_normal((200_000, d), np.float32) * np.geomspace(1, 0.05, d, dtype=np.float32)
    options = {"n_clusters": k, "init": X[:k], "max_iter": 5}
    first, second = (KMeans(backend="cupy", memory_limit=limit, **options).fit(X) for _ in range(2))
    assert first.history_.tobytes() == second.history_.tobytes()
    np.testing.assert_array_equal(first.labels_, KMeans(backend="numpy", **options).fit(X).labels_)
    np.testing.assert_array_equal(Backend.host(first.predict(Backend("gpu")(X))), first.labels_)


@pytest.mark.skipif(HAS_GPU or not HAS_TRITON, reason="a real card does this better")
@pytest.mark.parametrize("kernels", ["tuned", "portable"])
def test_the_cupy_path_keeps_host_and_device_arrays_apart(kernels):
    command = [sys.executable, Path(__file__).with_name("simulated_cupy.py")]
    done = subprocess.run(command, env=os.environ | {"XPCLUSTER_KERNELS": kernels}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert kernels == "portable" or json.loads(done.stdout)["host reads per iteration"] == 1


@pytest.mark.skipif(HAS_GPU or not HAS_TRITON, reason="a real card does this better")
def test_rows_stream_through_the_card_and_a_shortage_only_shrinks_the_blocks():
    command = [sys.executable, Path(__file__).with_name("simulated_cupy.py"), "streaming"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert 0 < figures["share sent in the last iteration"] < 0.25
    assert figures["shortages"] == 4


@pytest.mark.gpu
@pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
@pytest.mark.parametrize("limit", [None, "2GB"])
def test_a_card_takes_more_than_2_to_the_31_values(rng, limit):
    period = rng.standard_normal((100_000, 128)).astype(np.float16)
    X, options = np.tile(period, (170, 1)), {"n_clusters": 64, "init": period[:64], "max_iter": 3}
    model, small = KMeans(backend="cupy", memory_limit=limit, **options).fit(X), KMeans(**options).fit(period)
    assert X.size > 2**31
    np.testing.assert_array_equal(model.labels_[-len(period) :], small.labels_)
    assert model.inertia_ == pytest.approx(170 * small.inertia_, rel=1e-9)
