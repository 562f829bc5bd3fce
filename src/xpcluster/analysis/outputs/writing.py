"""Write all the files of an analysis."""

from collections.abc import Callable
from pathlib import Path

from xpcluster.analysis.findings import Findings
from xpcluster.analysis.model_file import model_as_json
from xpcluster.analysis.outputs.folder import staged
from xpcluster.analysis.outputs.workbook import write_workbook
from xpcluster.analysis.saved_model import SavedModel


def write_results(findings: Findings, model: SavedModel, folder: Path, before_report: Callable[[], object]) -> None:
    """Write the model, the workbook and the report: all of them, or none. `before_report` may show progress."""
    with staged(folder) as stage:
        # First, since where no file may be made this fails at once, and XlsxWriter's `tempfile` may try for hours.
        (stage / "model.json").write_text(model_as_json(model), encoding="utf-8")
        write_workbook(findings, stage)
        before_report()
        from xpcluster.analysis.outputs.report.page import render  # matplotlib is slow to import.

        (stage / "report.html").write_text(render(findings), encoding="utf-8")
