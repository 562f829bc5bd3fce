"""Time the command, and `read_table` beside the fastest CSV readers.

python benchmarks/command.py
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import timing
from pyarrow import csv
from workloads import mixture

from xpcluster import read_table

EXAMPLE = Path(__file__).parents[1] / "examples" / "customers.xlsx"


def command(file: Path, folder: Path) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "xpcluster", file], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


with tempfile.TemporaryDirectory() as scratch:
    plain, named = Path(scratch, "plain.csv"), Path(scratch, "named.csv")
    frame = pl.DataFrame((100 * mixture(1_000_000, 20, 8, np.float64)).round(3))
    frame.write_csv(plain)
    frame.select(pl.format("C{}", pl.int_range(len(frame))).alias("id"), pl.all()).write_csv(named)
    timing.header("File", "The command, s", "read_table, ms", "Times the faster of polars and pyarrow")
    for title, file in {"200-row workbook": EXAMPLE, "1M × 20 CSV": plain, "The same with IDs": named}.items():
        folder = Path(tempfile.mkdtemp(dir=scratch))
        seconds = min(command(file, folder) for _ in range(2))
        readers = {"ours": read_table} | ({} if file is EXAMPLE else {"polars": pl.read_csv, "pyarrow": csv.read_csv})
        ours, *theirs = timing.best_times({name: partial(read, file) for name, read in readers.items()}, 5)[0].values()
        timing.row(title, f"{seconds:.1f}", f"{1000 * ours:.0f}", f"{ours / min(theirs):.2f}" if theirs else "")
