"""Say what to beware of in a result."""

from collections.abc import Iterator, Sequence

import numpy as np

from xpcluster._utils.arrays import row_slices
from xpcluster._utils.text import Text
from xpcluster.analysis.findings import Findings
from xpcluster.analysis.outputs.report import formatting
from xpcluster.tables.read_options import listing

TINY_ROWS = 5  # An average of fewer rows says little.
TINY_SHARE = 0.05  # Of the size that each cluster would have if all were equal.
MIN_AGREEMENT = 0.8  # Below this, one row in five changes cluster with the method.
MANY_OUTLIERS = 0.1  # More than this share cannot be typing errors.
MAX_LISTED = 8
SAMPLE_ROWS = 2000  # In which codes and drift are sought.
STABLE = 0.6  # A mean Jaccard index below this is commonly read as unstable.
MIN_DRIFT, MIN_DRIFT_ROWS = 0.5, 10  # In standard deviations, beyond three standard errors.
MAX_CODES = 5  # Different values of a code. A measurement has over twice as many.
MIN_EXPLAINED = 0.5  # The share of a column's variance that lies between clusters, if those follow it.
TOTAL_SHARE, TOTAL_FACTOR = 0.1, 10  # A row like a total has this share of a column, and this many times its mean.


def cautions(findings: Findings) -> Iterator[Text]:
    """Yield each reason to doubt the result."""
    choice, k, sizes = findings.choice, findings.k, findings.sizes
    if findings.weak:
        yield Text(
            "The structure is weak. These clusters may only cut up one continuous cloud, "
            "so treat them as a convenient division and not as natural groups.",
            "聚类结构较弱。这些类别可能只是把连成一片的数据人为切开，可作为一种划分方式参考，不宜当作天然存在的群体。",
        )
    yield from notes(findings)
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
    if findings.stability is not None and len(shaky := np.flatnonzero(findings.stability < STABLE) + 1):
        which = _clusters(shaky.tolist())
        yield Text(
            f"{which.en} often did not come back when the rows were resampled, and may be due to chance.",
            f"对数据重新抽样后，{which.zh}常常不再出现，可能只是偶然形成的。",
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


def notes(findings: Findings) -> Iterator[Text]:
    """Yield the cautions that are printed too: those which a change to the file or an option may settle."""
    yield from filter(None, [findings.direction_note, findings.gaps_note, findings.logs_note])
    yield from filter(None, (caution(findings) for caution in (_repeated_code, _row_like_total, _drift)))


def _drift(findings: Findings) -> Text | None:
    """Return a caution if new rows lie to one side of a saved model's centres, in some column."""
    model, numeric = findings.model, findings.profiles.numeric
    rows = np.flatnonzero(findings.labels)[:: max(1, findings.n_clustered // SAMPLE_ROWS)]
    if not findings.model_file or len(rows) < MIN_DRIFT_ROWS:
        return None
    scaled, centers = model.scaled(findings.table.X[rows])[:, numeric], model.scaled(model.centers)[:, numeric]
    offsets = scaled - centers[findings.labels[rows] - 1]
    spread = np.maximum(scaled.std(axis=0), centers.std(axis=0))
    drifted = (np.abs(offsets.mean(axis=0)) > spread * (MIN_DRIFT + 3 / len(rows) ** 0.5)) & (spread > 0)
    if not (names := listing([findings.table.features[column] for column in numeric[drifted]])):
        return None
    return Text(
        f"These rows have drifted from the model's centres in: {names}. Check the units, or cluster them anew.",
        f"这些数据在以下特征上已偏离模型的中心：{names}。请核对单位，或重新聚类。",
    )


def _repeated_code(findings: Findings) -> Text | None:
    """Return a caution if the clusters follow columns of a few whole numbers, which stand among measurements."""
    profiles, filled = findings.profiles, findings.sizes > 0
    if findings.model_file or filled.sum() < 2:
        return None
    sample = findings.table.X[:: max(1, len(findings.labels) // SAMPLE_ROWS)][:, profiles.numeric]
    distinct = 1 + (np.diff(np.sort(sample, axis=0), axis=0) != 0).sum(axis=0)
    explained = np.average(profiles.z_scores[filled] ** 2, axis=0, weights=findings.sizes[filled])[profiles.numeric]
    codes = (distinct <= MAX_CODES) & (sample == np.round(sample)).all(axis=0) & (explained >= MIN_EXPLAINED)
    if not codes.any() or distinct.max() <= 2 * MAX_CODES:
        return None
    names = listing([findings.table.features[column] for column in profiles.numeric[codes]])
    return Text(
        f"The clusters largely repeat what has only a few values: {names}. "
        "If that is a code, a class or a flag, and no measurement, leave it out with --exclude.",
        f"聚类结果在很大程度上只是重复了取值很少的列：{names}。"
        "如果它是代码、类别或标记而非测量值，请用 --exclude 排除。",
    )


def _row_like_total(findings: Findings) -> Text | None:
    """Return a caution if one row holds much of the sum of most columns, as "World" does among countries."""
    table, numeric, n = findings.table, findings.profiles.numeric, findings.n_clustered
    if not n:
        return None
    means, spread = findings.profiles.overall[numeric], findings.profiles.spread[numeric]
    amounts = table.X[:: max(1, n // SAMPLE_ROWS)][:, numeric].min(axis=0) >= 0
    with np.errstate(over="ignore"):
        least = means * max(TOTAL_SHARE * n, TOTAL_FACTOR)
        # No value lies over √n deviations from the mean. That spares most tables the search.
        possible = amounts & (spread > 0) & (least <= means + spread * n**0.5)
    if 2 * possible.sum() <= len(numeric):
        return None
    columns, least = numeric[possible], least[possible]
    counts = np.concatenate([(table.X[at][:, columns] >= least).sum(axis=1) for at in row_slices(*table.X.shape)])
    rows = np.flatnonzero((2 * counts > len(numeric)) & (findings.labels > 0))
    if not len(rows):
        return None
    numbers = table.row_numbers[rows].tolist()
    names = listing([*map(str, numbers)] if table.ids is None else [*map("{} ({})".format, numbers, table.ids[rows])])
    return Text(
        f"Row {names} holds a tenth or more of the sum of most columns. If it is a total of other rows, delete it.",
        f"第 {names} 行在多数列中占总和的一成以上。如果它是其他行的合计，请从文件中删除。",
    )


def _clusters(numbers: Sequence[int]) -> Text:
    """Name some clusters: "Clusters 2, 4 and 5"."""
    shown, more = [str(number) for number in numbers[:MAX_LISTED]], len(numbers) - MAX_LISTED
    english = formatting.with_and([*shown, f"{more} more"] if more > 0 else shown)
    total = f"等 {len(numbers)} 个类别" if more > 0 else ""
    return Text(f"Cluster{'s' * (len(numbers) > 1)} {english}", f"第 {'、'.join(shown)} 类{total}")
