"""Cells and rows that only the rest of the table explains."""

import numpy as np
import pytest
from table_files import BODY, HEADER, IDS, NAMES, NUMBERS, X, as_text, read_rows, read_text, save_book, skipped

from xpcluster.tables import read_table


def test_a_header_may_have_a_year_as_its_only_numeric_name(tmp_path):
    table = read_rows(tmp_path, [["country", 2024], *([name, row[2]] for name, row in zip(IDS, NUMBERS, strict=True))])
    assert (table.features, len(table.X)) == (["2024"], 24)
    assert len(read_rows(tmp_path, [[2024], *([row[1]] for row in NUMBERS)]).X) == 25  # Alone, it is a value.


@pytest.mark.parametrize(("name", "encoding", "named"), [("Größe", "cp1252", "1252"), ("年收入", "gbk", "gb18030")])
def test_an_encoding_that_was_detected_is_named(tmp_path, name, encoding, named):
    text = as_text([[name, *NAMES[1:]], *NUMBERS])
    table = read_text(tmp_path, text.encode(encoding))
    assert (table.features[0], [named in note.en.lower() for note in table.notes]) == (name, [True])
    assert read_text(tmp_path, text.encode()).notes == []


def test_the_other_decimal_mark_is_believed_where_the_number_is_like_its_column(tmp_path):
    rows = [[*row[:2], str(row[2]).replace(".", ",")] for row in NUMBERS]
    rows[3][2], rows[5][2] = "2.75", "275.5"
    table = read_rows(tmp_path, [NAMES, *rows], "semicolons")
    assert (table.X[3, 2], skipped(table)) == (2.75, [7])


def test_a_doubled_tab_is_one_where_the_row_would_else_run_over(tmp_path):
    lines = ["\t".join(map(str, row)) for row in NUMBERS]
    lines[4], lines[9] = lines[4].replace("\t", "\t\t", 1), "5000\t\t2.5"
    table = read_text(tmp_path, "\n".join(lines))
    np.testing.assert_array_equal(table.X, np.delete(X, 9, axis=0))
    lines[4] = "5000\t\t2.5\t7"  # Under a fourth name, the same row has a gap.
    assert skipped(read_text(tmp_path, "\n".join(["\t".join([*NAMES, "bonus"]), *lines]))) == [6, 11]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("cell", "value"),
    [("5 = agree", 5), ("Awful!-1", -1), ("非常满意（5）", 5), ("room 2", None), ("<5", None), ("#DIV/0!", None)],
)
def test_the_end_of_a_scale_may_have_a_word_beside_its_number(tmp_path, kind, cell, value):
    rows = [[row[0], i % 5] for i, row in enumerate(NUMBERS)]
    rows[7][1] = cell
    table = read_rows(tmp_path, [["revenue", "liking"], *rows], kind)
    assert skipped(table) == [9] if value is None else table.X[7, 1] == value


def test_a_column_that_is_filled_only_further_down_is_a_feature(tmp_path, rng):
    rows = [[value, "" if i < 750 else value / 2] for i, value in enumerate(rng.random(1600).round(3))]
    assert read_rows(tmp_path, [["turnover", "tax rate"], *rows]).features == ["turnover", "tax rate"]


@pytest.mark.parametrize(("least", "features"), [(0, ["revenue", "HOME_NR"]), (1, ["revenue"])])
def test_a_number_that_is_often_0_counts_and_does_not_name(tmp_path, least, features):
    rows = [[row[0], least + i % 4] for i, row in enumerate(NUMBERS)]
    assert read_rows(tmp_path, [["revenue", "HOME_NR"], *rows]).features == features


def test_a_sheet_of_ids_and_text_gives_way_to_one_of_measurements(tmp_path):
    register = [["sample", "kiln"], *([f"{i + 1:02}", "north" if i % 2 else "south"] for i in range(24))]
    assert read_table(save_book(tmp_path / "a.xlsx", {"register": register, "data": [HEADER, *BODY]})).sheet == "data"
