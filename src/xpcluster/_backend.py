"""Which library and which kernels do the work."""

import importlib
import importlib.util
import os
import platform
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

from xpcluster._checks import one_of
from xpcluster._kernels.contract import Kernels

BACKENDS = ("auto", "numpy", "cupy")
KERNELS = ("auto", "tuned", "portable")
LEAST_CAPABILITY = 80  # Triton's tensor-core code needs Ampere or later.

_INSTALL = 'install the extra for your CUDA version: pip install ".[cuda12]" or ".[cuda13]" in xpcluster\'s folder'
_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


@dataclass(frozen=True)
class Backend:
    """One entry of `backends()`."""

    available: bool
    device: str | None
    kernels: str | None  # "numba", "triton" or "portable".
    reason: str | None  # Why the backend is missing, or why its kernels are the portable ones.

    def __str__(self) -> str:
        state = f"{self.device}, {self.kernels} kernels" if self.available else "not available"
        return f"{state} ({self.reason})" if self.reason else state


class Backends(dict[str, Backend]):
    def __repr__(self) -> str:
        return "\n".join(f"{name}: {backend}" for name, backend in self.items())


def backends() -> Backends:
    """What is usable here, on which device, and why not where not: a dict by backend name that prints as a list."""
    from xpcluster._kernels.cpu.threads import thread_count

    reason = _portable_on_request()
    host = Backend(
        True, f"{platform.machine()} CPU, {thread_count()} threads", "portable" if reason else "numba", reason
    )
    if reason := why_no_gpu():
        return Backends(numpy=host, cupy=Backend(False, None, None, reason))
    import cupy

    name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    reason = _why_no_triton()
    return Backends(numpy=host, cupy=Backend(True, name, "portable" if reason else "triton", reason))


def requested(backend: object) -> str:
    """The backend that a parameter and the environment ask for."""
    name, value = "backend", backend
    if isinstance(backend, str) and backend == "auto":
        name, value = "XPCLUSTER_BACKEND", os.environ.get("XPCLUSTER_BACKEND") or "auto"
    value = one_of(name, value, BACKENDS)
    if value == "cupy" and (reason := why_no_gpu()):
        raise ValueError(f'{name} is "cupy", but {reason}')
    return value


def forked() -> bool:
    return _forked


def why_no_gpu() -> str | None:
    return _probe(os.getpid())


@cache
def _probe(process: int) -> str | None:
    if importlib.util.find_spec("cupy") is None:
        return f"CuPy is not installed; {_INSTALL}"
    try:
        import cupy
    except ImportError as error:
        return f"CuPy cannot be imported ({' '.join(str(error).split())[:200]}); {_INSTALL}"
    try:
        if cupy.cuda.runtime.getDeviceCount():
            return None
        cause = "no device"
    except cupy.cuda.runtime.CUDARuntimeError as error:
        cause = str(error)
    advice = (
        'CUDA does not survive fork, so start processes by "spawn"' if _forked else "check the driver with nvidia-smi"
    )
    return f"CuPy finds no usable GPU ({cause}); {advice}"


def _kernels_setting() -> str:
    return one_of("XPCLUSTER_KERNELS", os.environ.get("XPCLUSTER_KERNELS") or "auto", KERNELS)


def _portable_on_request() -> str | None:
    return "XPCLUSTER_KERNELS is portable" if _kernels_setting() == "portable" else None


def _why_no_triton() -> str | None:
    import cupy

    if reason := _portable_on_request():
        return reason
    if platform.system() != "Linux" or cupy.cuda.runtime.is_hip:
        return "the Triton kernels need Linux and an NVIDIA card"
    if (capability := int(cupy.cuda.Device().compute_capability)) < LEAST_CAPABILITY:
        return (
            f"the Triton kernels need compute capability {LEAST_CAPABILITY / 10}, and this card has {capability / 10}"
        )
    return None if importlib.util.find_spec("triton") else f"Triton is not installed; {_INSTALL}"


def kernels_for(library: str) -> Kernels:
    """For "numpy", for "cupy" on the current device, or for any other library."""
    package = "portable"
    if library == "numpy" and not _portable_on_request():
        package = "cpu"
    elif library == "cupy" and not _why_no_triton():
        package = "cuda"
    return cast(Kernels, importlib.import_module(f"xpcluster._kernels.{package}"))


def free_device_bytes(cupy: Any) -> int:
    pool = cupy.get_default_memory_pool()
    free, cap = int(cupy.cuda.Device().mem_info[0] + pool.free_bytes()), pool.get_limit()  # 0 if it has none.
    return min(free, max(0, int(cap - pool.used_bytes()))) if cap else free
