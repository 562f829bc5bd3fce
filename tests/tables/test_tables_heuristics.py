"""A file for each small rule of the reader that no other test needs: without the rule, it would be misread."""

import pytest
from table_files import BODY, HEADER, NAMES, NUMBERS, read_rows, read_text, save_book, skipped

from xpcluster import read_table

STEPS = [row * 7 % 24 for row in range(24)]  # All different, and in no order.


def beside_numbers(name, cells):
    return [[*NAMES, name], *([*row, cell] for row, cell in zip(NUMBERS, cells, strict=True))]


def test_one_typed_point_does_not_change_a_columns_decimal_mark(tmp_path):
    text = "Umsatz;Marge\n" + "".join(f"{step + 1}.200;{step},5\n" for step in STEPS) + "7.5;1,5\n"
    assert read_text(tmp_path, text).X[0].tolist() == [1200, 0.5]


def test_grams_among_bare_kilograms_are_not_believed(tmp_path):
    assert skipped(read_rows(tmp_path, beside_numbers("weight", ["500 g", *(2.5 + step for step in STEPS[1:])]))) == [2]


def test_footnotes_do_not_make_a_short_column_text(tmp_path):
    text = "age,income\n31,1.5\n45,2.5\n28,9.5\n\nSource: survey\nIncome in thousands\nProvisional\n"
    assert read_text(tmp_path, text).features == ["age", "income"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("atoms", [f"{1.1 + step / 4:.2f}e23" for step in STEPS]),
        ("budget", [2_000_000_000 + 70_000 * step for step in STEPS]),
        ("assets", [2_000_000_001 + 70_013 * step for step in STEPS]),
        ("lines of code", [300 + 13 * step for step in STEPS]),
    ],
)
def test_measurements_that_look_like_ids_are_features(tmp_path, name, cells):
    assert read_rows(tmp_path, beside_numbers(name, cells)).features == [*NAMES, name]


def test_names_that_seldom_repeat_are_no_categories(tmp_path):
    rows = beside_numbers("owner", [f"Ann {chr(ord('A') + step % 17)}" for step in STEPS])
    assert read_rows(tmp_path, rows, text=True).features == NAMES


@pytest.mark.parametrize(
    ("header", "features"),
    [
        ("site,flow,load\n,cusec,ton\n", ["flow", "load"]),
        ("site,10%,25%\n", ["10%", "25%"]),
        ("site,sales,costs\n,2021,2022\n", ["sales", "costs"]),
    ],
)
def test_unusual_headers_are_neither_records_nor_lost(tmp_path, header, features):
    table = read_text(tmp_path, header + "".join(f"S{step},{step}.5,{step * 3}.25\n" for step in STEPS))
    assert (table.features, len(table.X), table.skipped) == (features, 24, [])


def test_x_is_a_name_at_the_top_though_it_marks_a_missing_value_below(tmp_path):
    assert read_text(tmp_path, "site,x\nA,1.5\nB,x\nC,9.5\nD,4.5\n").features == ["x"]


def test_the_column_numbers_that_pandas_writes_are_a_header(tmp_path):
    assert len(read_text(tmp_path, "0,1\n" + "".join(f"{step}.5,{step * 3}.25\n" for step in STEPS)).X) == 24


def test_one_number_in_a_table_of_text_is_not_where_the_records_begin(tmp_path):
    rows = [["colour", "size"], *([["red", "blue"][step % 2], "SML"[step % 3]] for step in STEPS)]
    rows[12][1] = 42
    assert len(read_rows(tmp_path, rows, text=True).X) == 24


def test_signatures_below_a_table_are_no_record(tmp_path):
    table = read_rows(tmp_path, [HEADER, *BODY, ["Made by: Li", "Checked by: Wang", "Approved by: Zhao"]])
    assert [reason.en[:14] for _, reason in table.skipped] == ["has no numbers"]


def test_a_last_pair_of_max_and_min_are_no_records(tmp_path):
    columns = list(zip(*NUMBERS, strict=True))
    rows = [HEADER, *BODY, ["Max", *map(max, columns)], ["Min", *map(min, columns)]]
    assert skipped(read_rows(tmp_path, rows)) == [26, 27]


def test_average_is_a_grade_if_the_middle_of_the_table_has_it_too(tmp_path):
    rows = [["grade", *NAMES], *([["Good", "Poor", "Average"][at % 3], *row] for at, row in enumerate(NUMBERS))]
    assert skipped(read_rows(tmp_path, rows)) == []


def test_an_average_below_is_found_under_a_total_above(tmp_path):
    sums = [sum(column) for column in zip(*NUMBERS[:9], strict=True)]
    rows = [HEADER, ["All", *(value * 10 / 9 for value in sums)], *BODY[:9], ["", *(value / 9 for value in sums)]]
    assert skipped(read_rows(tmp_path, rows)) == [2, 12]


@pytest.mark.parametrize(
    ("above", "line"),
    [
        ("a b c\n", "{0},5 {0},25 {0},75\n"),
        ("".join(f"Remark {letter}\n" for letter in "ABCDEFGH") + "a;b;c\n", "{0}.5;{0}.25;{0}.75\n"),
    ],
)
def test_commas_and_titles_do_not_hide_the_separator(tmp_path, above, line):
    table = read_text(tmp_path, above + "".join(map(line.format, STEPS[:5])))
    assert table.X[:2].tolist() == [[0.5, 0.25, 0.75], [7.5, 7.25, 7.75]]


def test_commas_inside_cells_between_spaces_do_not_separate_them(tmp_path):
    text = "first second score\nLi Wang,J 0.5\nWu,X Li 0.25\nLi Ma 0.75\nMa Wu,X 1.5\nWu,X Wang,J 2.5\nMa Wang,J 9.5\n"
    assert read_text(tmp_path, text).X[:, 0].tolist() == [0.5, 0.25, 0.75, 1.5, 2.5, 9.5]


def test_a_sheet_of_a_few_scattered_rows_is_not_the_data(tmp_path):
    scattered = [row for numbers in NUMBERS[:3] for row in [numbers, *[[]] * 20]]
    path = save_book(tmp_path / "book.xlsx", {"Notes": [NAMES, *scattered], "Data": [HEADER, *BODY]})
    assert read_table(path).sheet == "Data"
