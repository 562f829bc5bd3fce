"""Compile the CPU kernels into the wheel. XPCLUSTER_PLATFORM names another platform to build it for."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


class CompileKernels(BuildHookInterface):
    def initialize(self, version, build_data):
        source, platform = str(Path(self.root, "src")), os.environ.get("XPCLUSTER_PLATFORM")
        triples = self.config["platforms"]
        if platform and platform not in triples:
            raise ValueError(f"XPCLUSTER_PLATFORM must be one of {', '.join(triples)}, not {platform!r}")
        if not platform and _lacks_avx2():  # polars' usual runtime would crash here.
            build_data["dependencies"].append("polars[rtcompat]")
        if version == "editable":  # That compiles on demand.
            build_data["dependencies"] += self.metadata.core.optional_dependencies["compiler"]
            return
        self._folder = tempfile.TemporaryDirectory()
        command = [sys.executable, "-m", "xpcluster._kernels.aot.compiler", "all", self._folder.name]
        env = os.environ | {"PYTHONSAFEPATH": ""}  # So that the package is found in the working directory.
        subprocess.run([*command, triples[platform]] if platform else command, cwd=source, env=env, check=True)
        build_data["force_include"][self._folder.name] = "xpcluster/_kernels/aot/machine_code"
        build_data.update(pure_python=False, tag=f"py3-none-{platform or next(iter(platform_tags()))}")


def _lacks_avx2():
    from llvmlite import binding

    return binding.get_process_triple().startswith("x86") and not binding.get_host_cpu_features().get("avx2")
