"""Compile modules of kernels to object files. Numba makes LLVM source once, and LLVM makes code of it for each level.

python -m xpcluster._kernels.aot.compiler all FOLDER [TRIPLE]         # For a wheel, on all cores.
python -m xpcluster._kernels.aot.compiler module NAME LEVEL DIGEST    # For the loader, to standard output.
"""

import importlib
import multiprocessing
import os
import pkgutil
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numba
from llvmlite import binding
from numba import types

from xpcluster._kernels import cpu, source_digest
from xpcluster._kernels.aot import intrinsics
from xpcluster._kernels.aot.declarations import NUMBA_OPTIONS, Kernel
from xpcluster._kernels.aot.entry import entry_module
from xpcluster._kernels.aot.loader import file_name
from xpcluster._kernels.aot.targets import levels_of, target_machine
from xpcluster._kernels.cpu.threads import thread_count

# Numba also optimizes each helper and makes code of it, which is thrown away. So it is told to take no pains.
NUMBA_SETTINGS = {"NUMBA_OPT": "0", "NUMBA_LOOP_VECTORIZE": "0", "NUMBA_LLVM_REFPRUNE_PASS": "0"}
SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}


def compile_all(folder: Path, triple: str) -> None:
    """Write the code of every module of kernels, for every level of a platform."""
    modules = [found.name for found in pkgutil.iter_modules(cpu.__path__, f"{cpu.__name__}.") if kernels_in(found.name)]
    levels, context = list(levels_of(triple)), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(thread_count(), len(modules)), context) as pool:
        compiled = pool.map(partial(compile_module, triple=triple, levels=levels), modules)
        for module, codes in zip(modules, compiled, strict=True):
            for level, code in zip(levels, codes, strict=True):
                (folder / file_name(module, level)).write_bytes(zlib.compress(code))


def compile_module(module: str, triple: str, levels: list[str]) -> list[bytes]:
    """Return an object file for each level, with every variant of the module's kernels."""
    _prepare(triple)
    linked, symbols = binding.parse_assembly(""), set()
    for kernel in kernels_in(module):
        hints = get_type_hints(kernel.function, include_extras=True)
        for variant in kernel.variants:
            signature = tuple(numba_type(hint, variant) for name, hint in hints.items() if name != "return")
            compiled = numba.njit(signature, **NUMBA_OPTIONS)(kernel.function).overloads[signature]
            symbols.add(symbol := kernel.symbol(*variant.values()))
            linked.link_in(binding.parse_assembly(entry_module(compiled, symbol, kernel.kind)))
            linked.link_in(binding.parse_assembly(compiled.library.get_llvm_str()))
    for value in (*linked.functions, *linked.global_variables):
        if not value.is_declaration and value.name not in symbols:
            value.linkage = "internal"  # So that whatever is not used is dropped.
    return [_object_file(linked.clone(), target_machine(triple, level)) for level in levels]


def kernels_in(module: str) -> list[Kernel]:
    members = vars(importlib.import_module(module)).values()
    return [member for member in members if isinstance(member, Kernel) and member.function.__module__ == module]


def numba_type(hint: Any, variant: dict[str, type]) -> Any:
    """Return Numba's type for an annotation, with the variant's choice of element types."""
    if hint in SCALARS:
        return SCALARS[hint]
    if isinstance(hint, type):  # A named tuple.
        fields = get_type_hints(hint, include_extras=True).values()
        return types.BaseTuple.from_types([numba_type(field, variant) for field in fields], hint)
    array, axes, layout = get_args(hint)
    (element,) = get_args(get_args(array)[1])
    element = numba.from_dtype(element if isinstance(element, type) else variant[element.__metadata__[0]])
    return types.CPointer(element) if layout == "pointer" else types.Array(element, axes, layout)


def _prepare(triple: str) -> None:
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:  # Those are for the user's own code.
        del os.environ[name]
    os.environ.update(NUMBA_SETTINGS)
    numba.config.reload_config()
    intrinsics.X86 = triple.startswith("x86")
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()


def _object_file(module: Any, machine: Any) -> bytes:
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    options = binding.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization, options.slp_vectorization = True, False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["all", folder, *triple]:
            compile_all(Path(folder), *triple or [binding.get_process_triple()])
        case ["module", module, level, digest]:
            if digest != source_digest():
                sys.exit("The kernels' source has changed since this program imported it; start the program again.")
            sys.stdout.buffer.write(compile_module(module, binding.get_process_triple(), [level])[0])
        case _:
            sys.exit(__doc__)
