"""Each format, at small and large sizes, and files that cannot be used."""

import datetime
import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import scipy.io
import xlwt
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from table_files import BODY, HEADER, IDS, NAMES, NUMBERS, X, as_text, read_text, refusal, save_book, skipped

from xpcluster import KMeans
from xpcluster._utils.text import Refusal
from xpcluster.tables import read_table
from xpcluster.tables.formats import spreadsheet_size
from xpcluster.tables.formats.bulk_csv import read_bulk
from xpcluster.tables.formats.decoding import Decoded

LONG = np.random.default_rng(3).integers(1000, 9000, (30_000, 3)) / 8
LONG_LINES = ["id,a,b,c", *(f"r{at},{a},{b},{c}" for at, (a, b, c) in enumerate(LONG.tolist()))]


def test_the_reference_tables_are_read_as_expected(shared):
    for name, want in json.loads((shared / "tables" / "expected.json").read_text("utf-8")).items():
        if "refused" in want:
            assert any(word in refusal(read_table, shared / "tables" / name) for word in want["refused"]), name
            continue
        table, labels = read_table(shared / "tables" / name), np.array(want["labels"])
        assert all(ours in theirs for ours, theirs in zip(want["features"], table.features, strict=True)), name
        assert (table.id_column, table.ids is not None and table.ids.tolist()) == (
            want["id_column"],
            want.get("ids", False),
        ), name
        assert set(want.get("skipped", [])) <= set(skipped(table)), name
        units = [
            100 if j in want.get("percent", []) and f not in table.percents else 1 for j, f in enumerate(table.features)
        ]
        centers = [table.X[labels == k + 1].mean(axis=0) * units for k in range(want["k"])]
        assert_allclose(centers, want["centers"], rtol=1e-9, err_msg=name)


@given(
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(
        [("店铺名称", "gbk"), ("店铺", "utf-16"), ("Geschäft", "cp1252"), ("店", "utf-8-sig"), ("é", "utf-8")]
    ),
    st.sampled_from(["", "sep", "trailing", "spaced"]),
)
def test_every_dialect_gives_the_same_table(tmp_path, separator, end, coded, quirk):
    name, encoding = coded
    text = as_text([[*row, *[""] * (quirk == "trailing")] for row in [[name, *NAMES], *BODY]], separator, end)
    text = text.replace(separator, separator + " ") if quirk == "spaced" else text
    table = read_text(tmp_path, (f"sep={separator}{end}" * (quirk == "sep") + text).encode(encoding))
    assert (table.id_column, table.ids.tolist(), table.features, table.X.tolist()) == (name, IDS, NAMES, NUMBERS)
    assert (table.ignored_columns, table.row_numbers[0]) == ([], 2 + (quirk == "sep"))


@pytest.mark.parametrize(
    ("text", "rows", "features"),
    [
        ("% made by save\n  1.5e0  2\n\n  3  -4 % odd\n 5\t6\n", [2, 4, 5], ["x1", "x2"]),
        ("# a b\n1.5 2\n3 -4\n5 6\n", [2, 3, 4], ["a", "b"]),
        ("# a,b\n1.5,2\n3,-4\n5,6\n", [2, 3, 4], ["a", "b"]),
        ("Top speed   Net mass\n1.5   2\n3   -4\n5   6\n", [2, 3, 4], ["Top speed", "Net mass"]),
        ('"a" "b"\n"1" 1.5 2\n"2" 3 -4\n"3" 5 6\n', [2, 3, 4], ["a", "b"]),
        ("1,5;2\n3;-4\n5;6\n", [1, 2, 3], ["x1", "x2"]),
        ("1,5 2,0\n3,0 -4,0\n5,0 6,0\n", [1, 2, 3], ["x1", "x2"]),
        ("甲，乙\n1.5，2\n3，-4\n5，6\n", [2, 3, 4], ["甲", "乙"]),
        ("[1.5 2; 3 -4; 5 6]", [1, 2, 3], ["x1", "x2"]),
        ("% data\nclear;\nX = [\n 1.5, 2; % one\n 3, ...\n -4\n 5, 6\n];\nplot(X)", [4, 5, 7], ["x1", "x2"]),
        ("X = [1.5 3 5; 2 -4 6]';", [1, 2, 3], ["x1", "x2"]),
        ("np.array([[1.5, 2], [3, -4], [5, 6]])", [1, 2, 3], ["x1", "x2"]),
        ('n,a,b\n"two\nlines",1.5,2\n"say ""hi""",3,-4\nr,5,6\n', [2, 4, 5], ["a", "b"]),
        ('n,a,b\n5" nail,1.5,2\n"Big" shop,3,-4\n"open,5,6\n', [2, 3, 4], ["a", "b"]),
        ('n,a,b\n5" nail,1.5,2\nq,3,-4\n6" nail,5,6\n', [2, 3, 4], ["a", "b"]),
        ("```csv\na,b\n1.5,2\n3,-4\n5,6\n```\n", [3, 4, 5], ["a", "b"]),
    ],
)
def test_text_of_many_kinds(tmp_path, text, rows, features):
    table = read_text(tmp_path, text, "table.txt", exclude=["1"] * text.startswith('"a"'))
    assert table.X.tolist() == [[1.5, 2], [3, -4], [5, 6]]
    assert (table.row_numbers.tolist(), table.features, table.skipped) == (rows, features, [])


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ('odd,"¥1,200",2 ,3', [1200, 2, 3]),
        ("客户甲乙丙丁,1,2,3", [1, 2, 3]),
        ("odd,1,2x5,3", None),
        ("odd,1,NA,3", None),
        (",NA,NA,NA", None),
        ("odd,1,2", None),
        ("odd,1,200,2,3", None),
        ("小计,1,2,3", None),
    ],
)
def test_a_row_far_down_is_read_like_one_at_the_top(tmp_path, line, values):
    text = "\n".join([*LONG_LINES[:27_000], line, *LONG_LINES[27_000:]])
    table = read_text(tmp_path, text.encode("utf-8" if "¥" in line or "小" in line else "gbk"))
    assert_array_equal(table.X, np.insert(LONG, 26_999, values, axis=0) if values else LONG)
    assert (skipped(table), table.ids[26_999]) == (([], line.split(",")[0]) if values else ([27_001], "r26999"))
    assert table.X.flags.c_contiguous


@pytest.mark.parametrize(("name", "encoding"), [("Größe", "cp1252"), ("身高", "gbk")])
def test_one_word_above_many_digits_shows_the_encoding(tmp_path, name, encoding):
    assert read_text(tmp_path, as_text([[name, "b", "c"], *NUMBERS]).encode(encoding)).features[0] == name


def test_a_late_decimal_comma_or_thousands_point_is_not_misread(tmp_path):
    lines = ["a;b", *(f"{at % 97};{at % 89}" for at in range(3000))]
    assert read_text(tmp_path, "\n".join([*lines, "1,5;1.234"])).X[-1].tolist() == [1.5, 1234]
    assert "row 3002" in refusal(read_text, tmp_path, "\n".join([*lines, "1;1.234"]))


def test_a_column_that_first_varies_far_down_is_a_feature(tmp_path):
    lines = ["a,b", *(f"{at % 97},{int(at == 4321)}" for at in range(9000))]
    assert read_text(tmp_path, "\n".join(lines)).X.sum(axis=0)[1] == 1


def test_a_mapped_file_and_a_wide_one(tmp_path):
    values = np.random.default_rng(0).normal(size=(150, 1536))
    pl.DataFrame(values).write_csv(tmp_path / "wide [1].csv")
    assert_array_equal(read_table(tmp_path / "wide [1].csv").X, values)


def test_the_original_cells_lose_nothing(tmp_path):
    text = "Title\nid;a;b;note\n007;1,5;12%;=1+1\n\n110101199003070011;2;7%;\nSumme;3,5;;\n"
    original = read_text(tmp_path, text).original
    assert list(original.rows()) == [
        (1, ["Title", None, None, None]),
        (2, ["id", "a", "b", "note"]),
        (3, ["007", 1.5, "12%", "=1+1"]),
        (4, [None] * 4),
        (5, ["110101199003070011", 2, "7%", None]),
        (6, ["Summe", 3.5, None, None]),
    ]
    [(numbers, frame)] = original.records()
    assert (numbers.tolist(), frame["id"].to_list()) == ([3, 5], ["007", "110101199003070011"])
    assert (original.height, original.width, original.header_row) == (6, 4, 2)


def test_xls_and_ods_are_told_by_content(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for i, row in enumerate([HEADER, *BODY]):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(tmp_path / "old.xlsx")
    pd.DataFrame(BODY, columns=HEADER).to_excel(tmp_path / "open.ods")
    (tmp_path / "text.xls").write_text(as_text([HEADER, *BODY], "\t"))
    for name in ("old.xlsx", "open.ods", "text.xls"):
        table = read_table(tmp_path / name)
        assert (table.X.tolist(), table.ids.tolist()) == (NUMBERS, IDS)


def test_the_first_visible_sheet_of_data_is_taken(tmp_path):
    notes = [["Notes"], [1, "Do not edit"], [2, "Ask Li"]]
    sheets = {"Old": [HEADER, *BODY], "Notes": notes, "Empty": [], "2": [HEADER, *BODY[:20]], "Next": [HEADER, *BODY]}
    path = save_book(tmp_path / "book.xlsx", sheets, hidden=["Old"])
    table = read_table(path)
    assert table.sheet == "2"
    assert "Next" in table.notes[0].en
    assert "--sheet" in table.notes[0].en
    assert [read_table(path, sheet=sheet).sheet for sheet in ("next", 1, "5", "2")] == ["Next", "Old", "Next", "2"]
    assert "Old, Notes" in refusal(read_table, path, sheet="Sales")
    assert "empty" in refusal(read_table, path, sheet="Empty")


def test_an_error_cell_is_quoted(tmp_path):
    table = read_table(save_book(tmp_path / "book.xlsx", {"S": [HEADER, *BODY, ["z", 1, "#DIV/0!", 2]]}))
    assert "#DIV/0!" in table.skipped[0].reason.en


def test_huge_workbooks_are_refused_before_they_are_loaded(tmp_path, monkeypatch):
    book = openpyxl.load_workbook(save_book(tmp_path / "book.xlsx", {"S": [HEADER, *BODY]}))
    book.active["XFD1048576"].number_format = "0.00"
    book.save(tmp_path / "formatted.xlsx")
    assert len(read_table(tmp_path / "formatted.xlsx").X) == 24
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "stray.xlsx")
    assert "row 1,048,576 and column 16,384" in refusal(read_table, tmp_path / "stray.xlsx")
    with zipfile.ZipFile(tmp_path / "stray.ods", "w") as ods:
        cells = '<table:table-cell table:number-columns-repeated="999"/><table:table-cell office:value-type="float"/>'
        rows = f'<table:table-row table:number-rows-repeated="99999"/><table:table-row>{cells}</table:table-row>'
        ods.writestr("content.xml", f"<table:table>{rows}</table:table>")
    assert "row 100,000 and column 1,000" in refusal(read_table, tmp_path / "stray.ods")
    monkeypatch.setattr(spreadsheet_size, "MAX_BYTES", 1000)
    assert "limit" in refusal(read_table, tmp_path / "book.xlsx")


def test_parquet_keeps_long_ids_and_passes_over_other_types(tmp_path):
    ids = [990000202600000001 + 3 * at for at in range(24)]
    frame = pl.DataFrame(X, schema=NAMES).with_columns(
        k=pl.Series(ids),
        day=datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC),
        tags=[1, 2],
        flag=pl.col("orders") > 99,
    )
    frame.with_columns(pl.col("rating").cast(pl.Decimal(5, 1))).write_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert (table.X.tolist(), table.ids.tolist(), table.row_numbers[0]) == (NUMBERS, list(map(str, ids)), 1)
    assert next(table.original.records())[1]["k"].to_list() == ids


@pytest.mark.parametrize("kind", [pl.Int16, pl.Int32, pl.UInt32, pl.UInt64])
def test_parquet_may_have_integers_of_any_size(tmp_path, kind):
    pl.DataFrame(X, schema=NAMES).with_columns(pl.col("orders").cast(kind)).write_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").X.tolist() == NUMBERS


def test_an_empty_parquet_record_is_listed(tmp_path):
    pl.DataFrame({"a": [1.5, None, 4, 9], "b": [2, None, 7, 1]}).write_parquet(tmp_path / "t.parquet")
    assert skipped(read_table(tmp_path / "t.parquet")) == [2]


def test_an_arrays_first_column_is_its_id_if_it_counts_the_rows(tmp_path):
    np.save(path := tmp_path / "a.npy", np.column_stack([np.arange(1, 25), X]))
    table = read_table(path)
    assert (table.id_column, table.ids[6], table.X.tolist()) == ("x1", "7", X.tolist())
    assert read_table(path, id_column="none").X.shape == (24, 4)
    assert read_table(path, columns=["x1", "x2"]).id_column is None


def test_an_npy_is_mapped_and_not_converted(tmp_path):
    values = np.column_stack([np.arange(24), X]).astype(np.float32)
    np.save(tmp_path / "a.npy", values)
    table = read_table(tmp_path / "a.npy", id_column="none")
    assert (type(table.X), table.X.dtype, table.X.shape, table.ids) == (np.memmap, np.float32, (24, 4), None)
    values[3, 1], values[:, 2] = np.inf, 7
    np.save(tmp_path / "b.npy", values)
    table = read_table(tmp_path / "b.npy", id_column="x1")
    assert_array_equal(table.X, np.delete(values, 3, axis=0)[:, [1, 3]])
    assert (skipped(table), table.ids[3], table.ignored_columns[0].column) == ([4], "4", "x3")
    assert read_table(tmp_path / "b.npy", fill={"x2": 5}).X[3].tolist() == [5, values[3, 3]]


@pytest.mark.parametrize("read", [read_table, KMeans(2).fit], ids=["read_table", "fit"])
def test_a_bad_npy_is_refused_by_name_with_what_to_do(tmp_path, read):
    np.save(path := tmp_path / "a.npy", X)
    whole = path.read_bytes()
    np.save(path, X.astype(object))
    cut = [whole[:size] for size in (6, 9, 40, 128, -1)]
    for content in [*cut, whole.replace(b"(24, 3)", b"(24, 3 "), path.read_bytes()]:
        path.write_bytes(content)
        assert re.search(r"a\.npy is .*cut short.*numpy\.save", refusal(read, path))
    for content, cause in [(b"", "empty"), (b"PK\x03\x04", "damaged")]:  # The second is the start of an .npz.
        path.write_bytes(content)
        assert cause in refusal(read, path)


def test_a_mat_gives_its_one_matrix_or_asks_which(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"k": 3, "labels": np.arange(24), "data": X, "title": "shops"})
    assert_array_equal(read_table(tmp_path / "a.mat").X, X)
    scipy.io.savemat(tmp_path / "b.mat", {"train": X, "more": {"test": X[:5]}})
    assert "--variable: train (24 × 3), more.test (5 × 3)" in refusal(read_table, tmp_path / "b.mat")
    assert_array_equal(read_table(tmp_path / "b.mat", variable="more.test").X, X[:5])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xef\xbb\xbf \n\n", "empty"),
        (b"a,b\n", "header"),
        (b"<html><table><tr><td>1</td></tr></table>", "HTML"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "password"),
        (b"PAR1\x15 cut short", "damaged"),
        (b"\x93NUMPY\x01\x00 cut short", "damaged"),
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + bytes(400), "-v7"),
        (bytes(range(256)) * 4, "not a table"),
        (b"X = [1 2; 3 4", "closing"),
        (b"X = [1 2; 3]", "row 2"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, content, cause):
    assert cause in refusal(read_text, tmp_path, content, "table.xls")


def test_bad_paths_and_options_are_refused(tmp_path):
    assert "folder" in refusal(read_table, tmp_path)
    assert "no file" in refusal(read_table, tmp_path / "missing.csv")
    for option, value in [("encoding", "x"), ("separator", "ab"), ("decimal", ";"), ("fill", "mode"), ("header", -1)]:
        assert f"--{option}" in refusal(read_text, tmp_path, "a\n1\n2\n", **{option: value})


@given(st.lists(st.sampled_from([*',;\t\n\n\r" []%#a.-', "1", "2.5", "1,5", "NA", "合计", "inf", "2021"]), max_size=40))
def test_any_text_gives_finite_numbers_or_a_refusal(tmp_path, parts):
    try:
        table = read_text(tmp_path, "".join(parts))
    except Refusal:
        return
    assert np.isfinite(table.X).all()
    assert table.X.shape == (len(table.row_numbers), len(table.features))


def test_importing_loads_no_reader():
    code = "import sys, xpcluster.tables; print({'polars', 'chardet', 'python_calamine', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_row_of_an_array_with_no_value_is_skipped_and_not_made_up(tmp_path):
    np.save(tmp_path / "a.npy", [[1, 2], [np.nan, np.nan], [3, np.nan], [5, 8]])
    table = read_table(tmp_path / "a.npy", fill="mean")
    assert (table.X.tolist(), skipped(table), table.filled) == ([[1, 2], [3, 5], [5, 8]], [2], 1)


def test_rows_that_end_early_are_still_parsed_in_bulk(tmp_path):
    block = read_bulk(Decoded(b"a,b,note\n1,2\n3,4,late\n", tmp_path), ",", 3, 2, [0, 1], ".")
    assert [block.numbers[0].to_list(), block.texts[2].to_list()] == [[1, 3], [None, "late"]]


@pytest.mark.parametrize("version", [114, 118])
def test_a_stata_file_is_refused_by_name(tmp_path, version):
    pd.DataFrame({"a": [1.0, 2.0]}).to_stata(tmp_path / "a.dta", version=version)
    assert "Stata" in refusal(read_table, tmp_path / "a.dta")
