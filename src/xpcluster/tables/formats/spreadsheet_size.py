"""Refuse a workbook that would not fit in memory, before it is unpacked."""

import re
from pathlib import Path
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

from xpcluster._utils.text import Refusal

MAX_BYTES = 1 << 30  # Of XML. A full sheet of 1,048,576 rows by 20 columns has about three quarters of this.
MAX_CELLS = 50_000_000  # calamine keeps 32 bytes for each cell of the rectangle from the first value to the last.
CHUNK_BYTES = 1 << 22
OVERLAP_BYTES = 256  # Longer than a cell's opening tag.
# A cell that has only a format closes its own tag, and is not counted.
WIDE_CELL = re.compile(rb""" r=["']([A-Z]{2,3})[0-9]+["'][^<>/]{0,200}>""")
LAST_CELL = re.compile(rb""".* r=["'][A-Z]{1,3}([0-9]{1,9})["'][^<>/]{0,200}>""", re.DOTALL)


def check_size(path: Path) -> None:
    """Refuse an .xlsx or .ods file that is too large. An .xls file cannot hold enough cells to matter."""
    with ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if part.filename.lower().endswith(".xml")]
        names = {name.lower() for name in archive.namelist()}
        if not names & {"xl/workbook.xml", "content.xml"}:
            raise Refusal(
                "this zip file is not an .xlsx or .ods workbook; save the table as .xlsx or .csv",
                "这个压缩文件不是 .xlsx 或 .ods 工作簿；请把表格另存为 .xlsx 或 .csv",
            )
        if (size := sum(part.file_size for part in parts)) > MAX_BYTES:
            raise Refusal(
                f"the workbook unpacks to {size >> 20:,} MiB, and the limit is {MAX_BYTES >> 20:,} MiB; "
                "save the sheet as CSV or Parquet, which have no limit",
                f"工作簿解压后有 {size >> 20:,} MiB，超过上限 {MAX_BYTES >> 20:,} MiB；"
                "请另存为不限大小的 CSV 或 Parquet",
            )
        for part in parts:
            if part.filename == "content.xml" or "worksheets/" in part.filename.lower():
                with archive.open(part) as xml:
                    (_check_ods if part.filename == "content.xml" else _check_xlsx)(xml)


def _check_extent(height: int, width: int) -> None:
    if height * width > MAX_CELLS:
        raise Refusal(
            f"a sheet reaches to row {height:,} and column {width:,}, and the limit is {MAX_CELLS:,} cells; "
            "delete any stray cell far from the table (Ctrl+End finds it), or save the table as CSV",
            f"有工作表延伸到第 {height:,} 行、第 {width:,} 列，超过 {MAX_CELLS:,} 个单元格的上限；"
            "请删除远离表格的零散单元格（按 Ctrl+End 可找到），或把表格另存为 CSV",
        )


def _check_xlsx(xml: IO[bytes]) -> None:
    """Check a sheet's height and width (26 at least) by its cells, as its declared size is often wrong."""
    height, columns, chunk = 0, {b"Z"}, b""
    while more := xml.read(CHUNK_BYTES):
        chunk = chunk[-OVERLAP_BYTES:] + more
        columns.update(WIDE_CELL.findall(chunk))
        if last := LAST_CELL.match(chunk):
            height = max(height, int(last[1]))
    letters = max(columns, key=lambda column: (len(column), column))
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
    _check_extent(height, width)


def _check_ods(xml: IO[bytes]) -> None:
    """Check each sheet's height and width, counted from how often each row and cell is repeated."""
    row = column = width = 0

    def start_tag(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, width
        if tag in ("table:table-cell", "table:covered-table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                width = max(width, column)
                _check_extent(row, width)
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag == "table:table":
            row = width = 0

    parser = expat.ParserCreate()
    parser.StartElementHandler = start_tag
    parser.ParseFile(xml)
