"""Compile Triton kernels for a card, and launch them through CuPy on its current stream. PyTorch plays no part."""

import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import triton
from triton.backends.compiler import GPUTarget

from xpcluster._arrays import Array

WARP = 32
ALIGNMENT = 16  # A pointer known to be a multiple of this lets loads be as wide.
_TYPES = {"f": "fp", "i": "i", "u": "u"}
_OPTIONS = {"enable_fp_fusion": True}  # The default is changing between versions of Triton.
_SCRATCH = np.uint64(0), np.uint64(0)  # Triton adds two pointers to every kernel; ours never use them.

Tiles = dict[str, int]  # Compile-time sizes, with `num_warps` and `num_stages` if they are not Triton's defaults.


class Built(NamedTuple):
    run: Callable[[int, Sequence[Any]], None]
    tiles: Tiles


def type_name(argument: Any) -> str:
    """Triton's name for the type of an array or a NumPy scalar. Plain integers are int32."""
    if isinstance(argument, int):
        return "i32"
    name = f"{_TYPES[argument.dtype.kind]}{8 * argument.dtype.itemsize}"
    return name if isinstance(argument, np.generic) else "*" + name


class Card:
    """What the kernels need to know of a device. `address` and `load` are all that touch CuPy."""

    def __init__(self, capability: int, shared_bytes: int, processors: int) -> None:
        self.capability, self.shared_bytes, self.processors = capability, shared_bytes, processors
        self._built: dict[tuple[Any, ...], Built] = {}

    def launch(
        self,
        kernel: Any,
        programs: int | Callable[[Tiles], int],
        *args: Any,
        tiles: Sequence[Tiles] = ({},),
        **constants: Any,
    ) -> None:
        """Run the kernel with the first of `tiles` that fits the card's shared memory."""
        forms = tuple(
            int
            if isinstance(arg, int)
            else type(arg)
            if isinstance(arg, np.generic)
            else (arg.dtype, self.address(arg) % ALIGNMENT == 0)
            for arg in args
        )
        key = kernel.fn, forms, *constants.values(), *tiles[0].values()
        if key not in self._built:
            self._built[key] = self.build(kernel, args, tiles, constants)
        built = self._built[key]
        built.run(programs(built.tiles) if callable(programs) else programs, args)

    def build(self, kernel: Any, args: Sequence[Any], choices: Sequence[Tiles], constants: dict[str, Any]) -> Built:
        names = dict(zip(kernel.arg_names, map(type_name, args), strict=False))
        aligned = {
            (i,): [["tt.divisibility", ALIGNMENT]]
            for i, name in enumerate(names.values())
            if name.startswith("*") and self.address(args[i]) % ALIGNMENT == 0
        }
        for tiles in choices:
            options = {name: size for name, size in tiles.items() if name.startswith("num_")}
            fixed = constants | {name: size for name, size in tiles.items() if name not in options}
            signature = {name: names.get(name, "constexpr") for name in kernel.arg_names}
            source = triton.compiler.ASTSource(kernel, signature, fixed, aligned)
            compiled = triton.compile(
                source, target=GPUTarget("cuda", self.capability, WARP), options=options | _OPTIONS
            )
            if compiled.metadata.shared <= self.shared_bytes:
                return Built(self.load(compiled), tiles)
        raise RuntimeError(
            f"{kernel.fn.__name__} needs {compiled.metadata.shared} bytes of shared memory, and this card has "
            f"{self.shared_bytes}; set XPCLUSTER_KERNELS=portable"
        )

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def load(self, compiled: Any) -> Callable[[int, Sequence[Any]], None]:
        import cupy

        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            file.write(compiled.asm["cubin"])
            file.flush()
            function = cupy.RawModule(path=file.name).get_function(compiled.metadata.name)
        shared, threads = compiled.metadata.shared, WARP * compiled.metadata.num_warps
        function.max_dynamic_shared_size_bytes = shared

        def run(programs: int, args: Sequence[Any]) -> None:
            values = (np.int32(arg) if isinstance(arg, int) else arg for arg in args)
            function((programs,), (threads,), (*values, *_SCRATCH), shared_mem=shared)

        return run


def card_of(array: Array) -> Card:
    return _card(array.device.id)


@cache
def _card(number: int) -> Card:
    import cupy

    device = cupy.cuda.Device(number)
    facts = device.attributes
    return Card(int(device.compute_capability), facts["MaxSharedMemoryPerBlockOptin"], facts["MultiProcessorCount"])


def launch(kernel: Any, programs: int | Callable[[Tiles], int], *args: Any, **options: Any) -> None:
    """Run a kernel on the card of its first argument."""
    card_of(args[0]).launch(kernel, programs, *args, **options)


def processors(array: Array) -> int:
    return card_of(array).processors


def cdiv(count: int, size: int) -> int:
    return -(-count // size)


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
