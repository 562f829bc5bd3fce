"""Write clusters.xlsx: the user's own rows with their clusters, then centres, sizes and the table of k."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from xpcluster._utils.text import Text
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.outputs.json_output import k_table
from xpcluster.tables.table import Cell

if TYPE_CHECKING:
    import polars as pl

SHEET_ROWS, SHEET_COLUMNS, CELL_LETTERS = 1_048_576, 16_384, 32_767  # Excel's limits.
MAX_CELLS = 3_000_000  # About 15 s to write, and as long for Excel to open.
EXACT = 10**15  # Excel keeps 15 digits.
# A spreadsheet that opens a CSV file would run such text, or read it as a number or date and change it.
UNSAFE_IN_CSV = r"^\s*[=+\-@0-9.]|^[\t\r]"

CLUSTER, ROWS, SILHOUETTE = Text("cluster", "类别"), Text("rows", "行数"), Text("silhouette", "轮廓系数")
INCOMPLETE = Text("has missing values: clustered by the others", "有缺失值：按其余数值归类")
OUTLIER = Text("outlier: far from every group", "离群：远离所有群体")


def write_workbook(findings: Findings, folder: Path) -> None:
    """Write the workbook, and beside it a file of the rows if they do not fit a sheet."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    original, language = findings.table.original, findings.language
    added = _added_columns(findings)
    height, width = original.height + 1, original.width + len(added) + 1
    fits = height <= SHEET_ROWS and width <= SHEET_COLUMNS and height * width <= MAX_CELLS
    book = Workbook(folder / "clusters.xlsx", {"constant_memory": True, "tmpdir": folder.parent})
    writer, title = _Writer(book), Text("Rows", "数据").to(language)
    if not (fits and writer.sheet(title, _result_rows(findings, added), original.header_row or 1)):
        name = _write_records(findings, added, folder)
        moved = Text(f"The rows do not fit a sheet. They are in {name}.", f"数据超出工作表的容量，已写入 {name}。")
        writer.sheet(Text("Note", "说明").to(language), [(1, [moved.to(language)])], 0)
    for heading, rows in _summary_sheets(findings):
        worded = [[cell.to(language) if isinstance(cell, Text) else cell for cell in row] for row in rows]
        upright = len(worded[0]) <= SHEET_COLUMNS
        writer.sheet(heading.to(language), enumerate(worded if upright else zip(*worded, strict=True), 1), 1)
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _added_columns(findings: Findings) -> dict[str, Any]:
    """Return the columns of results by their titles, with a value for each row of `table.X`."""
    columns = {CLUSTER: findings.labels, Text("distance", "到中心的距离"): findings.distances}
    columns[SILHOUETTE] = findings.silhouettes
    if findings.comparison:
        columns[Text("k-medoids cluster", "k-medoids 类别")] = findings.comparison.labels
    return {_unused_name(name, findings): values for name, values in columns.items()}


def _unused_name(title: Text, findings: Findings) -> str:
    name = title.to(findings.language)
    while name in findings.table.original.names:
        name += "_"
    return name


def _remarks(findings: Findings) -> tuple[str, dict[int, str]]:
    """Return the title and, by row number, the texts of the column that says why a row has no cluster, or has gaps."""
    table, language = findings.table, findings.language
    remarks = {row: reason.to(language) for row, reason in table.skipped}
    remarks |= dict.fromkeys(table.row_numbers[findings.incomplete].tolist(), INCOMPLETE.to(language))
    remarks |= dict.fromkeys(table.row_numbers[findings.outliers].tolist(), OUTLIER.to(language))
    return _unused_name(Text("remark", "说明"), findings), remarks


def _result_rows(findings: Findings, added: dict[str, Any]) -> Iterator[tuple[int, list[Cell]]]:
    """Yield the user's rows with their results. Each keeps its number, unless a header must be put above."""
    original, (title, remarks) = findings.table.original, _remarks(findings)
    columns = [
        [value or None for value in values.tolist()] if values.dtype.kind == "i" else values.tolist()
        for values in added.values()
    ]
    results: dict[int | None, Sequence[Cell]] = dict(
        zip(findings.table.row_numbers.tolist(), zip(*columns, strict=True), strict=True)
    )
    results[original.header_row] = [*added, *[title] * bool(remarks)]
    if lowered := original.header_row is None:
        yield 1, [*original.names, *results[None]]
    blank = [None] * len(added)
    for number, cells in original.rows():
        yield number + lowered, [*cells, *results.get(number, blank), remarks.get(number)]


def _write_records(findings: Findings, added: dict[str, Any], folder: Path) -> str:
    """Write the rows as CSV, or as Parquet if a spreadsheet would change their text. Return the name."""
    import polars as pl

    frames = _result_frames(findings, added)
    first = next(frames)  # Only an array comes in several, and it has no text.
    if not _suits_csv(first):
        pl.concat([first, *frames]).write_parquet(folder / "clusters.parquet")
        return "clusters.parquet"
    with (folder / "clusters.csv").open("wb") as file:
        first.write_csv(file, include_bom=True)  # Without the mark, Excel does not read UTF-8.
        for frame in frames:
            frame.write_csv(file, include_header=False)
    return "clusters.csv"


def _result_frames(findings: Findings, added: dict[str, Any]) -> "Iterator[pl.DataFrame]":
    import polars as pl

    table, (title, remarks) = findings.table, _remarks(findings)
    for numbers, frame in table.original.records():
        places = np.searchsorted(table.row_numbers, numbers).clip(max=len(findings.labels) - 1)
        used = pl.Series(table.row_numbers[places] == numbers)
        columns = []
        for name, values in added.items():
            column = pl.Series(values[places], nan_to_null=True)
            columns.append(pl.when(used & (column != 0) if values.dtype.kind == "i" else used).then(column).alias(name))
        if remarks:
            columns.append(pl.lit(pl.Series(title, list(map(remarks.get, numbers.tolist())), pl.String)))
        yield frame.with_columns(columns)


def _suits_csv(frame: "pl.DataFrame") -> bool:
    import polars as pl

    if any(kind.is_nested() or kind in (pl.Binary, pl.Duration) for kind in frame.dtypes):
        return False
    texts = [
        column.cast(pl.String) for column in frame if not (column.dtype.is_numeric() or column.dtype.is_temporal())
    ]
    return not any(text.str.contains(UNSAFE_IN_CSV).any() for text in [pl.Series(frame.columns), *texts])


def _summary_sheets(findings: Findings) -> Iterator[tuple[Text, list[list[Any]]]]:
    table, sizes = findings.table, findings.sizes
    names = [f"{name} (%)" if name in table.percents else name for name in table.features]
    centers = {Text("Centres", "聚类中心"): findings.model.centers}
    if findings.logged and not table.levels:  # Then the centres are not the means.
        centers[Text("Means", "各类平均值")] = findings.profiles.means
    if findings.comparison:
        centers[Text("Medoids", "k-medoids 中心")] = findings.comparison.centers
    for title, values in centers.items():
        yield title, [[CLUSTER, *names], *([i, *row] for i, row in enumerate(findings.decoded(values), 1))]
    with np.errstate(invalid="ignore"):  # A saved model's cluster may be empty.
        widths = np.bincount(findings.labels, findings.silhouettes, findings.k + 1)[1:] / sizes
        shares = sizes / sizes.sum()
    typical = [None if row is None else int(table.row_numbers[row]) for row in findings.typical]
    heads = [CLUSTER, ROWS, Text("share", "占比"), SILHOUETTE, Text("most typical row", "最典型的行号")]
    columns: list[Any] = [range(1, findings.k + 1), sizes.tolist(), shares.tolist(), widths.tolist(), typical]
    if findings.stability is not None:
        heads.append(Text("stability", "稳定性"))
        columns.append(findings.stability.tolist())
    yield Text("Sizes", "各类大小"), [heads, *map(list, zip(*columns, strict=True))]
    if findings.choice:
        titles = ["k", Text("cost", "代价"), SILHOUETTE, "Calinski-Harabasz", "Davies-Bouldin"]
        titles += [Text("combined score", "综合得分"), Text("chosen", "选定")]
        rows = [[*row.values(), "✓" if row["k"] == findings.k else None] for row in k_table(findings.choice)]
        yield Text("Choice of k", "k 的选择"), [titles, *rows]


class _Writer:
    """A writer of sheets that keeps each cell's type, so that no text becomes a formula, a link or a number."""

    def __init__(self, book: Any) -> None:
        self._book, self._bold = book, book.add_format({"bold": True})
        patterns = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
        self._times = {kind: book.add_format({"num_format": pattern}) for kind, pattern in patterns.items()}
        self._whole = book.add_format({"num_format": "0"})  # Else Excel shows 12 digits as 1.23E+11.

    def sheet(self, name: str, rows: Iterable[tuple[int, Sequence[Cell]]], header: int) -> bool:
        """Write a sheet, and return whether every cell fitted."""
        sheet, whole = self._book.add_worksheet(name), True
        sheet.set_column(0, SHEET_COLUMNS - 1, 14)
        sheet.freeze_panes(header if header < 8 else 0, 0)
        for number, cells in rows:
            style = self._bold if number == header else None
            for column, cell in enumerate(cells):
                if cell is not None:
                    whole &= not isinstance(cell, str) or len(cell) <= CELL_LETTERS
                    self._cell(sheet, number - 1, column, cell, style)
        return whole

    def _cell(self, sheet: Any, row: int, column: int, cell: Cell, style: Any) -> None:
        if isinstance(cell, bool):
            sheet.write_boolean(row, column, cell, style)
        elif (isinstance(cell, float) and math.isfinite(cell)) or (isinstance(cell, int) and abs(cell) < EXACT):
            sheet.write_number(row, column, cell, self._whole if 1e11 <= abs(cell) < EXACT and cell % 1 == 0 else style)
        elif type(cell) in self._times and getattr(cell, "year", 1900) >= 1900 and not getattr(cell, "tzinfo", None):
            sheet.write_datetime(row, column, cell, self._times[type(cell)])
            if isinstance(cell, datetime):
                sheet.set_column(column, column, 20)
        elif cell == cell and cell != "":  # NaN stays blank.
            text = str(cell)
            if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup.
                sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
            else:
                sheet.write_string(row, column, text, style)
