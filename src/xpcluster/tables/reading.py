"""Tell a file's format by its content, and give the file to that format's reader."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from xpcluster._data.rows.stored import map_npy
from xpcluster._utils.text import Refusal, language_of
from xpcluster.tables.formats.matlab import read_mat
from xpcluster.tables.from_array import table_from_array
from xpcluster.tables.read_options import Fill, ReadOptions
from xpcluster.tables.table import Table

SIGNATURE_BYTES = 512  # Past MATLAB's 128-byte header, and an XML declaration.
UNSUPPORTED_FORMATS = {
    rb"%PDF": "PDF",
    rb"\x89PNG": "PNG",
    rb"\xff\xd8\xff": "JPEG",
    rb"\x1f\x8b": "gzip",
    rb"Rar!": "RAR",
    rb"7z\xbc\xaf": "7z",
    rb"\x89HDF": "HDF5",
    rb"SQLite format": "SQLite",
    rb"\$FL[23]@": "SPSS",
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0": "Stata",
    rb"(\xef\xbb\xbf)?\s*(?i:<(!doctype html|html|table|meta|head|body|style|div)\b|MIME-Version:)": "HTML",
    rb"(\xef\xbb\xbf)?\s*<\?xml": "XML",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': "JSON",
}


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    id_column: str | None = None,
    class_column: str | None = None,
    text: bool = False,
    levels: Mapping[str, Sequence[str]] | None = None,
    fill: Fill = None,
    header: int | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    variable: str | None = None,
    least_rows: int = 2,
) -> Table:
    """Read the numbers to cluster from a workbook, a text file, Parquet, .npy or .mat, and list all that is left out.

    Whatever is not given is worked out from the file. What cannot be raises `Refusal`, a `ValueError`.

    Parameters
    ----------
    sheet
        A name, or a number from 1.
    columns
        The features, in this order, even if they are constant or look like IDs.
    exclude
        Columns that are no features.
    id_column
        The column that names the rows; "none" for no such column.
    class_column
        Known classes, kept out of the features.
    text
        Take columns of categories too, as codes.
    levels
        For text features, the texts that already have the codes 0, 1, ...
    fill
        What to do with a missing value in place of skipping its row: replace it by the "mean", the "median", 0 or a
        value for each feature, or "keep" it as NaN.
    header
        The number of the row that names the columns; 0 if none does.
    decimal, separator, encoding
        How numbers and text files are written.
    variable
        The matrix to take from a MATLAB file.
    least_rows
        Refuse a table with fewer usable rows.
    """
    options = ReadOptions(
        sheet=sheet,
        columns=None if columns is None else _listed(columns),
        exclude=_listed(exclude),
        id_column=id_column,
        class_column=class_column,
        text=text,
        levels=levels or {},
        fill=fill,
        header=header,
        decimal=decimal,
        separator=separator,
        encoding=encoding,
        variable=variable,
        least_rows=least_rows,
    )
    path = Path(path)
    if os.path.isdir(path):
        raise Refusal(f"{path} is a folder; name a file in it", f"{path} 是文件夹，请指定其中的文件")
    try:
        with np.errstate(over="ignore", invalid="ignore"):  # Cells may hold inf and 1e308, which are dealt with.
            return _read(path, options)
    except FileNotFoundError:
        raise Refusal(f"there is no file {path}", f"找不到文件 {path}", language_of(path.name)) from None
    except OSError as error:
        raise Refusal(
            f"{path} cannot be read: {error.strerror or error}", f"无法读取 {path}：{error.strerror or error}"
        ) from error


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _read(path: Path, options: ReadOptions) -> Table:
    if path.exists() and not path.is_file():
        raise Refusal(f"{path} is a pipe or a device; save the table in a file", f"{path} 不是普通文件，请先保存为文件")
    with path.open("rb") as file:
        start = file.read(SIGNATURE_BYTES)
    if not start:
        raise Refusal("the file is empty", "文件为空，没有数据")
    if start.startswith(b"\x93NUMPY"):
        return table_from_array(map_npy(path), options, [], mapped=True)
    # Version 4 of MATLAB's format has no signature. `save -ascii` under the name .mat has no zero bytes.
    if re.match(rb"MATLAB \S+ MAT-file", start) or (path.suffix.lower() == ".mat" and b"\0" in start):
        matrix, note = read_mat(path, options)
        return table_from_array(matrix, options, [note], mapped=False)
    for signature, kind in UNSUPPORTED_FORMATS.items():
        if re.match(signature, start):
            raise Refusal(
                f"whatever its name says, this file holds {kind}; open it and save the table as .xlsx or .csv",
                f"此文件的实际内容是 {kind} 格式；请打开后把表格另存为 .xlsx 或 .csv",
            )

    # These are imported only now, because polars alone takes twice as long to import as the rest of the package.
    from xpcluster.tables.formats import delimited, parquet, spreadsheets
    from xpcluster.tables.from_cells import table_from_cells

    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return table_from_cells(spreadsheets.open_sheet(path, options), options)
    if start.startswith(b"PAR1\x15") or (start.startswith(b"PAR1") and path.suffix.lower() == ".parquet"):
        return table_from_cells(parquet.Parquet(path), options)
    return table_from_cells(delimited.Delimited(path, options), options)
