"""The folder of results: a run loses nothing of the user's, and never leaves the files of two runs mixed."""

import hashlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from xpcluster.analysis.outputs import workbook
from xpcluster.cli import main

WRITTEN = [".xpcluster.sha256", "clusters.xlsx", "model.json", "report.html"]
windows = pytest.mark.skipif(os.name != "nt", reason="is about Windows")
posix = pytest.mark.skipif(os.name == "nt", reason="is about POSIX")


@pytest.fixture(autouse=True)
def call(tmp_path, monkeypatch, capfd):
    """Clusters a.csv, which has been run once into `out`. Gives what it printed on stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("xpcluster.analysis.outputs.report.page.render", lambda findings: f"{findings.k} clusters")
    Path("a.csv").write_text("x,y\n" + "".join(f"{i % 3 * 10 + i / 50},{i % 3 - i / 70}\n" for i in range(30)))

    def run(*options, file="a.csv", k=2, out="out", status=0):
        with pytest.raises(SystemExit) as ended:
            main([file, *(["-k", str(k)] if k else []), "--out", out, *options])
        message = capfd.readouterr().err
        assert ended.value.code == status, message
        return message

    run(k=3)
    return run


def contents(folder="out"):
    return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()}


def assert_replaced(folder="out"):
    found = contents(folder)
    assert sorted(found) == WRITTEN
    assert (found["report.html"], len(json.loads(found["model.json"])["centers"])) == (b"2 clusters", 2)


def copied(name):
    """A copy of `out`, whose files have new times."""
    return shutil.copytree("out", name, copy_function=shutil.copy)


def edit(path):
    """Change one byte, and neither the size nor the time."""
    times, old = os.stat(path), Path(path).read_bytes()
    Path(path).write_bytes(old[:-1] + b" ")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


def in_a_process(preparation):
    """The exit status of a run into `out`, after some code."""
    code = f"import os, signal, xpcluster.cli\n{preparation}\nxpcluster.cli.main('a.csv -k 2 --out out'.split())"
    return subprocess.run([sys.executable, "-c", code], capture_output=True).returncode


def test_the_input_and_a_file_in_the_way_are_refused(call):
    assert "overwrite" in call(file="out/clusters.xlsx", status=2)
    assert "overwrite" in call("--model", "out/model.json", k=None, status=2)
    assert "folder" in call(out="a.csv/results", status=2)


def test_an_unedited_copy_is_replaced_whatever_its_times(call):
    copied("copy")
    os.utime("copy/model.json", (1e9, 1e9))
    call(out="copy")
    assert_replaced("copy")


@pytest.mark.parametrize("name", WRITTEN[1:])
def test_an_edited_file_is_kept_also_in_a_copy(call, name):
    edit(f"out/{name}")
    copied("copy")
    before = contents()
    for out in ("out", "copy"):
        assert f"{name} has been edited" in call(out=out, status=2)
        assert contents(out) == before
    os.rename(f"out/{name}", "mine")  # As the message says.
    call()
    assert_replaced()


@pytest.mark.parametrize("name", ["clusters.csv", "clusters.parquet"])
def test_the_users_own_older_file_is_kept(call, name):
    Path("out", name).write_text("mine")
    os.utime(f"out/{name}", (1e9, 1e9))
    before = contents()
    assert name in call(status=2)
    assert contents() == before


@posix
def test_a_link_is_kept(call):
    os.symlink("on another disk", "out/clusters.csv")
    assert "clusters.csv" in call(status=2)
    assert os.readlink("out/clusters.csv") == "on another disk"


@pytest.mark.parametrize(("out", "name"), [("out", "clusters.xlsx"), ("out", "clusters.csv"), ("new", "report.html")])
def test_a_file_saved_during_the_run_is_kept(call, monkeypatch, out, name):
    def save(findings):
        Path(out).mkdir(exist_ok=True)
        Path(out, name).write_text("mine")
        return "a page"

    expected = (contents() if out == "out" else {}) | {name: b"mine"}
    monkeypatch.setattr("xpcluster.analysis.outputs.report.page.render", save)
    assert name in call(out=out, status=2)
    assert contents(out) == expected


def test_a_folder_without_checksums_is_refused_with_what_to_do(call):
    Path("out/.xpcluster.sha256").unlink(missing_ok=True)
    before = contents()
    assert "move or delete" in call(status=2)
    assert "clusters.xlsx、report.html、model.json" in call("--lang", "zh", status=2)
    assert contents() == before


def test_other_files_are_kept_even_if_the_checksums_name_them(call):
    Path("out/notes.txt").write_text("mine")
    with open("out/.xpcluster.sha256", "a") as record:
        for name in ("notes.txt", "../a.csv"):
            print(hashlib.sha256(Path("out", name).read_bytes()).hexdigest(), name, sep="  ", file=record)
    call()
    assert (Path("out/notes.txt").read_text(), Path("a.csv").exists()) == ("mine", True)


def test_a_full_disk_changes_nothing(call, monkeypatch):
    def fail(findings):
        raise OSError(28, "No space left on device")

    before = contents()
    monkeypatch.setattr("xpcluster.analysis.outputs.report.page.render", fail)
    for out in ("out", "new"):
        assert "No space" in call(out=out, status=2)
    assert (sorted(os.listdir()), contents()) == (["a.csv", "out"], before)


@pytest.mark.parametrize("step", range(2 * len(WRITTEN)))
@pytest.mark.parametrize("interrupted", [False, True])
def test_any_move_may_fail_or_be_interrupted_and_nothing_is_replaced(call, monkeypatch, step, interrupted):
    before, steps, rename = contents(), itertools.count(), os.rename

    def move(source, target):
        if next(steps) != step:
            return rename(source, target)
        if interrupted:
            rename(source, target)
            raise KeyboardInterrupt
        raise PermissionError(13, "in use")

    monkeypatch.setattr(os, "rename", move)
    call(status=1 if interrupted else 2)
    assert contents() == before


def test_after_a_kill_between_any_two_moves_the_runs_are_not_mixed_and_a_retry_works(call, monkeypatch):
    old, rename, copies = contents(), os.rename, []

    def move(source, target):
        rename(source, target)
        copies.append(copied(f"killed{len(copies)}"))  # What a kill would leave.

    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", move)
        call()
    assert len(copies) >= len(WRITTEN)
    for copy in copies:
        left = {name: content for name, content in contents(copy).items() if name in WRITTEN}
        assert left.items() <= old.items() or left.items() <= contents().items()
        call(out=copy)
        assert set(WRITTEN) <= contents(copy).keys()


@windows
@pytest.mark.parametrize("name", WRITTEN[1:])
def test_with_a_file_open_nothing_is_replaced_and_a_retry_works(call, name):
    before = contents()
    with open(f"out/{name}", "rb"):
        message = call(status=2)
    assert contents() == before
    assert name in message
    call()
    assert_replaced()


def test_no_folder_is_made_for_its_owner_alone(call, monkeypatch):
    """On Windows that mode is an access list, which files inherit and keep when they are moved."""
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: modes.append(mode) or mkdir(path, mode))
    call()
    call(out="new")
    assert set(modes) == {0o777}


def test_where_no_file_may_be_made_tempfile_is_not_reached(call, monkeypatch):
    """On Windows it may take the refusal for a clash of names, and go on trying."""

    def deny(path, *_, **__):
        raise PermissionError(13, "Access is denied", path)

    monkeypatch.setattr(Path, "write_text", deny)
    monkeypatch.setattr("tempfile.mkstemp", lambda **_: pytest.fail("tempfile was reached"))
    assert "Access is denied" in call(status=2)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize(
    "during",
    [f"{workbook.__name__}._Writer._cell", "xlsxwriter.worksheet.Worksheet._write_cols", "zipfile.ZipFile.write"],
)
def test_ctrl_c_during_the_workbook_leaves_nothing(call, monkeypatch, during):
    before = contents()
    monkeypatch.setattr(during, lambda *_: signal.raise_signal(signal.SIGINT))
    for out in ("out", "new"):
        call(out=out, status=1)
    assert (sorted(os.listdir()), contents()) == (["a.csv", "out"], before)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGBREAK" if os.name == "nt" else "SIGHUP"])
def test_a_signal_to_stop_leaves_nothing(name):
    before = contents()
    status = in_a_process(
        f"from xpcluster.analysis.outputs import workbook; signal.signal(signal.{name}, signal.SIG_DFL)\n"
        f"workbook._Writer._cell = lambda *_: signal.raise_signal(signal.{name})"
    )
    assert (contents(), status) == (before, 128 + signal.Signals[name])


@posix
def test_under_nohup_a_closed_terminal_stops_nothing():
    status = in_a_process(
        "from xpcluster.analysis.outputs import workbook; signal.signal(signal.SIGHUP, signal.SIG_IGN)\n"
        "workbook._Writer._cell = lambda *_: signal.raise_signal(signal.SIGHUP)"
    )
    assert status == 0
