"""A progress bar for work that turns out to be long, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

PATIENCE = 2.0  # Seconds before the bar appears.


def no_progress(note: str) -> None:
    """Do nothing. This is called after each step when there is no bar."""


@contextmanager
def progress(title: str, unit: str, total: int | None, wanted: bool) -> Iterator[Callable[[str], None]]:
    """Gives a function to call after each step, with a note to show."""
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield no_progress
        return
    from tqdm import tqdm

    with tqdm(desc=title, unit=f" {unit}", total=total, delay=PATIENCE, leave=False) as bar:

        def advance(note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update()

        yield advance
