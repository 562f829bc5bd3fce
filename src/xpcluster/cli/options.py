"""Define the command's options, with their help in both languages."""

import re
from pathlib import Path
from typing import Any

import click

from xpcluster import __version__
from xpcluster._data.devices import BACKENDS
from xpcluster._utils.text import Language, Text
from xpcluster.analysis.settings import FILLS, METHODS, METRICS, SCALINGS
from xpcluster.cli.run import run

ABOUT = Text(
    "Cluster the rows of FILE (xlsx, xls, ods, csv, tsv, txt, parquet, npy or mat), and write a workbook, a report "
    "and a model. 中文帮助：xpcluster --lang zh --help",
    "对 FILE（xlsx、xls、ods、csv、tsv、txt、parquet、npy 或 mat）的各行做聚类，并生成工作簿、报告和模型。",
)
READING = "sheet variable columns exclude id_column class_column header decimal separator encoding"


def command(language: Language) -> click.Command:
    """Return the command, with its help in one language."""

    def option(names: str, kind: Any, en: str, zh: str, **more: Any) -> click.Option:
        """Return an option. `kind` is its choices, its type, or the word that stands for its text in the help."""
        if isinstance(kind, tuple):
            more["type"] = click.Choice(kind, case_sensitive=False)
        elif isinstance(kind, str):
            more["metavar"] = kind
        else:
            more |= {"is_flag": True} if kind is bool else {"type": kind}
        return click.Option(names.split(), help=Text(en, zh).to(language), **more)

    path, count = click.Path(path_type=Path, readable=False), click.IntRange(min=1)
    parameters = [
        click.Argument(["file"], type=path),
        option("-k", count, "How many clusters. Default: chosen from the data.", "聚成几类。默认根据数据选择。"),
        option("--max-k", click.IntRange(min=2), "The most to try. Default: 10-64.", "最多试几类。默认 10-64。"),
        option("--method", METHODS, "Default: kmeans. both compares the two.", "默认 kmeans；both 对比两种方法。"),
        option("--metric", METRICS, "gower brings in text columns.", "距离。gower 会用上文本列。"),
        option("--scaling", SCALINGS, "Default: auto, with logs of long tails.", "默认 auto：长尾的列先取对数。"),
        option("--keep-outliers", bool, "Cluster isolated rows too.", "离群行也参与聚类。"),
        option("--sheet", "NAME", "The sheet, by name or number.", "工作表的名称或序号。"),
        option("--variable", "NAME", "The matrix in a .mat file.", ".mat 文件中的矩阵名。"),
        option("--columns", "A,B,...", "The columns to cluster by.", "用于聚类的列。", multiple=True),
        option("--exclude", "A,B,...", "Columns to leave out.", "不使用的列。", multiple=True),
        option("--id id_column", "COLUMN", 'The column that names the rows, or "none".', "编号列；none 表示没有。"),
        option("--classes class_column", "COLUMN", "Known classes to score against.", "用于对照评分的已知类别列。"),
        option(
            "--fill",
            tuple(FILLS),
            "For a missing value: skip its row, or put this in. Default: cluster the row by its other values.",
            "缺失值的处理：skip 跳过该行，其余为填入的值。默认按该行已有的数值归类。",
        ),
        option("--header", click.IntRange(min=0), "The row that names the columns; 0: none.", "表头行号；0 表示没有。"),
        option("--decimal", (".", ","), "The decimal mark.", "小数点符号。"),
        option("--separator", "TEXT", "What parts the cells in a text file.", "文本文件的分隔符。"),
        option("--encoding", "NAME", "A text file's encoding.", "文本文件的编码。"),
        option("--restarts", count, "Starts to try. Default: by the size.", "重启次数。默认按数据规模决定。"),
        option("--max-iter", count, "The most iterations. Default: 300.", "最大迭代次数。默认 300。"),
        option("--tol", click.FloatRange(min=0), "k-means' tolerance. Default: 1e-5.", "k-means 的容差。默认 1e-5。"),
        option("--seed", click.IntRange(min=0), "Default: 0.", "随机种子。默认 0。", default=0),
        option("--backend", BACKENDS, "cupy is the GPU.", "计算后端。cupy 即 GPU。", default="auto"),
        option("--memory-limit", "SIZE", "A cap on working memory, such as 2GB.", "工作内存上限，如 2GB。"),
        option("--model", path, "Apply a saved model.json.", "套用已保存的 model.json。"),
        option("--out", path, "The folder for the results. Default: a new one.", "结果文件夹。默认新建。"),
        option("--lang", ("en", "zh"), "Default: that of the headers.", "语言。默认跟随表头。"),
        option("--json", bool, "Print the result as JSON.", "以 JSON 输出结果。"),
    ]
    made = click.Command(
        "xpcluster",
        {"help_option_names": ["-h", "--help"], "max_content_width": 120},
        _call,
        parameters,
        ABOUT.to(language),
        no_args_is_help=True,
    )
    return click.version_option(__version__, prog_name="xpcluster")(made)


def _call(**given: Any) -> None:
    given["columns"], given["exclude"] = _names(given["columns"]) or None, _names(given["exclude"])
    reading = {name: given.pop(name) for name in READING.split()}
    raise SystemExit(run(reading=reading, **given))


def _names(values: tuple[str, ...]) -> list[str]:
    """Return the column names in an option. Commas separate them, unless the option is repeated."""
    return [name.strip() for name in (re.split("[,，]", values[0]) if len(values) == 1 else values) if name.strip()]
