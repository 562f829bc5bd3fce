"""Write reference.md from the docstrings: python docs/make_reference.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xpcluster
from xpcluster import plot, tables

ESTIMATORS = xpcluster.KMeans, xpcluster.KMedoids, xpcluster.MiniBatchKMeans


def call(name: str, thing: Any) -> str:
    signature = inspect.signature(thing)
    bare = [part.replace(annotation=part.empty) for part in signature.parameters.values() if part.name != "self"]
    return f"{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}"


def markdown(thing: Any) -> Iterator[str]:
    """A docstring's sections of parameters and attributes become tables."""
    text, *sections = re.split(r"\n(\w+)\n-{3,}\n", inspect.getdoc(thing) or "")
    yield text.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = re.findall(r"^(\S.*)\n((?: +.*\n?)+)", body, re.MULTILINE)
        rows = (f"| `{names}` | {' '.join(about.split())} |" for names, about in entries)
        yield "\n".join([f"| {title} | |", "|---|---|", *rows])


def entry(name: str, thing: Any) -> Iterator[str]:
    yield f"## {name}"
    if inspect.isfunction(thing) or thing in ESTIMATORS:
        yield f"`{call(name, thing)}`"
    yield from markdown(thing)


def methods() -> Iterator[str]:
    """Each once, as the first estimator that has it gives it."""
    found = {
        name: method for owner in ESTIMATORS[::-1] for name, method in inspect.getmembers(owner, inspect.isfunction)
    }
    for name in sorted(name for name in found if name[0] != "_" and found[name].__doc__):
        yield f"| `{call(name, found[name])}` | {' '.join(found[name].__doc__.split())} |"


def page() -> str:
    parts = ["# Reference", "Made from the docstrings by `python docs/make_reference.py`."]
    for estimator in ESTIMATORS:
        parts += entry(estimator.__name__, estimator)
    parts += ["## The estimators' methods", "\n".join(["| Method | |", "|---|---|", *methods()])]
    others = {name: getattr(xpcluster, name) for name in xpcluster.__all__} | {"tables.Table": tables.Table}
    for name, thing in (others | {f"plot.{name}": getattr(plot, name) for name in plot.__all__}).items():
        parts += () if thing in ESTIMATORS else entry(name, thing)
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(page(), encoding="utf-8")
