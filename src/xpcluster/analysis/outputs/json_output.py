"""Give the findings as plain values: for the JSON, and also for the terminal and the workbook."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from xpcluster import Choice
from xpcluster._utils.arrays import HostArray
from xpcluster.analysis.findings import Findings
from xpcluster.tables import Table

CRITERIA = ("cost", "silhouette", "calinski_harabasz", "davies_bouldin")


def center_rows(table: Table, centers: HostArray) -> list[list[Any]]:
    """Return the centres as lists, with the text in place of each code."""
    levels = [table.levels.get(name) for name in table.features]
    return [
        [words[int(value)] if words else value for value, words in zip(center, levels, strict=True)]
        for center in centers.tolist()
    ]


def k_rows(choice: Choice) -> list[list[Any]]:
    """Return a row for each k that was tried, with its `CRITERIA`."""
    columns = [[_finite(value) for value in getattr(choice, name)] for name in CRITERIA]
    return [list(row) for row in zip(choice.ks.tolist(), *columns, strict=True)]


def as_json(findings: Findings, out: Path) -> str:
    """Return the findings as JSON. Reasons are always in English, so that a program can rely on them."""
    table, kept, choice, comparison = findings.table, findings.labels > 0, findings.choice, findings.comparison
    fields: dict[str, Any] = {
        "k": findings.k,
        "method": findings.model.method,
        "metric": findings.model.metric,
        "scaling": findings.model.scaling,
        "sheet": table.sheet,
        "features": table.features,
        "id_column": table.id_column,
        "rows": int(kept.sum()),
        "sizes": findings.sizes.tolist(),
        "centers": center_rows(table, findings.model.centers),
        "scores": {name: _finite(value) for name, value in findings.scores.items()},
        "k_table": choice and [dict(zip(("k", *CRITERIA), row, strict=True)) for row in k_rows(choice)],
        "skipped": [{"row": row, "reason": reason.en} for row, reason in table.skipped],
        "outliers": table.row_numbers[~kept].tolist(),
        "ignored_columns": [{"column": column, "reason": reason.en} for column, reason in table.ignored_columns],
        "out": str(out),
        "row_numbers": table.row_numbers[kept].tolist(),
        "labels": findings.labels[kept].tolist(),
    }
    if comparison:
        fields["comparison"] = {
            "method": "kmedoids",
            "agreement": comparison.agreement,
            "silhouette": _finite(comparison.silhouette),
            "centers": center_rows(table, comparison.centers),
            "labels": comparison.labels[kept].tolist(),
        }
    return json.dumps(fields, allow_nan=False)  # In ASCII, since PowerShell decodes a pipe by the code page.


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
