"""Print what was read and what was found."""

import errno
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from xpcluster._utils.text import Language, Text
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.outputs.cautions import notes
from xpcluster.tables import Table

MAX_LISTED, MAX_FEATURES, MAX_CLUSTERS = 12, 8, 40
METHOD_NAMES = {"kmeans": "k-means", "kmedoids": "k-medoids"}
OTHER_REASONS = Text("other reasons; see the results", "其他原因，详见结果文件")
CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)  # The second is what Windows says.


def show(lines: Iterable[Text | str], language: Language, stream: TextIO) -> None:
    """Print lines without their control characters: a cell may hold some, and a terminal would obey them."""
    texts = (line.to(language) if isinstance(line, Text) else line for line in lines)
    write("\n".join("".join(letter if letter.isprintable() else " " for letter in text) for text in texts), stream)


def write(text: str, stream: TextIO) -> None:
    """Print text at once. A closed pipe, as after `| head`, is no error, so the results are still written."""
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        with open(os.devnull, "wb") as null:  # Else what is left in the buffer fails again at exit.
            os.dup2(null.fileno(), stream.fileno())
        if error.errno not in CLOSED_PIPE:
            raise


def what_was_read(name: str, table: Table) -> Iterator[Text]:
    """Yield lines on the rows and columns that are used, and on those left out."""
    (n, d), features = table.X.shape, _listed(table.features)
    yield Text(f"Read {name}: {n:,} usable rows, {d:,} features.", f"已读取 {name}：{n:,} 行可用，{d:,} 个特征。")
    yield Text(f"  Features: {features}", f"  特征：{features}")
    if table.id_column:
        yield Text(f"  ID: {table.id_column}", f"  编号列：{table.id_column}")
    if table.class_column:
        yield Text(f"  Known classes: {table.class_column}", f"  已知类别：{table.class_column}")
    yield from (Text(f"  {note.en}", f"  {note.zh}") for note in table.notes)
    if table.filled and table.fills:
        yield Text(f"  Missing values filled in: {table.filled:,}", f"  已填补缺失值：{table.filled:,} 个")
    for reason, columns in _by_reason(table.ignored_columns):
        yield Text(f"  Left out column {columns}: {reason.en}", f"  未使用的列 {columns}：{reason.zh}")
    for reason, rows in _by_reason(table.skipped):
        yield Text(f"  Left out row {rows}: {reason.en}", f"  未参与的行 {rows}：{reason.zh}")


def what_was_found(findings: Findings, out: Path) -> Iterator[Text | str]:
    """Yield lines on the outliers, the centres and the scores."""
    table, scores = findings.table, findings.scores
    yield ""
    if len(rows := findings.outliers):
        numbers = table.row_numbers[rows]
        names = _listed(numbers if table.ids is None else [*map("{} ({})".format, numbers, table.ids[rows])])
        yield Text(f"Set aside as far from every group: row {names}", f"远离所有群体、已单独列出的行：{names}")
    yield _headline(findings)
    yield from _centers(findings)
    yield from notes(findings)
    if (width := scores.get("silhouette")) is not None:
        weak = Text(" That is weak: the clusters may only cut up one cloud.", "结构较弱：各类可能只是同一群体的切分。")
        caution = weak if findings.weak else Text("", "")
        yield Text(f"Mean silhouette: {width:.3f}.{caution.en}", f"平均轮廓系数：{width:.3f}。{caution.zh}")
    if "accuracy" in scores:
        share, index = f"{scores['accuracy']:.1%}", f"{scores['adjusted_rand']:.3f}"
        yield Text(
            f"Against {table.class_column}: {share} of rows match; adjusted Rand index {index}.",
            f"对照 {table.class_column}：{share} 的行一致，调整兰德指数 {index}。",
        )
    if comparison := findings.comparison:
        share, score = f"{comparison.agreement:.1%}", f"{comparison.silhouette:.3f}"
        yield Text(
            f"k-medoids agrees on {share} of rows; its silhouette is {score}.",
            f"k-medoids 对 {share} 的行给出相同的类，其轮廓系数为 {score}。",
        )
    yield Text(f"The results are in {out}; open report.html first.", f"结果已写入 {out}，请先打开 report.html。")


def _headline(findings: Findings) -> Text:
    k, method = findings.k, METHOD_NAMES[findings.model.method]
    clusters = f"{k} cluster{'s' * (k > 1)}"
    if findings.model_file:
        return Text(f"The {clusters} of {findings.model_file}:", f"套用 {findings.model_file} 的 {k} 个类：")
    if findings.choice is None:
        return Text(f"{clusters}, by {method}:", f"用 {method} 分为 {k} 类：")
    most, second = findings.choice.ks[-1], findings.runner_up
    then = Text(f", and then {second}", f"，其次是 {second} 类") if second else Text("", "")
    return Text(
        f"{clusters}, by {method}; of k = 2 to {most}, that is best{then.en}:",
        f"用 {method} 分为 {k} 类（在 k = 2 至 {most} 中最合适{then.zh}）：",
    )


def _centers(findings: Findings) -> Iterator[str]:
    """Yield the lines of a table of the clusters' sizes and centres."""
    table, shown = findings.table, slice(MAX_FEATURES)
    more = ["..."] * (len(table.features) > MAX_FEATURES)
    signs = ["%" * (name in table.percents) for name in table.features[shown]]
    cells = [[*(("类", "行数") if findings.language == "zh" else ("cluster", "rows")), *table.features[shown], *more]]
    for number, center in enumerate(findings.decoded(findings.model.centers[:MAX_CLUSTERS])):
        values = [_short(value) + sign for value, sign in zip(center, signs, strict=False)]
        cells.append([str(number + 1), f"{findings.sizes[number]:,}", *values, *more])
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "".join(" " * (2 + width - _width(cell)) + cell for cell, width in zip(row, widths, strict=True))
    if findings.k > MAX_CLUSTERS:
        yield "  ..."


def _short(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


def _width(text: str) -> int:
    """Return how many columns of a terminal the text takes."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _listed(items: Sequence[Any] | np.ndarray[Any, Any]) -> str:
    return ", ".join(map(str, items[:MAX_LISTED])) + (f", ... ({len(items):,})" if len(items) > MAX_LISTED else "")


def _by_reason(entries: Iterable[tuple[Any, Text]]) -> Iterator[tuple[Text, str]]:
    """Yield each reason with the rows or columns that it applies to. Those after the first few reasons go together."""
    groups: dict[Text, list[Any]] = defaultdict(list)
    for item, reason in entries:
        groups[reason if reason in groups or len(groups) < MAX_LISTED else OTHER_REASONS].append(item)
    return ((reason, _listed(items)) for reason, items in groups.items())
