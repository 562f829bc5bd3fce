"""Choosing a backend, with a mock of CuPy."""

import importlib.machinery
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import HAS_GPU, HAS_TRITON

from xpcluster import BackendWarning, KMeans, KMedoids, backends
from xpcluster._data import devices, placement
from xpcluster._data.memory import Needs
from xpcluster._kernels.metrics import METRICS

LARGE = np.broadcast_to(np.float32(0), (1_000_000, 128))
needs_triton = pytest.mark.skipif(not HAS_TRITON, reason="needs Triton")


class CUDARuntimeError(RuntimeError):
    pass


class Sent(np.ndarray):
    def get(self):
        return self


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def fake_cupy(monkeypatch):
    """As much of CuPy as choosing a backend looks at, with a card that passes its self-test."""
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
        arange=lambda *args, **named: np.arange(*args, **named).view(Sent),
        asarray=lambda values: np.asarray(values).view(Sent),
        ndarray=Sent,
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    for name in ("_probe", "_why_no_products"):
        monkeypatch.setattr(devices, name, getattr(devices, name).__wrapped__)
    monkeypatch.setattr(devices, "_triton_failure", lambda *_: None)
    monkeypatch.delenv("XPCLUSTER_KERNELS", raising=False)
    return cupy


def wanted(data, distances_per_row, limit=None, k=100, metric="euclidean"):
    return placement._wants_gpu(data, placement.Job("auto", limit, k, distances_per_row, Needs(), METRICS[metric]))


@pytest.mark.skipif(HAS_GPU, reason="a GPU is here")
def test_a_missing_backend_says_how_to_get_it(monkeypatch):
    assert (backends()["numpy"].available, backends()["cupy"].available) == (True, False)
    with pytest.raises(ValueError, match=r"cuda12|driver"):
        KMeans(1, backend="cupy").fit([[1.0]])
    monkeypatch.setenv("XPCLUSTER_BACKEND", "cupy")
    with pytest.raises(ValueError, match="XPCLUSTER_BACKEND"):
        KMeans(1).fit([[1.0]])
    assert KMeans(1, backend="numpy").fit([[1.0]]).inertia_ == 0


@pytest.mark.skipif(HAS_GPU, reason="a GPU is here")
@pytest.mark.parametrize("make", [KMeans, KMedoids])
def test_a_fitted_model_that_asks_for_a_gpu_predicts_without_one(rng, make):
    X = rng.random((30, 2))
    model = make(3).fit(X).set_params(backend="cupy")
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(model.transform(X).argmin(axis=1), model.labels_)
    assert model.score(X) == pytest.approx(-model.inertia_)


@pytest.mark.parametrize(
    ("part", "name", "error"),
    [
        (lambda cupy: cupy.cuda.runtime, "getDeviceCount", CUDARuntimeError("cudaErrorInsufficientDriver")),
        (lambda cupy: cupy, "arange", RuntimeError("Failure finding libnvrtc.so")),
    ],
)
def test_a_cupy_that_does_not_work_leaves_auto_on_the_cpu(fake_cupy, monkeypatch, rng, part, name, error):
    setattr(part(fake_cupy), name, raising(error))
    monkeypatch.setenv("XPCLUSTER_CROSSING", "0,0")
    assert not backends()["cupy"].available
    assert str(error) in str(backends())
    with pytest.warns(BackendWarning, match=str(error)) as caught:
        assert KMeans(1).fit([[1.0], [3.0]]).inertia_ == 2
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match=str(error)):
        KMeans(1, backend="cupy").fit([[1.0]])


@needs_triton
def test_a_card_that_triton_does_not_serve_gets_the_portable_kernels(fake_cupy):
    assert str(backends()["cupy"]) == "A card, triton kernels"
    assert devices.kernels_for("cupy").tuned.__name__.endswith("cuda")
    fake_cupy.cuda.Device().compute_capability = "75"
    assert (backends()["cupy"].kernels, backends()["cupy"].reason[-3:]) == ("portable", "7.5")
    assert devices.kernels_for("cupy").__name__.endswith("portable")


@needs_triton
def test_a_card_that_is_full_is_not_taken_for_a_broken_one(fake_cupy, monkeypatch):
    fake_cupy.asarray = raising(MemoryError())
    assert devices._why_no_products() is None
    monkeypatch.setattr(devices, "_triton_failure", raising(MemoryError()))
    assert "no free memory" in backends()["cupy"].reason


def test_a_cap_on_cupys_pool_counts_as_the_cards_size(fake_cupy):
    assert devices.free_device_bytes(fake_cupy) == 8 << 30
    pool = SimpleNamespace(free_bytes=lambda: 100, get_limit=lambda: 1000, used_bytes=lambda: 300)
    fake_cupy.get_default_memory_pool = lambda: pool
    assert devices.free_device_bytes(fake_cupy) == 700


@needs_triton
def test_auto_moves_only_jobs_that_repay_it_and_fit(fake_cupy, monkeypatch):
    assert wanted(LARGE, 20_000, metric="manhattan")
    assert not wanted(LARGE, 200)
    assert not wanted(LARGE[:1000], 20_000)
    assert not wanted(LARGE, 20_000, 10**8)
    assert wanted(LARGE, 20_000, 10**8, k=1000)
    monkeypatch.setenv("XPCLUSTER_CROSSING", "100,1e9")
    assert wanted(LARGE, 200)
    monkeypatch.setattr(devices, "_forked", True)
    assert not wanted(LARGE, 20_000)


def test_auto_gives_portable_kernels_only_what_matrix_products_do(fake_cupy):
    fake_cupy.cuda.Device().compute_capability = "75"
    assert wanted(LARGE, 20_000)
    assert not wanted(LARGE, 20_000, metric="manhattan")
    assert not wanted(LARGE[:, :32], 20_000)
    assert not wanted(LARGE, 2000)
    fake_cupy.asarray = raising(ImportError("libcublas.so.12"))
    with pytest.warns(BackendWarning, match="libcublas"):
        assert not wanted(LARGE, 20_000)
