"""Find a module's machine code, and load it into this process.

A wheel holds the code. A source checkout compiles it on demand, and keeps it in a folder that is named for a digest of
all the kernels' source, so that it never outlives an edit.
"""

import ctypes
import os
import shutil
import subprocess
import sys
import uuid
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from llvmlite import binding

from xpcluster._kernels import source_digest
from xpcluster._kernels.aot.targets import host_level, target_machine

BUILT = Path(__file__).with_name("machine_code")
CACHE = None if BUILT.is_dir() else Path(__file__).with_name("__pycache__") / f"machine_code-{source_digest()[:16]}"

PYTHON_ENTRY = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.py_object)
# What `entry.py` calls. All are in Python's stable ABI, so one wheel serves every version.
PYTHON_API = (
    *("PyTuple_GetItem", "PyLong_AsLongLong", "PyFloat_AsDouble", "PyObject_IsTrue"),
    *("PyObject_GetBuffer", "PyBuffer_Release", "PyErr_Occurred", "PyErr_BadArgument"),
    *("PyEval_SaveThread", "PyEval_RestoreThread"),
)

_engines: dict[str, Any] = {}  # Each owns a module's code, and so is never let go.


def file_name(module: str, level: str) -> str:
    """Return the name of a compressed object file."""
    return f"{module.rpartition('.')[2]}-{level}.o.z"


def address_of(module: str, symbol: str) -> int:
    """Return where a function of a module of kernels lies in memory."""
    if module not in _engines:
        _engines.setdefault(module, _load(_machine_code(module)))  # Of two threads, the first to finish counts.
    if not (address := _engines[module].get_function_address(symbol)):
        raise TypeError(f"{module} has no kernel {symbol}")
    return int(address)


def _load(code: bytes) -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    for name in PYTHON_API:
        binding.add_symbol(name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
    machine = target_machine(binding.get_process_triple(), host_level())
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _machine_code(module: str) -> bytes:
    # Two systems may share a checkout, as Windows and WSL do.
    path = (CACHE / binding.get_process_triple() if CACHE else BUILT) / file_name(module, host_level())
    try:
        return zlib.decompress(path.read_bytes())  # That has a checksum.
    except (OSError, zlib.error) as error:
        if CACHE is None:
            raise ImportError(f"{path} is missing or damaged; install xpcluster again") from error
    code = _compile(module)
    with suppress(OSError):  # In a folder that cannot be written, each process compiles.
        _keep(code, path)
    return code


def _compile(module: str) -> bytes:
    """Run the compiler as a child process, which Ctrl-C stops at once. It refuses source that has changed since."""
    command = [sys.executable, "-P", "-m", f"{__package__}.compiler", "module", module, host_level(), source_digest()]
    search_path = os.pathsep.join(map(str, [Path(__file__).parents[3], *sys.path]))
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONPATH": search_path}, check=False)
    if done.returncode:
        raise RuntimeError(
            f"{module} could not be compiled. A source checkout needs Numba, from the extra `compiler`.\n"
            + done.stderr.decode(errors="replace")
        )
    return done.stdout


def _keep(code: bytes, path: Path) -> None:
    current = path.parents[1]
    for folder in set(current.parent.glob("machine_code-*")) - {current}:
        shutil.rmtree(folder, ignore_errors=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(uuid.uuid4().hex)
    unfinished.write_bytes(zlib.compress(code))
    unfinished.replace(path)
