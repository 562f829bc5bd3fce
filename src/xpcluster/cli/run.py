"""Run the analysis, print what it finds, and turn errors into a message and an exit status."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from xpcluster._utils.progress import progress
from xpcluster._utils.text import Language, Refusal, Text, language_of
from xpcluster.analysis.outputs.folder import choose_folder
from xpcluster.analysis.outputs.json_output import as_json
from xpcluster.analysis.outputs.writing import write_results
from xpcluster.analysis.pipeline import find_clusters, read_input
from xpcluster.analysis.settings import Settings
from xpcluster.cli import printing

UNUSABLE = 2  # The exit status if the file or an option cannot be used.
STOP_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")  # `kill`, a closed terminal, and Ctrl-Break on Windows.


def run(out: Path | None, lang: Language | None, json: bool, **options: Any) -> int:
    """Run the command, and return its exit status. `options` are the fields of `Settings`."""
    language = lang or language_of(options["file"].name)
    stream = sys.stderr if json else sys.stdout
    try:
        settings = Settings(lang=lang, **options)
        folder = choose_folder(out, settings.file, settings.model)
        table, model = read_input(settings)
        language = lang or table.language
        printing.show(printing.what_was_read(settings.file.name, table), language, stream)
        with progress("xpcluster", Text("steps", "步").to(language), 3, True) as advance:
            findings = find_clusters(table, model, settings)
            advance(Text("writing the tables", "正在写表格").to(language))
            drawing = Text("drawing the report", "正在生成报告").to(language)
            with _clean_exit_on_signals():
                write_results(findings, model or findings.model, folder, lambda: advance(drawing))
        printing.show(printing.what_was_found(findings, folder), language, stream)
        if json:
            printing.write(as_json(findings, folder), sys.stdout)
        return 0
    except Refusal as refusal:
        message = refusal.text.to(lang or refusal.language or language)
    except (ValueError, OSError) as error:  # The library's own checks, and the disk.
        message = str(error)
    except MemoryError:
        message = Text("there is not enough memory for this file", "内存不足，无法处理该文件").to(language)
    printing.show([f"xpcluster: {message}"], language, sys.stderr)
    return UNUSABLE


@contextmanager
def _clean_exit_on_signals() -> Iterator[None]:
    """Raise `SystemExit` on a signal that would end the process with no chance to clean up."""
    with ExitStack() as restore:
        for stop in signal.Signals:
            if stop.name in STOP_SIGNALS and signal.getsignal(stop) == signal.SIG_DFL:  # `nohup` ignores SIGHUP.
                restore.callback(signal.signal, stop, signal.signal(stop, lambda number, _: sys.exit(128 + number)))
        yield
