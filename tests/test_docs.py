"""The examples, and the code in the README and the manual, run as written."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text("utf-8")
]


def test_the_first_example_finds_its_four_groups(capsys):
    runpy.run_path(str(ROOT / "examples" / "customers.py"))
    assert capsys.readouterr().out.count("750 customers") == 4


def test_the_outlier_example_shows_what_it_says(capsys):
    runpy.run_path(str(ROOT / "examples" / "outliers.py"))
    means, medoids = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert medoids < 0.5 < 10 < means


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_in_the_docs_prints_what_its_comments_say(page, capsys):
    code = "".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*\)  # (.*)", code, re.MULTILINE)
