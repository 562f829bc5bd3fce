"""Write the report's opening: how many clusters there are, and why."""

from collections.abc import Iterator

import numpy as np

from xpcluster._estimators.choice import REASONABLE, STRONG, WEAK, Choice
from xpcluster._utils.text import Text
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.outputs.report import formatting
from xpcluster.analysis.outputs.report.formatting import name

OTHER_CRITERIA = {
    "silhouette": Text("the silhouette alone", "单看轮廓系数"),
    "elbow": Text("the elbow of the cost", "肘部法"),
    "calinski_harabasz": Text("the Calinski-Harabasz index", "CH 指数"),
    "davies_bouldin": Text("the Davies-Bouldin index", "DB 指数"),
}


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
    others = {OTHER_CRITERIA[key]: k for key, k in choice.votes.items() if key in OTHER_CRITERIA}
    against = {criterion: k for criterion, k in others.items() if k != choice.k}
    agreeing = len(others) - len(against)
    dissent = Text(
        formatting.with_and([f"{criterion.en} prefers {k}" for criterion, k in against.items()]),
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
    if runner_up:
        yield Text(f"Next best is {runner_up}.", f"其次是 {runner_up} 类。")


def stability(findings: Findings) -> Text | None:
    """Return a sentence on how well the clusters come back under resampling, if that was measured."""
    if findings.stability is None or np.isnan(findings.stability).all():
        return None
    cluster, least = np.nanargmin(findings.stability) + 1, formatting.score(np.nanmin(findings.stability))
    if least == formatting.score(1):
        return Text("Resampling the rows gave the same clusters again.", "对数据重新抽样后，得到的类别不变。")
    return Text(
        f"Under resampling, the least stable is cluster {cluster}, at {least}, where 1 is the same rows every time.",
        f"对数据重新抽样后，第 {cluster} 类最不稳定，稳定性为 {least}（1 表示每次的成员都相同）。",
    )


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
