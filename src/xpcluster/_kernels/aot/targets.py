"""The instruction sets that machine code is made for, and which of them this processor gets."""

import os
from functools import cache
from itertools import takewhile
from typing import Any

from llvmlite import binding

from xpcluster._utils.checks import one_of

# For each level, from the plainest up: LLVM's name for it, and the features that it adds.
X86_LEVELS = {
    "baseline": ("x86-64", ""),
    "avx2": ("x86-64-v3", "avx2 bmi bmi2 f16c fma lzcnt movbe"),
    "avx512": ("x86-64-v4", "avx512f avx512bw avx512cd avx512dq avx512vl"),
}
OTHER_LEVELS = {"baseline": ("", "")}  # On ARM64, that includes NEON.


def levels_of(triple: str) -> dict[str, tuple[str, str]]:
    return X86_LEVELS if triple.startswith("x86_64") else OTHER_LEVELS


def host_levels() -> list[str]:
    """Return the levels that this processor runs."""
    levels = levels_of(binding.get_process_triple())

    def runs(level: str) -> bool:
        return all(binding.get_host_cpu_features().get(feature) for feature in levels[level][1].split())

    return list(takewhile(runs, levels))


@cache
def host_level() -> str:
    """Return the highest of those, or the one that XPCLUSTER_CPU_LEVEL names."""
    levels = host_levels()
    return one_of("XPCLUSTER_CPU_LEVEL", os.environ.get("XPCLUSTER_CPU_LEVEL") or levels[-1], tuple(levels))


def target_machine(triple: str, level: str) -> Any:
    """Return LLVM's code generator, with the settings that its loader needs: those of Numba's own code."""
    if "windows" in triple and os.name != "nt":  # The loader takes ELF there. On Windows itself, llvmlite adds this.
        triple += "-elf"
    return binding.Target.from_triple(triple).create_target_machine(
        levels_of(triple)[level][0], opt=3, reloc="static" if triple.startswith("x86") else "default", jit=True
    )
