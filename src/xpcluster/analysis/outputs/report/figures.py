"""Draw the report's figures, each with a sentence on how to read it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from xpcluster import plot
from xpcluster._kernels.metrics import METRICS
from xpcluster._kernels.transform import Transform
from xpcluster._utils.arrays import HostArray
from xpcluster._utils.text import Text
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.outputs.report.svg import draw_svg
from xpcluster.plot._plot_data import PlotData, prepare_plot_data
from xpcluster.plot._profile_plot import MAX_FEATURES, MAX_LINES, draw_profiles, most_distinctive
from xpcluster.plot._projection import principal_components
from xpcluster.plot._scatter import draw_scatter

MAX_POINTS = 6000  # The figure is small, and more would only make the file larger.
TALL, LOW = 310, 230  # Heights in points.
MAX_LEVELS = 20  # Of a text feature, that get a direction each on the map. Rarer ones hardly move it.
MIN_ITERATIONS = 3  # Fewer make no curve.
# A map with less of the variance than this often lays distinct clusters on top of each other.
MIN_EXPLAINED_VARIANCE = 0.6
FLATTENED = Text(
    "the features are flattened so that similar rows lie close together", "各项特征已压缩到平面上，点越近表示越相似"
)
FLATTENED_WITH_LOSS = Text(
    "a flat map loses much here, so clusters that seem to overlap may be apart",
    "平面图只能反映部分差异，看似重叠的类别实际上可能是分开的",
)


class ReportFigure(NamedTuple):
    title: Text
    caption: Text
    svg: Markup


def report_figures(findings: Findings) -> Iterator[ReportFigure]:
    language, choice, history = findings.language, findings.choice, findings.history
    if not findings.n_clustered:
        return
    yield _scatter_figure(findings)
    if np.count_nonzero(findings.sizes) > 1 and len(findings.profiles.numeric) > 1:
        yield _profile_figure(findings)
    if choice is not None and len(choice.ks) > 1:
        yield ReportFigure(
            Text("Separation for each number of clusters", "不同类别数的区分程度"),
            Text(
                "The higher the point, the better the clusters stand apart; the ring marks the number chosen.",
                "点越高，各类分得越开；圆圈标出的是选定的类别数。",
            ),
            draw_svg(lambda ax: plot.elbow(choice, "silhouette", ax=ax, language=language), LOW, "separation"),
        )
        yield ReportFigure(
            Text("Tightness for each number of clusters", "不同类别数的紧凑程度"),
            Text(
                "The cost sums how far rows lie from their centres and always falls with more clusters, "
                "so look for the bend after which another one gains little.",
                "代价衡量各行离所属中心有多远，类别越多总是越低；过了曲线的拐点，再增加类别就收效不大了。",
            ),
            draw_svg(lambda ax: plot.elbow(choice, ax=ax, language=language), LOW, "elbow"),
        )
    if not np.isnan(findings.silhouettes).all():
        draw = partial(plot.silhouette, findings.silhouettes, _codes(findings), first=1, language=language)
        yield ReportFigure(
            Text("How well each row fits its cluster", "每一行与所属类别的吻合程度"),
            Text(
                "Each row is a thin bar: near 1 it sits well inside its cluster, near 0 it lies between two, "
                "and below 0 it is more like another; the dashed line is the mean.",
                "每一行是一根细条：接近 1 表示归类明确，接近 0 表示介于两类之间，小于 0 表示更像别的类；虚线为平均值。",
            ),
            draw_svg(lambda ax: draw(ax=ax), TALL if findings.k > MAX_LINES else LOW, "silhouette"),
        )
    if history is not None and len(history) >= MIN_ITERATIONS:
        yield ReportFigure(
            Text("How the fit settled", "计算的收敛过程"),
            Text(
                "The cost falls with each iteration, and a flat end shows that the clusters had stopped changing.",
                "代价随迭代逐步下降；曲线末端走平，说明分类已经稳定。",
            ),
            draw_svg(lambda ax: plot.convergence(history, ax=ax, language=language), LOW, "convergence"),
        )


def _codes(findings: Findings) -> HostArray:
    return findings.labels.astype(np.int32) - 1


def _scatter_figure(findings: Findings) -> ReportFigure:
    table = findings.table
    data = prepare_plot_data(
        table.X, _codes(findings), findings.model.centers, table.features, 1, findings.language, MAX_POINTS
    )
    parts = [Text("Each dot is a row and each star a cluster's centre", "每个点代表一行，星号是各类的中心")]
    if len(data.points) < len(table.X):
        count = len(data.points)
        parts = [
            Text(
                f"The dots are {count:,} sampled rows and the stars the centres",
                f"图中抽样显示 {count:,} 行，星号是各类的中心",
            )
        ]
    if len(table.features) > 2 or table.levels:
        data = _in_metric_space(data, findings)
        view = principal_components(data, min(2, data.points.shape[1]))
        data = view.of(data)
        parts.append(FLATTENED if view.shares.sum() >= MIN_EXPLAINED_VARIANCE else FLATTENED_WITH_LOSS)
    if len(findings.outliers):
        parts.append(Text("× is an outlier, drawn at the edge if it lies far beyond", "× 是离群值，过远的画在图的边缘"))
    english, chinese = zip(*parts, strict=True)
    caption = Text("; ".join(english) + ".", "；".join(chinese) + "。")
    return ReportFigure(
        Text("Map of the clusters", "各类的分布"), caption, draw_svg(partial(draw_scatter, data=data), TALL, "map")
    )


def _in_metric_space(data: PlotData, findings: Findings) -> PlotData:
    """Return the points in coordinates where Euclidean distance is close to the metric that was used."""

    def placed(rows: HostArray) -> HostArray:
        scaled = ((rows - findings.model.shift) / findings.model.scale)[:, findings.profiles.numeric]
        scaled = Transform(METRICS[findings.model.metric]).apply(scaled)  # To length 1, if the metric is an angle.
        # Codes have no order. Each level gets its own direction, with any two levels a distance of 1 apart.
        flags = [
            (rows[:, [column]] == np.argsort(-counts.sum(axis=0))[:MAX_LEVELS]) / np.sqrt(2)
            for column, counts in findings.profiles.counts.items()
        ]
        return np.hstack([scaled, *flags])

    return replace(data, points=placed(data.points), centers=placed(findings.model.centers.astype(np.float64)))


def _profile_figure(findings: Findings) -> ReportFigure:
    scores, count = findings.profiles.z_scores, len(findings.profiles.numeric)
    shown = findings.profiles.numeric[most_distinctive(scores[:, findings.profiles.numeric], MAX_FEATURES)]
    features = [findings.table.features[column] for column in shown]
    clusters = [str(number) for number in range(1, findings.k + 1)]
    how = Text(
        "Each line is a cluster: right of the dashed line it is above the overall average, and left of it below",
        "每条线代表一类：在虚线右侧表示高于总体平均值，左侧表示低于总体平均值",
    )
    if findings.k > MAX_LINES:
        how = Text(
            "Each column is a cluster: red is above the overall average and blue below, and darker is farther from it",
            "每一列代表一类：红色表示高于总体平均值，蓝色表示低于总体平均值，颜色越深相差越大",
        )
    cut = Text("", "")
    if len(shown) < count:
        cut = Text(
            f" (the {len(shown)} of {count:,} features that differ most)",
            f"（{count:,} 项特征中差异最大的 {len(shown)} 项）",
        )
    draw = partial(
        draw_profiles, scores=scores[:, shown], features=features, clusters=clusters, language=findings.language
    )
    caption = Text(f"{how.en}{cut.en}.", f"{how.zh}{cut.zh}。")
    return ReportFigure(Text("Profile of each cluster", "各类的特征对比"), caption, draw_svg(draw, TALL, "profiles"))
