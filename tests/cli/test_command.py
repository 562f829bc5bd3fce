"""The command, from a file to its folder of results."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from openpyxl import load_workbook
from sklearn import metrics

from xpcluster.analysis import scaled_rows
from xpcluster.analysis.outputs import workbook
from xpcluster.cli import main
from xpcluster.tables import from_array, read_table

EXAMPLE = Path(__file__).parents[2] / "examples" / "customers.xlsx"
GROUPS = np.repeat([0, 1, 2], [30, 20, 10])
X = (
    np.array([[20, 1000], [40, 9000], [60, 3000]])[GROUPS] + np.random.default_rng(0).normal(0, [1, 150], (60, 2))
).round(1)
MODEL = {"format": "xpcluster-model", "version": 1, "method": "kmeans", "metric": "euclidean", "scaling": "zscore"}
MODEL |= {"features": ["age", "income"], "shift": [30, 4000], "scale": [15, 3500], "centers": [[20, 1000], [40, 9000]]}
MODEL |= {"levels": {}, "percents": [], "fills": {"age": 41, "income": 0}, "reach": 3}


def write(path, header="id,age,income", rows=None):
    rows = [f"{i + 1:03},{a},{b}" for i, (a, b) in enumerate(X)] if rows is None else rows
    Path(path).write_text("\n".join([header, *rows]) + "\n", encoding="utf-8")
    return path


@pytest.fixture
def call(tmp_path, monkeypatch, capfd):
    """Runs the command in an empty folder. Gives its JSON, or its message if it is `refused`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("XPCLUSTER_KERNELS")
    monkeypatch.setattr("xpcluster.analysis.outputs.report.page.render", lambda findings: "a page")

    def run(*arguments, refused=False):
        with pytest.raises(SystemExit) as ended:
            main([*map(str, arguments), "--json"])
        out, err = capfd.readouterr()
        assert ended.value.code == 2 * refused, err
        assert bool(out) != refused
        return err if refused else json.loads(out)

    return run


def sheet(path, number=0):
    return [list(row) for row in load_workbook(path).worksheets[number].iter_rows(values_only=True)]


def test_the_readme_command_on_a_console_without_chinese(tmp_path):
    command, env = [sys.executable, "-m", "xpcluster", EXAMPLE], os.environ | {"PYTHONIOENCODING": "cp1252"}
    del env["XPCLUSTER_KERNELS"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
    assert "4 clusters" in done.stdout
    assert done.stdout.index("Left out column") < done.stdout.index("Set aside")
    written = sorted(os.listdir(tmp_path / "customers_clusters"))
    assert written == [".xpcluster.sha256", "clusters.xlsx", "model.json", "report.html"]
    subprocess.run([*command, "--lang", "zh"], cwd=tmp_path, env=env, capture_output=True, check=True)
    assert "聚类" in (tmp_path / "customers_clusters_2" / "report.html").read_text(encoding="utf-8")


def test_the_shared_tables_hold(shared, monkeypatch):
    monkeypatch.delenv("XPCLUSTER_KERNELS")
    command = [sys.executable, shared / "checks" / "tables.py", "--command", f"'{sys.executable}' -m xpcluster"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.strip() == "22 of 22 hold"


def test_the_figures_are_those_of_the_z_scores(call):
    found, Z = call(write("a.csv"), "--out", "out"), (X - X.mean(axis=0)) / X.std(axis=0)
    assert (found["labels"], found["row_numbers"]) == ((GROUPS + 1).tolist(), list(range(2, 62)))
    np.testing.assert_allclose(found["centers"], [X[group == GROUPS].mean(axis=0) for group in range(3)])
    for name in ("silhouette", "calinski_harabasz", "davies_bouldin"):
        assert found["scores"][name] == pytest.approx(getattr(metrics, f"{name}_score")(Z, GROUPS))
    header, *rows = sheet("out/clusters.xlsx")
    assert header == ["id", "age", "income", "cluster", "distance", "silhouette"]
    assert rows[6][:4] == ["007", *X[6], 1]
    middles = np.array([Z[group == GROUPS].mean(axis=0) for group in GROUPS])
    np.testing.assert_allclose([row[4] for row in rows], np.linalg.norm(Z - middles, axis=1))
    np.testing.assert_allclose([row[5] for row in rows], metrics.silhouette_samples(Z, GROUPS))
    assert [row[1] for row in sheet("out/clusters.xlsx", 2)] == ["rows", 30, 20, 10]


def test_rows_keep_their_places_and_say_why_they_have_no_cluster(call):
    found, before = call(EXAMPLE, "--out", "out"), sheet(EXAMPLE)
    after = sheet("out/clusters.xlsx")
    assert [row[:7] for row in after] == before
    assert found["sizes"] == [72, 58, 44, 24]
    assert [after[row - 1][7] for row in found["row_numbers"]] == found["labels"]
    assert sorted(max(after[row - 1][3:6]) for row in found["outliers"]) == [9999, 310_000]
    for row in found["outliers"] + [entry["row"] for entry in found["skipped"]]:
        assert (after[row - 1][7], bool(after[row - 1][-1])) == (None, True)
    assert call(EXAMPLE, "--keep-outliers")["outliers"] == []


@pytest.mark.parametrize("seed", ["0", "1", "2"])
def test_rows_with_no_direction_are_in_the_first_cluster_and_move_no_centre(call, seed):
    rows, options = (
        [f"{a},{b / 100 - 10}" for a, b in X],
        ("--metric", "cosine", "--scaling", "none", "--seed", seed, "-k", 3),
    )
    clean = call(write("a.csv", "age,income", rows), *options, "--method", "both")
    found = call(write("b.csv", "age,income", rows + ["0,0"] * 25), *options, "--method", "both", "--out", "out")
    applied = call("b.csv", "--model", "out/model.json")
    assert found["labels"] == applied["labels"] == clean["labels"] + [1] * 25
    assert found["comparison"]["labels"] == clean["comparison"]["labels"] + [1] * 25
    np.testing.assert_allclose(found["centers"], clean["centers"])


def test_rows_with_no_direction_have_no_say_in_k_or_the_scores_and_are_counted(call, capfd):
    rows, options = [f"{a},{b / 100 - 10}" for a, b in X], ("--metric", "cosine", "--scaling", "none")
    clean, padded = (call(write("a.csv", "age,income", rows + ["0,0"] * count), *options) for count in (0, 25))
    assert (padded["k"], padded["scores"], padded["k_table"]) == (clean["k"], clean["scores"], clean["k_table"])
    assert call(write("b.csv", "age,income", rows[28:33] + ["0,0"] * 25), *options)["k"] == 2
    assert "2 rows have a direction" in call(
        write("b.csv", "age,income", rows[:2] + ["0,0"] * 8), *options, refused=True
    )
    with pytest.raises(SystemExit):
        main(["a.csv", *options])
    assert "values are 0: 25." in capfd.readouterr().out


def test_a_saved_centre_with_no_direction_keeps_its_rows(call):
    Path("model.json").write_text(json.dumps(MODEL | {"metric": "cosine", "centers": [[20, 1000], MODEL["shift"]]}))
    assert call(write("a.csv", "age,income", ["30,4000", "21,900"]), "--model", "model.json")["labels"] == [2, 1]


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--method", "kmedoids"],
        ["--metric", "cityblock", "--scaling", "minmax"],
        ["--metric", "cosine", "-k", "4"],
        ["--metric", "correlation", "-k", "4"],
        ["--metric", "gower", "-k", "5"],
        ["--metric", "gower", "-k", "3", "--fill", "mean"],
        ["--fill", "median", "--scaling", "none", "--restarts", "2", "--max-iter", "50", "--tol", "0", "--seed", "3"],
    ],
)
def test_a_saved_model_gives_the_same_rows_the_same_clusters(call, options):
    fitted, applied = call(EXAMPLE, "--out", "out", *options), call(EXAMPLE, "--model", "out/model.json")
    assert fitted["sizes"] == sorted(fitted["sizes"], reverse=True)
    assert ("City" in fitted["features"]) == ("gower" in options)
    for name in ("features", "centers", "labels", "row_numbers", "outliers"):
        assert applied[name] == fitted[name]


def test_gower_is_the_librarys(call):
    import pandas as pd

    from xpcluster import silhouette_score

    frame = pd.DataFrame({"age": X[:, 0], "income": X[:, 1], "city": np.resize(["a", "b", "c", "c"], 60)})
    frame.to_csv("a.csv", index=False)
    found = call("a.csv", "--metric", "gower", "-k", "3")
    assert found["scores"]["silhouette"] == pytest.approx(silhouette_score(frame, found["labels"], metric="gower"))
    assert all(center in frame.to_numpy().tolist() for center in found["centers"])


def test_a_model_of_version_1_opens_and_takes_columns_in_any_order(call):
    Path("m.json").write_text(json.dumps(MODEL))
    found = call(write("b.csv", "income,other,age", ["8000,1,", "900,2,22", "900000,3,22"]), "--model", "m.json")
    assert (found["labels"], found["outliers"]) == ([2, 1], [4])
    assert call(write("c.csv", "income,age", ["900,22"]), "--model", "m.json")["sizes"] == [1, 0]
    assert "age" in call(write("d.csv", "income,years", ["900,22"]), "--model", "m.json", refused=True)


IMPOSSIBLE = {
    "format": [None, "other"],
    "version": ["1", True, 0, -1, 1.5, None],
    "method": ["both", ["kmeans"]],
    "metric": ["far", {}],
    "scaling": [None],
    "features": [["age", "age"], "ab", [1, 2], [], {"age": 0, "income": 1}, [["age"], "income"]],
    "shift": [["30", "4000"], [True, 0], [30, None], [30, np.nan], [30, 10**400], 30],
    "scale": [[1], [15, 0], [15, -1], [15, np.inf]],
    "centers": [[], [20, 1000], [[20, 1000], [40]], [[20, "1000"]], [[20, 1e300]]],
    "levels": [[], {"city": ["a"]}, {"age": ["a"]}, {"age": ["a"] * 41}, {"age": list(range(41))}],
    "percents": ["age", ["city"], ["age", "age"], [1], None],
    "fills": [[], {"city": 1}, {"age": "41"}, {"age": np.nan}, {"age": None}],
    "reach": [-1, 0, "3", True, np.nan, [3]],
}


@pytest.mark.parametrize("field", IMPOSSIBLE)
def test_a_model_with_an_impossible_or_missing_field_is_refused_by_its_name(call, field):
    without = {name: value for name, value in MODEL.items() if name != field}
    for model in [without, *(MODEL | {field: value} for value in IMPOSSIBLE[field])]:
        Path("m.json").write_text(json.dumps(model))
        message = call(write("a.csv"), "--model", "m.json", refused=True)
        assert re.search(f'm.json .*"{field}".*correct it', message), model
        assert f"“{field}”" in call("a.csv", "--model", "m.json", "--lang", "zh", refused=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(MODEL | {"version": 3}), "version 3 of the format, and this xpcluster reads 2; upgrade"),
        (json.dumps(MODEL)[:-9], "not JSON"),
        ("[]", '"format"'),
        (json.dumps(MODEL | {"metric": "correlation", "features": ["age"]}), "needs two features"),
        (json.dumps(MODEL | {"features": ["age", "AGE"], "fills": {}}), "exactly its name: AGE"),
        (json.dumps(MODEL | {"centers": [[0, 1]], "levels": {"age": ["a", "b"]}, "fills": {"age": 2}}), '"fills"'),
    ],
)
def test_a_model_that_cannot_be_applied_says_why(call, text, cause):
    Path("m.json").write_text(text)
    assert cause in call(write("a.csv"), "--model", "m.json", refused=True)


def test_both_methods_and_known_classes(call):
    rows = [f"{a},{b},{'xyz'[group if i else 2]}" for i, ((a, b), group) in enumerate(zip(X, GROUPS, strict=True))]
    found = call(write("a.csv", "age,income,kind", rows), "--method", "both", "--classes", "kind")
    assert found["scores"]["accuracy"] == pytest.approx(59 / 60)
    assert (found["comparison"]["agreement"], found["comparison"]["labels"]) == (1, found["labels"])
    assert all(center in X.tolist() for center in found["comparison"]["centers"])


def test_more_than_ten_clear_clusters_are_found(call, rng):
    np.save(
        "a.npy", np.repeat([[x, y] for x in range(4) for y in range(4)], 15, axis=0) + rng.normal(0, 0.05, (240, 2))
    )
    assert (call("a.npy")["k"], call("a.npy", "--max-k", "5")["k"] <= 5) == (16, True)


def test_a_large_npy_file_is_not_loaded(call, monkeypatch):
    np.save("a.npy", X)
    expected = call("a.npy")
    monkeypatch.setattr(scaled_rows, "MAX_COPY_BYTES", 0)
    monkeypatch.setattr("xpcluster._utils.arrays.BLOCK_VALUES", 32)
    found = call("a.npy", "--method", "both")
    assert (found["labels"], found["scores"]) == (expected["labels"], pytest.approx(expected["scores"]))


def test_an_npy_file_with_gaps_is_copied_and_written_in_blocks(call, monkeypatch):
    values = np.column_stack([np.insert(X, 40, [1, np.nan], axis=0), np.ones(61)])
    np.save("a.npy", values)
    monkeypatch.setattr("xpcluster._utils.arrays.BLOCK_VALUES", 32)
    monkeypatch.setattr(from_array, "MAX_COPIED_BYTES", 256)
    monkeypatch.setattr(workbook, "SHEET_ROWS", 50)
    table = read_table("a.npy")
    assert isinstance(table.X, np.memmap)
    assert max(frame.height for _, frame in table.original.records()) == 10
    call("a.npy", "--out", "out")
    written = pl.read_csv("out/clusters.csv")
    np.testing.assert_array_equal(written[:, :3], values)
    assert written["cluster"].to_list() == [*(GROUPS[:40] + 1), 1, *(GROUPS[40:] + 1)]
    assert written["remark"].is_not_null().arg_true().to_list() == [40]


def test_a_model_takes_per_cents_whether_typed_or_stored_as_fractions(call):
    write("typed.csv", "share,income", [f"{a}%,{b}" for a, b in X])
    write("fractions.csv", "SHARE,income", [f"{a / 100},{b}" for a, b in X])
    write("bare.csv", "Share,income", [f"{a},{b}" for a, b in X])
    for fitted, applied in [("typed", "fractions"), ("fractions", "typed"), ("typed", "bare")]:
        call(f"{fitted}.csv", "--out", fitted)
        found = call(f"{applied}.csv", "--model", f"{fitted}/model.json")
        assert found["labels"] == (GROUPS + 1).tolist()
        np.testing.assert_allclose(found["centers"], call(f"{applied}.csv")["centers"])


def test_the_greatest_float_as_a_code_for_no_value_is_an_outlier(call):
    found = call(write("a.csv", "age,income", [*(f"{a},{b}" for a, b in X), "-1.7976931348623157e308,1000"]))
    assert (found["labels"], found["outliers"]) == ((GROUPS + 1).tolist(), [62])


def test_text_stays_text(call):
    texts = ["=1+1", "http://example.org", "<r><t>x</t></r>", "{=A1}", "1e5x", "\x1b[2J"]
    rows = [f"{a},{b},{texts[i % 6]}" for i, (a, b) in enumerate(X)]
    call(write("a.csv", "=age,income,cluster", rows), "--out", "out")
    book = load_workbook("out/clusters.xlsx")
    assert [row[2] for row in sheet("out/clusters.xlsx")[1:6]] == texts[:5]
    assert sheet("out/clusters.xlsx")[0][2:4] == ["cluster", "cluster_"]
    assert not any(cell.data_type == "f" or cell.hyperlink for page in book for row in page for cell in row)


def test_rows_beyond_a_sheet_go_to_csv_or_if_that_would_change_them_to_parquet(call, monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 50)
    call(write("a.csv"), "--out", "out")
    assert pl.read_parquet("out/clusters.parquet").row(6)[:4] == ("007", *X[6], 1)
    call(write("a.csv", "age,income", ["21,", *(f"{a},{b}" for a, b in X)]), "--fill", "skip", "--out", "out")
    assert pl.read_csv("out/clusters.csv")["cluster"].to_list() == [None, *(GROUPS + 1)]
    assert sorted(os.listdir("out")) == [
        ".xpcluster.sha256",
        "clusters.csv",
        "clusters.xlsx",
        "model.json",
        "report.html",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-k", "61"], "different rows"),
        (["--method", "kmeans", "--metric", "gower"], "--method kmedoids"),
        (["--method", "kmedoids", "--tol", "0"], "--tol"),
        (["--metric", "correlation", "--columns", "age"], "two features"),
        (["--memory-limit", "lots"], "memory_limit"),
        (["--model", "none.json"], "none.json"),
        (["--model", "none.json", "-k", "2"], "-k"),
        (["--columns", "age，height", "--lang", "zh"], "height"),
    ],
)
def test_bad_options_are_refused_by_name(call, options, cause):
    assert cause in call(write("a.csv"), *options, refused=True)
    assert os.listdir() == ["a.csv"]


def test_the_runner_up_has_the_second_best_score(call):
    found = call(EXAMPLE)
    ranked = sorted(found["k_table"], key=lambda row: -row["combined"])
    assert [row["k"] for row in ranked[:2]] == [found["k"], found["runner_up"]]
    assert call(EXAMPLE, "-k", "3")["runner_up"] is None


def test_a_model_whose_rows_sit_on_its_centres_still_knows_its_outlier(call):
    write("a.csv", "a,b", [*["1,1", "2,5", "5,2"] * 10, "999,2"])
    assert call("a.csv", "--out", "out")["outliers"] == call("a.csv", "--model", "out/model.json")["outliers"] == [32]
