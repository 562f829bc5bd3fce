"""What the command prints, and where it cannot be printed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)  # What stays in a buffer is flushed again at exit.
    rows = "".join(f"{i % 3 * 10 + i / 50},{i % 3 - i / 70}\n" for i in range(30))
    Path("a.csv").write_text("年龄,收入\n" + rows, encoding="utf-8")
    command = [sys.executable, "-m", "xpcluster", "a.csv", "-k", "3", "--out", "结果"]
    return lambda *options, stdout: subprocess.run([*command, *options], stdout=stdout, stderr=subprocess.PIPE)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_costs_nothing(run, options):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = run(*options, stdout=pipe)
    assert (done.returncode, b"Errno" in done.stderr, Path("结果/report.html").exists()) == (0, False, True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_json_that_a_full_disk_cannot_take_is_an_error(run):
    with open("/dev/full", "wb") as full:
        done = run("--json", stdout=full)
    assert (done.returncode, done.stderr.count(b"Errno 28")) == (2, 1)


def test_json_is_ascii(run):
    found = json.loads(run("--json", stdout=subprocess.PIPE).stdout.decode("ascii"))
    assert (found["features"], found["out"]) == (["年龄", "收入"], "结果")
