"""Which library and which kernels do the work."""

import importlib
import importlib.util
import os
import platform
import threading
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

from xpcluster._kernels.protocol import Kernels
from xpcluster._utils.checks import caller_depth, one_of

BACKENDS = ("auto", "numpy", "cupy")
KERNELS = ("auto", "tuned", "portable")
MIN_CAPABILITY = 80  # Triton's tensor-core code needs Ampere or later.
USUAL_WIDTH, USUAL_K = 128, 100  # The job that a card is tried on when none is waiting.

_INSTALL = 'install the extra for your CUDA version: pip install ".[cuda12]" or ".[cuda13]" in xpcluster\'s folder'
_forked = False
_trying = threading.Lock()
_passed: set[tuple[int, object]] = set()  # Cards, each with a family of kernels that has passed there.
_failures: dict[int, str] = {}  # By card: how the tuned kernels failed there.


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


class BackendWarning(RuntimeWarning):
    """CuPy or Triton is installed but does not work, so the job runs more slowly without it."""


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
    """What is usable here, on which device, and why not where not: a dict by backend name that prints as a list.

    A GPU is tried out. The first time on a machine, that compiles for some seconds.
    """
    from xpcluster._kernels.aot.targets import host_level
    from xpcluster._kernels.cpu.threads import thread_count

    reason = _portable_on_request()
    processor = f"{platform.machine()} CPU ({host_level()}), {thread_count()} threads"
    host = Backend(True, processor, "portable" if reason else "numba", reason)
    if reason := why_no_gpu():
        return Backends(numpy=host, cupy=Backend(False, None, None, reason))
    try:
        reason = _why_no_triton() or _triton_failure(USUAL_WIDTH, USUAL_K)
    except MemoryError:
        return Backends(numpy=host, cupy=Backend(False, None, None, "the card has no free memory just now"))
    if reason and (failure := _why_no_products()):
        return Backends(numpy=host, cupy=Backend(False, None, None, failure))
    return Backends(numpy=host, cupy=Backend(True, _card_name(), "portable" if reason else "triton", reason))


def requested(backend: object, required: bool = True) -> str:
    """The backend that a parameter and the environment ask for.

    "cupy" with no working GPU is an error if it is `required`, and else gives way to "auto".
    """
    name, value = "backend", backend
    if isinstance(backend, str) and backend == "auto":
        name, value = "XPCLUSTER_BACKEND", os.environ.get("XPCLUSTER_BACKEND") or "auto"
    value = one_of(name, value, BACKENDS)
    if value == "cupy" and (reason := why_no_gpu()):
        if required:
            raise ValueError(f'{name} is "cupy", but {reason}')
        return "auto"
    return value


def forked() -> bool:
    return _forked


def gpu_works(tuned: bool = True) -> bool:
    """Whether CuPy can run a job with the tuned or the portable kernels. Warns if it is installed and cannot."""
    reason = why_no_gpu() or (None if tuned else _why_no_products())
    if reason and importlib.util.find_spec("cupy"):
        warnings.warn(f"The CPU does this job, since {reason}", BackendWarning, stacklevel=caller_depth())
    return not reason


def why_no_gpu() -> str | None:
    return _probe(os.getpid())


@cache
def _probe(process: int) -> str | None:
    if importlib.util.find_spec("cupy") is None:
        return f"CuPy is not installed; {_INSTALL}"
    try:
        import cupy
    except ImportError as error:
        return f"CuPy cannot be imported ({_summary(error)}); {_INSTALL}"
    try:
        cause = None if cupy.cuda.runtime.getDeviceCount() else "no device"
    except cupy.cuda.runtime.CUDARuntimeError as error:
        cause = str(error)
    if cause:
        spawn = 'CUDA does not survive fork, so start processes by "spawn"'
        return f"CuPy finds no usable GPU ({cause}); {spawn if _forked else 'check the driver with nvidia-smi'}"
    try:  # CuPy looks for its compiler and headers only now.
        cupy.arange(2, dtype="int64").get()
    except MemoryError:  # A full card may have room later.
        return None
    except Exception as error:  # noqa: BLE001
        return f"CuPy cannot compile and run a kernel ({_summary(error)}); {_INSTALL}"
    return None


@cache
def _why_no_products() -> str | None:
    """Return why cuBLAS fails, or None. It is slow to load, so is tried only where the portable kernels need it."""
    import cupy

    try:
        square = cupy.asarray([[1.0, 0.0], [0.0, 1.0]])
        (square @ square).get()
    except MemoryError:
        return None
    except Exception as error:  # noqa: BLE001
        return f"CuPy cannot multiply matrices ({_summary(error)}); {_INSTALL}"
    return None


def _summary(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def _card_name() -> str:
    import cupy

    return str(cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode())


def _portable_on_request() -> str | None:
    setting = one_of("XPCLUSTER_KERNELS", os.environ.get("XPCLUSTER_KERNELS") or "auto", KERNELS)
    return "XPCLUSTER_KERNELS is portable" if setting == "portable" else None


def _why_no_triton() -> str | None:
    """Why the tuned kernels are not even tried on the current card."""
    import cupy

    if reason := _portable_on_request():
        return reason
    if cupy.cuda.runtime.is_hip:
        return "the Triton kernels need an NVIDIA card"
    if (capability := int(cupy.cuda.Device().compute_capability)) < MIN_CAPABILITY:
        return f"the Triton kernels need compute capability {MIN_CAPABILITY / 10}, and this card has {capability / 10}"
    return None if importlib.util.find_spec("triton") else f"Triton is not installed; {_INSTALL}"


def _triton_failure(width: int, k: int) -> str | None:
    """Try the kernels that a job of this shape would use on the current card, unless they have been tried."""
    import cupy

    card = cupy.cuda.Device().id
    with _trying:
        if card in _failures:
            return _failures[card]
        try:
            from xpcluster._kernels.cuda.self_test import family, self_test

            if (card, family(width, k)) not in _passed:
                self_test(cupy, _card_name(), width, k)
                _passed.add((card, family(width, k)))
        except MemoryError:  # That says nothing of the kernels, and may pass.
            raise
        except Exception as error:  # noqa: BLE001
            _record_failure(card, error)
        return _failures.get(card)


def _record_failure(card: int, error: Exception) -> None:
    _failures[card] = f"the Triton kernels failed on this card ({_summary(error)})"


def _warn_of_portable(reason: str) -> None:
    message = f"The GPU gets the slower, portable kernels, since {reason}"
    warnings.warn(message, BackendWarning, stacklevel=caller_depth())


def _give_up_triton(error: Exception) -> None:
    import cupy

    _record_failure(card := cupy.cuda.Device().id, error)
    _warn_of_portable(_failures[card])


def tuned_on_card(width: int, k: int) -> bool:
    """Whether the current card gets the Triton kernels for rows this wide. Warns if it should, and they fail."""
    if _why_no_triton():
        return False
    if reason := _triton_failure(width, k):
        _warn_of_portable(reason)
    return not reason


def kernels_for(library: str, width: int = USUAL_WIDTH, k: int = USUAL_K) -> Kernels:
    """Return the kernels for "numpy", for "cupy" on the current device, or for any other library."""
    if library == "numpy" and not _portable_on_request():
        return _load_kernels("cpu")
    if library == "cupy" and tuned_on_card(width, k):
        from xpcluster._kernels.fallback import WithFallback

        return cast(Kernels, WithFallback(_load_kernels("cuda"), _give_up_triton))
    return _load_kernels("portable")


def _load_kernels(package: str) -> Kernels:
    return cast(Kernels, importlib.import_module(f"xpcluster._kernels.{package}"))


def free_device_bytes(cupy: Any) -> int:
    pool = cupy.get_default_memory_pool()
    free, cap = int(cupy.cuda.Device().mem_info[0] + pool.free_bytes()), pool.get_limit()  # 0 if it has none.
    return min(free, max(0, int(cap - pool.used_bytes()))) if cap else free
