"""Write the report's opening: how many clusters there are, why, and what to beware of."""

from collections.abc import Iterator, Sequence

import numpy as np

from xpcluster._estimators.choice import REASONABLE, STRONG, WEAK, Choice
from xpcluster._utils.text import Text
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.outputs.report import formatting
from xpcluster.analysis.outputs.report.formatting import name

OTHER_CRITERIA = {  # The silhouette is the one that decides.
    "silhouette": Text("the silhouette alone", "单看轮廓系数"),
    "elbow": Text("the elbow of the cost", "肘部法"),
    "calinski_harabasz": Text("the Calinski-Harabasz index", "CH 指数"),
    "davies_bouldin": Text("the Davies-Bouldin index", "DB 指数"),
}
TINY_ROWS = 5  # An average of fewer rows says little.
TINY_SHARE = 0.05  # Of the size that each cluster would have if all were equal.
MIN_AGREEMENT = 0.8  # Below this, one row in five changes cluster with the method.
MANY_OUTLIERS = 0.1  # More than this share cannot be typing errors.
MAX_LISTED = 8


def title(findings: Findings) -> Text:
    """Return the heading: how many rows fall into how many clusters."""
    rows, k = formatting.rows(findings.n_clustered), int(np.count_nonzero(findings.sizes))
    verb = "falls" if findings.n_clustered == 1 else "fall"
    if not k:
        return Text("No row fits any cluster", "没有数据能归入任何一类")
    if k < findings.k:
        return Text(
            f"{rows.en} {verb} into {k} of {findings.k} clusters", f"{rows.zh}数据归入 {findings.k} 类中的 {k} 类"
        )
    if k == 1:
        return Text(f"{rows.en} {verb} into one cluster", f"{rows.zh}数据归为一类")
    return Text(f"{rows.en} {verb} into {k} clusters", f"{rows.zh}数据分为 {k} 类")


def reasons(findings: Findings) -> Iterator[Text]:
    """Yield sentences that say why there are this many clusters."""
    if findings.model_file is not None:
        model = name(findings.model_file)
        yield Text(
            f"The clusters are those of the saved model {model}: each row was given to its nearest centre.",
            f"类别来自已保存的模型 {model}，每一行归入离它最近的中心。",
        )
    elif findings.choice is None:
        yield Text(
            f"The number of clusters, {findings.k}, was set in advance and not chosen from the data.",
            f"类别数 {findings.k} 是事先指定的，并非根据数据选出。",
        )
    else:
        yield from _votes(findings.choice, findings.runner_up)


def _votes(choice: Choice, runner_up: int | None) -> Iterator[Text]:
    """Yield sentences on the choice of k, and on what the other criteria prefer."""
    low, high = choice.ks[0], choice.ks[-1]
    yield Text(
        f"Splits into {low} to {high} clusters were compared, and {choice.k} came out best.",
        f"比较了 {low} 至 {high} 类的分法，分为 {choice.k} 类最合适。",
    )
    if runner_up:
        yield Text(f"Next best is {runner_up}.", f"其次是 {runner_up} 类。")
    others = {OTHER_CRITERIA[key]: k for key, k in choice.votes.items() if key in OTHER_CRITERIA}
    against = {criterion: k for criterion, k in others.items() if k != choice.k}
    agreeing = len(others) - len(against)
    dissent = Text(
        _with_and([f"{criterion.en} prefers {k}" for criterion, k in against.items()]),
        "，".join(f"{criterion.zh}倾向于 {k} 类" for criterion, k in against.items()),
    )
    if against and agreeing:
        yield Text(
            f"Of {len(others)} other criteria, {agreeing} agree{'s' * (agreeing == 1)}; {dissent.en}.",
            f"另外 {len(others)} 项指标中有 {agreeing} 项结论相同，{dissent.zh}。",
        )
    elif against:
        yield Text(f"The other criteria differ: {dissent.en}.", f"其他指标的结论不同：{dissent.zh}。")
    elif others:
        yield Text("Every other criterion agrees.", "其他各项指标的结论也都相同。")


def omissions(findings: Findings) -> Iterator[tuple[str, Text]]:
    """Yield a sentence for each kind of row in no cluster, with the ID of the section that lists them."""
    if count := len(findings.outliers):
        rows, verb = formatting.rows(count), "row was" if count == 1 else "rows were"
        english = f"{count:,}{' more' * (count < len(findings.labels))} {verb} set aside as far from every cluster."
        yield "outliers", Text(english, f"另有 {rows.zh}远离所有类别，已作为离群值单独列出。")
    if count := len(findings.table.skipped):
        rows, verb = formatting.rows(count), "was" if count == 1 else "were"
        yield "skipped", Text(f"{rows.en} of the file {verb} left out.", f"读取文件时略去了 {rows.zh}。")


def strength(findings: Findings) -> Text | None:
    """Return a sentence on how well the clusters stand apart, if they have a silhouette."""
    if (width := findings.scores.get("silhouette")) is None:
        return None
    if width > STRONG:
        words = Text("The clusters stand clearly apart", "各类之间界限清晰")
    elif width > REASONABLE:
        words = Text("The clusters are reasonably distinct", "各类之间区分较明显")
    elif width > WEAK:
        words = Text("The clusters overlap in part", "各类之间有部分重叠")
    else:
        words = Text("The clusters overlap heavily", "各类之间重叠严重")
    shown = formatting.score(width)
    return Text(
        f"{words.en}: their silhouette is {'about ' * findings.estimated}{shown}, where 1 is perfect separation.",
        f"{words.zh}：轮廓系数{'约' * findings.estimated}为 {shown}（越接近 1，分得越开）。",
    )


def cautions(findings: Findings) -> Iterator[Text]:
    """Yield each reason to doubt the result."""
    choice, k, sizes = findings.choice, findings.k, findings.sizes
    if findings.weak:
        yield Text(
            "The structure is weak. These clusters may only cut up one continuous cloud, "
            "so treat them as a convenient division and not as natural groups.",
            "聚类结构较弱。这些类别可能只是把连成一片的数据人为切开，可作为一种划分方式参考，不宜当作天然存在的群体。",
        )
    yield from filter(None, [findings.direction_note, findings.gaps_note])
    if findings.model_file is not None and (far := 1 - findings.n_clustered / len(findings.labels)) > MANY_OUTLIERS:
        yield Text(
            f"{formatting.percent(far)} of the rows are far from all of the model's centres. "
            "Check that this file has the same units as the one that the model was made from.",
            f"有 {formatting.percent(far)} 的数据远离模型的所有中心，请核对本文件与建模时所用数据的单位是否一致。",
        )
    tiny = np.flatnonzero((sizes > 0) & (sizes < max(TINY_ROWS, TINY_SHARE * findings.n_clustered / k))) + 1
    if len(tiny) and k > 1:
        which, most = _clusters(tiny.tolist()), formatting.rows(int(sizes[tiny - 1].max()))
        size = f"has only {most.en}" if len(tiny) == 1 else f"have at most {most.en} each"
        yield Text(
            f"{which.en} {size}. Look at those rows before drawing conclusions: they may be errors or special cases.",
            f"{which.zh}{'只有' if len(tiny) == 1 else '每类最多只有'} {most.zh}，"
            "可能是录入错误或个别情况，下结论前请先核对。",
        )
    if len(empty := np.flatnonzero(sizes == 0) + 1):
        which = _clusters(empty.tolist())
        yield Text(f"{which.en} received no rows.", f"{which.zh}没有分到任何数据。")
    if choice is not None and len(choice.ks) > 1 and k == choice.ks[-1]:
        yield Text(
            f"{k} is the greatest number of clusters that was tried; a greater one may fit better.",
            f"{k} 类已是本次尝试的上限，分得更多也许更合适。",
        )
    if findings.comparison is not None and findings.comparison.agreement < MIN_AGREEMENT:
        share = formatting.percent(findings.comparison.agreement)
        yield Text(
            f"The two methods agree on only {share} of the rows, so the result depends on the method.",
            f"两种方法只对 {share} 的数据给出相同的归类，结果受所用方法的影响较大。",
        )


def _clusters(numbers: Sequence[int]) -> Text:
    """Name some clusters: "Clusters 2, 4 and 5"."""
    shown, more = [str(number) for number in numbers[:MAX_LISTED]], len(numbers) - MAX_LISTED
    english = _with_and([*shown, f"{more} more"] if more > 0 else shown)
    total = f"等 {len(numbers)} 个类别" if more > 0 else ""
    return Text(f"Cluster{'s' * (len(numbers) > 1)} {english}", f"第 {'、'.join(shown)} 类{total}")


def _with_and(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
