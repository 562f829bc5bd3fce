"""Compile Triton kernels for a card, and launch them through CuPy on its current stream. PyTorch plays no part."""

import os
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import triton
from triton.backends.compiler import GPUTarget

from xpcluster._kernels.protocol import KernelError
from xpcluster._utils.arrays import Array

WARP = 32
ALIGNMENT = 16  # A pointer known to be a multiple of this lets loads be as wide.
_TYPES = {"f": "fp", "i": "i", "u": "u"}
# A product that is fused into the next sum is not rounded, so a row would differ from a centre that is a copy of it.
# The kernels ask for `tl.fma` where they want it.
_OPTIONS = {"enable_fp_fusion": False}
_SCRATCH = np.uint64(0), np.uint64(0)  # Triton adds two pointers to every kernel; ours never use them.
_compiling_only = ContextVar("compiling_only", default=False)

Tiles = dict[str, int]  # Compile-time sizes, with `num_warps` and `num_stages` if they are not Triton's defaults.
Programs = int | Callable[[Tiles], int]
Run = Callable[[int, Sequence[Any]], None]


class Compiled(NamedTuple):
    kernel: Any
    tiles: Tiles


class Card:
    """A device, and the kernels that have been compiled for it. `address` and `load` are all that touch CuPy."""

    def __init__(self, capability: int, shared_bytes: int, processors: int, driver: int) -> None:
        """Describe a card. `driver` is the newest CUDA that its driver can run, such as 12080 for 12.8."""
        self.capability, self.shared_bytes, self.processors, self.driver = capability, shared_bytes, processors, driver
        self.assembler = _assembler_for(capability, driver)
        self.compiled_ahead: set[Hashable] = set()
        self._compilers = ThreadPoolExecutor(thread_name_prefix="xpcluster-compiler")
        self._compiled: dict[Hashable, Future[Compiled]] = {}
        self._loaded: dict[Future[Compiled], Run] = {}
        self._ready: dict[Hashable, tuple[Run, Tiles]] = {}

    def launch(
        self, kernel: Any, programs: Programs, *args: Any, tiles: Sequence[Tiles] = ({},), **constants: Any
    ) -> None:
        """Run the kernel with the first of `tiles` that fits the card's shared memory.

        An argument is an array, a NumPy scalar, an int (as int32), or a named tuple of those.
        """
        values = [np.int32(leaf) if isinstance(leaf, int) else leaf for _, leaf in leaves(args)]
        forms = ((value.dtype, self._aligned(value)) for value in values)
        key = kernel.fn, *forms, *constants.values(), *tiles[0].values()
        if key not in self._ready:
            start = partial(self._start_compiling, kernel, args, tiles, constants)
            if _compiling_only.get():
                start()
                return
            self._ready[key] = self._finish(start)
        if not _compiling_only.get():
            run, chosen = self._ready[key]
            run(programs(chosen) if callable(programs) else programs, values)

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def load(self, compiled: Any) -> Run:
        """Return a function that launches a compiled kernel."""
        import cupy

        module, shared, threads = cupy.cuda.Module(), compiled.metadata.shared, WARP * compiled.metadata.num_warps
        module.load(compiled.asm["cubin"])
        function, driver = module.get_function(compiled.metadata.name), cupy.cuda.driver
        driver.funcSetAttribute(function.ptr, driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
        return lambda programs, values: function((programs,), (threads,), (*values, *_SCRATCH), shared_mem=shared)

    def _finish(self, start: Callable[[], Future[Compiled]]) -> tuple[Run, Tiles]:
        """Wait for a kernel to compile, and load it.

        One that fails is compiled again by itself. Ctrl-C may have killed its assembler, and in some releases of
        Python, threads that parse source at the same time can upset each other.
        """
        if (compiling := start()).exception() is not None:
            wait(list(self._compiled.values()))
            self._compiled = {key: other for key, other in self._compiled.items() if other is not compiling}
            compiling = start()
        try:
            if compiling not in self._loaded:
                self._loaded[compiling] = self.load(compiling.result().kernel)
        except MemoryError:
            raise
        except Exception as error:
            raise KernelError(f"{type(error).__name__}: {error}") from error
        return self._loaded[compiling], compiling.result().tiles

    def _aligned(self, value: Any) -> bool:
        """Whether the value is an array, and each of its rows starts where a wide load may."""
        if isinstance(value, int | np.generic):
            return False
        return (self.address(value) | (value.strides[0] if value.ndim > 1 else 0)) % ALIGNMENT == 0

    def _start_compiling(
        self, kernel: Any, args: Sequence[Any], choices: Sequence[Tiles], constants: dict[str, Any]
    ) -> Future[Compiled]:
        types = [_type_name(arg) for arg in args]
        aligned = [
            path
            for path, leaf in leaves(args)
            if self._aligned(leaf) and not kernel.params[path[0]].do_not_specialize_on_alignment
        ]
        key = kernel.fn, *types, *aligned, *constants.values(), *choices[0].values()
        if key not in self._compiled:
            self._compiled[key] = self._compilers.submit(self._compile, kernel, types, aligned, choices, constants)
        return self._compiled[key]

    def _compile(
        self,
        kernel: Any,
        types: list[Any],
        aligned: list[tuple[int, ...]],
        choices: Sequence[Tiles],
        constants: dict[str, Any],
    ) -> Compiled:
        signature = dict.fromkeys(kernel.arg_names, "constexpr") | dict(zip(kernel.arg_names, types, strict=False))
        hints = {path: [["tt.divisibility", ALIGNMENT]] for path in aligned}
        for tiles in choices:
            options = {name: size for name, size in tiles.items() if name.startswith("num_")}
            fixed = constants | {name: size for name, size in tiles.items() if name not in options}
            source = triton.compiler.ASTSource(kernel, signature, fixed, hints)
            target = GPUTarget("cuda", self.capability, WARP)
            compiled = triton.compile(source, target=target, options=options | _OPTIONS)
            if compiled.metadata.shared <= self.shared_bytes:
                return Compiled(compiled, tiles)
        raise RuntimeError(
            f"{kernel.fn.__name__} needs {compiled.metadata.shared} bytes of shared memory, and this card has "
            f"{self.shared_bytes}"
        )


def leaves(args: Sequence[Any]) -> list[tuple[tuple[int, ...], Any]]:
    """Return the arguments with their tuples unpacked, each with the indices that lead to it."""
    found: list[tuple[tuple[int, ...], Any]] = []
    for i, arg in enumerate(args):
        found += [((i, j), part) for j, part in enumerate(arg)] if isinstance(arg, tuple) else [((i,), arg)]
    return found


def _type_name(argument: Any) -> Any:
    """Return Triton's name for the type of an argument."""
    if isinstance(argument, tuple):
        return type(argument)(*map(_type_name, argument))
    if isinstance(argument, int):
        return "i32"
    name = f"{_TYPES[argument.dtype.kind]}{8 * argument.dtype.itemsize}"
    return name if isinstance(argument, np.generic) else "*" + name


def _assembler_for(capability: int, driver: int) -> str:
    """Have Triton use a ptxas whose output the driver can load, and return its version.

    For newer cards Triton prefers that of CUDA 13, which needs driver 580. It also brings that of CUDA 12.
    """
    from triton.backends.nvidia.compiler import get_ptxas

    if int(get_ptxas(capability).version.partition(".")[0]) > driver // 1000:
        os.environ.setdefault("TRITON_PTXAS_BLACKWELL_PATH", triton.knobs.nvidia.ptxas.path)
    return str(get_ptxas(capability).version)


def card_of(array: Array) -> Card:
    return _card(array.device.id)


@cache
def _card(number: int) -> Card:
    import cupy

    device = cupy.cuda.Device(number)
    shared_bytes, processors = (
        device.attributes[name] for name in ("MaxSharedMemoryPerBlockOptin", "MultiProcessorCount")
    )
    return Card(int(device.compute_capability), shared_bytes, processors, cupy.cuda.runtime.driverGetVersion())


def launch(kernel: Any, programs: Programs, *args: Any, **options: Any) -> None:
    """Run a kernel on the card of its first array."""
    card_of(args[0][0] if isinstance(args[0], tuple) else args[0]).launch(kernel, programs, *args, **options)


def compile_ahead(beside: Array, key: Hashable, calls: Callable[[], object]) -> None:
    """Start compiling, side by side, every kernel that `calls` launches, and run none. Once for each card and key."""
    card = card_of(beside)
    if key not in card.compiled_ahead and not _compiling_only.get():
        card.compiled_ahead.add(key)
        token = _compiling_only.set(True)
        try:
            calls()
        finally:
            _compiling_only.reset(token)


def processors(array: Array) -> int:
    return card_of(array).processors


def cdiv(count: int, size: int) -> int:
    return -(-count // size)


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
