"""One fixture, `on`, runs a test on every backend at hand. An emulated card counts as a GPU."""

import importlib.util
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from xpcluster._data import devices
from xpcluster._utils.arrays import to_host

HAS_GPU = devices.why_no_gpu() is None
HAS_TRITON = importlib.util.find_spec("triton") is not None
SHARED = Path(__file__).parents[2] / "shared"
needs_gpu = [pytest.mark.gpu, pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")]
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | {"XPCLUSTER_BACKEND": "numpy"} | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Backend:
    def __init__(self, name):
        self.name = name
        self.slow = name == "interpreter"

    def __call__(self, values):
        """The values as this backend's array."""
        if self.name == "strict":
            xp = pytest.importorskip("array_api_strict")

            return xp.asarray(values, device=xp.Device("device1"))
        if self.name.startswith("gpu"):
            import cupy

            return cupy.asarray(values)
        return np.asarray(values)

    host = staticmethod(to_host)

    @property
    def kernels(self):
        """Named outright, so that a card that fails its self-test cannot pass on the portable ones."""
        package = {"numba": "cpu", "gpu": "cuda", "interpreter": "cuda"}.get(self.name, "portable")
        return importlib.import_module(f"xpcluster._kernels.{package}")


def use(name, monkeypatch):
    monkeypatch.delenv("XPCLUSTER_BACKEND", raising=False)
    monkeypatch.setenv("XPCLUSTER_KERNELS", "portable" if name.endswith("portable") else "tuned")
    if name == "interpreter":
        from cards import Interpreter

        card = Interpreter(monkeypatch)
        monkeypatch.setattr("xpcluster._kernels.cuda.launch.card_of", lambda array: card)
    return Backend(name)


GPU = [pytest.param(name, marks=pytest.mark.gpu) for name in ("gpu", "gpu-portable")] if HAS_GPU else []
# Without a card, the tests of the primitives run Triton's kernels in its interpreter.
INTERPRETER = ["interpreter"] if HAS_TRITON and not HAS_GPU else []


@pytest.fixture(params=["numba", "portable", "strict", *GPU])
def on(request, monkeypatch):
    return use(request.param, monkeypatch)


@pytest.fixture(autouse=True)
def _tuned_kernels(monkeypatch):
    monkeypatch.setenv("XPCLUSTER_KERNELS", "tuned")
    if HAS_GPU and HAS_TRITON:  # Each test would compile kernels that it does not use.
        monkeypatch.setattr("xpcluster._kernels.cuda.ahead.compile_ahead", lambda *_: None)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the reference data is not in a folder `shared` beside the checkout")
    return SHARED


@pytest.fixture
def always_screened(monkeypatch):
    """The CPU's grid even for a job so small that it would do without."""
    from xpcluster._kernels import cpu

    monkeypatch.setitem(cpu.nearest.__globals__, "_quicker_directly", lambda *_: False)
