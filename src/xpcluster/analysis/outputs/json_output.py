"""Give the findings as the one JSON object that `--json` prints."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from xpcluster import Choice
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.outputs.cautions import cautions

CRITERIA = ("cost", "silhouette", "calinski_harabasz", "davies_bouldin", "combined")


def k_table(choice: Choice) -> list[dict[str, Any]]:
    """Return each k that was tried, with its `CRITERIA`."""
    return [
        {"k": k} | {name: _finite(getattr(choice, name)[at]) for name in CRITERIA}
        for at, k in enumerate(choice.ks.tolist())
    ]


def as_json(findings: Findings, out: Path) -> str:
    """Return the findings as JSON. Reasons are always in English, so that a program can rely on them."""
    table, kept, choice, comparison = findings.table, findings.labels > 0, findings.choice, findings.comparison
    fields: dict[str, Any] = {
        "k": findings.k,
        "method": findings.model.method,
        "metric": findings.model.metric,
        "scaling": findings.model.scaling,
        "logarithms": findings.logged,
        "sheet": table.sheet,
        "features": table.features,
        "id_column": table.id_column,
        "rows": findings.n_clustered,
        "sizes": findings.sizes.tolist(),
        "centers": findings.decoded(findings.model.centers),
        "means": [
            [None if j in findings.profiles.counts else _finite(mean) for j, mean in enumerate(means)]
            for means in findings.profiles.means
        ],
        "scores": {name: _finite(value) for name, value in findings.scores.items()},
        "k_table": choice and k_table(choice),
        "stability": None if findings.stability is None else [*map(_finite, findings.stability)],
        "runner_up": findings.runner_up,
        "skipped": [{"row": row, "reason": reason.en} for row, reason in table.skipped],
        "outliers": table.row_numbers[~kept].tolist(),
        "incomplete": table.row_numbers[findings.incomplete].tolist(),
        "cautions": [caution.en for caution in cautions(findings)],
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
            "centers": findings.decoded(comparison.centers),
            "labels": comparison.labels[kept].tolist(),
        }
    return json.dumps(fields, allow_nan=False)  # In ASCII, since PowerShell decodes a pipe by the code page.


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
