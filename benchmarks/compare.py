"""Compare NumPy and CuPy, tuned and portable kernels, and whichever peers are installed, on this machine.

    python benchmarks/compare.py [--quick] [workload ...]    the named workloads
    python benchmarks/compare.py --file data.csv -k 8        your own rows: any file that read_table takes
    python benchmarks/compare.py --sweep                     where the GPU starts to pay

Each entrant makes the same Lloyd iterations from one start, in a process of its own. The folder --out gets a table,
JSON and a chart. The exit status is 1 if an entrant fails, or if the answers disagree.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import peers
import sweep
import timing
import workloads
from matplotlib.figure import Figure

import xpcluster

QUICK, QUICK_ROWS, QUICK_ITERATIONS = ("table16", "embed128"), 30_000, 5
# How far a cost may be from ours. Peers round in float32, and on a GPU in TF32, and so take another path.
AGREEMENT = {"ours": 1e-6, "cpu": 0.01, "gpu": 0.05}
COLUMNS = (
    "Workload",
    "Entrant",
    "First call, s",
    "Warm, ms",
    "Times the fastest",
    "Peak MB",
    "Cost differs by",
    "Agrees",
)


class Entrant(NamedTuple):
    title: str
    call: Callable[..., Any]
    on_gpu: bool
    kernels: str = ""  # Ours have one.


def entrants() -> Iterator[Entrant]:
    """The first is the reference."""
    has_gpu = xpcluster.backends()["cupy"].available
    for library in ("NumPy", "CuPy")[: 1 + has_gpu]:
        for kernels in ("tuned", "portable"):
            yield Entrant(f"xpcluster, {library}, {kernels}", peers.ours, library == "CuPy", kernels)
    for on_gpu, known in ((False, peers.CPU_PEERS), (True, peers.GPU_PEERS))[: 1 + has_gpu]:
        yield from (Entrant(title, call, on_gpu) for title, call in peers.installed(known).items())


def measure(entrant: Entrant, path: Path, k: int, iterations: int, repeats: int) -> dict[str, Any]:
    """In a new process, so the first call has imports, start-up and any compiling in it. Memory is a later call's."""
    os.environ["XPCLUSTER_KERNELS"] = entrant.kernels or "tuned"
    X = np.load(path)
    start, wait, memory = X[workloads.start(len(X), k)], lambda: None, timing.peak_memory
    if entrant.on_gpu:
        import cupy

        X, start, wait, memory = (
            cupy.asarray(X),
            cupy.asarray(start),
            cupy.cuda.Device().synchronize,
            timing.peak_on_card,
        )
    run = {"run": partial(entrant.call, X, start, iterations)}
    first, warm = (timing.best_times(run, count, wait)[0]["run"] for count in (1, repeats))
    with memory() as peak:
        result = run["run"]()
        wait()
    centers = result.cluster_centers_ if entrant.kernels else result
    wrong = peers.wrong_labels(X, result) if entrant.kernels else None
    centers = centers.get() if entrant.on_gpu else centers
    return {"first_s": first, "warm_s": warm, "peak_bytes": peak(), "wrong_labels": wrong, "centers": centers}


def compare(name: str, X: np.ndarray, k: int, iterations: int, repeats: int) -> list[dict[str, Any]]:
    lines: list[dict[str, Any]] = []
    judge = peers.ours(X, X[workloads.start(len(X), k)], 1)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "rows.npy"), X)
        for entrant in entrants():
            line = {"workload": f"{name}: {len(X):,} × {X.shape[1]}, k = {k}", "entrant": entrant.title}
            try:
                line |= timing.in_new_process(partial(measure, entrant, path, k, iterations, repeats))
            except Exception as error:  # noqa: BLE001 - One peer's failure should not cost the others' figures.
                lines.append(line | {"error": repr(error), "agrees": False})
                continue
            line["cost"] = peers.cost_of(X, judge, line.pop("centers"))
            line["cost_gap"] = line["cost"] / lines[0].get("cost", np.nan) - 1 if lines and line["cost"] else 0.0
            bar = AGREEMENT["ours" if entrant.kernels else "gpu" if entrant.on_gpu else "cpu"]
            close = abs(line["cost_gap"]) <= bar and not line["wrong_labels"]
            lines.append(line | {"agrees": None if entrant.title in peers.OWN_START else bool(close)})
    return lines


def cells(line: dict[str, Any], fastest: float) -> list[str]:
    if "error" in line:
        return [line["workload"], line["entrant"], *["-"] * 5, f"failed: {line['error']}"]
    times = f"{line['first_s']:.2f}", f"{1000 * line['warm_s']:,.1f}", f"{line['warm_s'] / fastest:.1f}"
    verdict = {True: "yes", False: "NO", None: "its own start"}[line["agrees"]]
    return [
        line["workload"],
        line["entrant"],
        *times,
        f"{line['peak_bytes'] / 1e6:.0f}",
        f"{line['cost_gap']:+.0e}",
        verdict,
    ]


def chart(groups: list[list[dict[str, Any]]]) -> Figure:
    figure = Figure((8, 0.8 + sum(0.28 * len(lines) + 0.9 for lines in groups)), layout="constrained")
    figure.suptitle(timing.hardware().partition("\ncupy: not")[0], fontsize=9)
    for ax, lines in zip(figure.subplots(len(groups), squeeze=False)[:, 0], groups, strict=True):
        timed = sorted((line for line in lines if "warm_s" in line), key=lambda line: -line["warm_s"])
        colors = ["#2b6cb0" if line["entrant"].startswith("xpcluster") else "#a0aec0" for line in timed]
        bars = ax.barh([line["entrant"] for line in timed], [1000 * line["warm_s"] for line in timed], color=colors)
        ax.bar_label(bars, fmt="{:,.1f}", padding=3)
        ax.set_title(lines[0]["workload"], loc="left", fontsize=10, parse_math=False)
        ax.set_xlabel("Warm time, ms")
        ax.margins(x=0.15)
    return figure


def chosen(options: argparse.Namespace) -> Iterator[tuple[str, np.ndarray, int]]:
    if options.file:
        X = xpcluster.read_table(options.file).X
        yield options.file.name, np.asarray(X, np.result_type(X, np.float32)), options.k
    else:
        yield from timing.made(workloads.CPU, options.names or (list(QUICK) if options.quick else []))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="workload", help=", ".join(workloads.CPU))
    parser.add_argument("--quick", action="store_true", help=f"{QUICK_ROWS:,} rows and {QUICK_ITERATIONS} iterations")
    parser.add_argument("--file", type=Path)
    parser.add_argument("-k", type=int, default=8, help="for --file")
    parser.add_argument("--sweep", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("comparison"))
    options = parser.parse_args()
    if options.sweep:
        table, found, figure = sweep.run(options.quick)
    else:
        effort, groups, table = (QUICK_ITERATIONS, 1) if options.quick else (peers.ITERATIONS, 3), [], [COLUMNS]
        timing.header(*COLUMNS)
        for name, X, k in chosen(options):
            groups.append(lines := compare(name, X[:QUICK_ROWS] if options.quick else X, k, *effort))
            for line in lines:
                table.append(cells(line, min(other.get("warm_s", np.inf) for other in lines)))
                timing.row(*table[-1])
        found, figure = (
            {"iterations": effort[0], "results": [line for lines in groups for line in lines]},
            chart(groups),
        )
    options.out.mkdir(parents=True, exist_ok=True)
    text = [f"| {' | '.join(row)} |" for row in (table[0], ["---"] * len(table[0]), *table[1:])]
    (options.out / "table.md").write_text("\n".join([timing.hardware(), "", *text, ""]), encoding="utf-8")
    (options.out / "results.json").write_text(json.dumps({"hardware": timing.hardware()} | found, indent=1))
    figure.savefig(options.out / "chart.png", dpi=130)
    print(f"\nWritten to {options.out}")
    raise SystemExit(any(line.get("agrees") is False for line in found["results"]))


if __name__ == "__main__":
    try:
        main()
    except ValueError as error:  # A file or a k that cannot be used.
        raise SystemExit(f"compare: {error}") from None
