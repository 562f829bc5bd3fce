"""`choose_k`: fit a range of k, and weigh the evidence."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from xpcluster._algorithms import assignment
from xpcluster._algorithms.kmeans.fit import is_given
from xpcluster._algorithms.kmeans.search import NUDGE
from xpcluster._algorithms.sampling import new_seed, sample
from xpcluster._algorithms.scores import criteria, separation
from xpcluster._algorithms.scores.sampled_silhouette import mean_silhouette
from xpcluster._data import validation
from xpcluster._data.problem import Problem
from xpcluster._data.units import metric_of
from xpcluster._estimators.choice import TITLES, Choice
from xpcluster._estimators.clusterer import Clusterer, FewDistinctRowsWarning
from xpcluster._estimators.kmeans import KMeans
from xpcluster._estimators.kmedoids import KMedoids
from xpcluster._kernels.metrics import CALLABLE, CAPPED, METRICS, PRECOMPUTED, UNEQUAL
from xpcluster._utils import checks
from xpcluster._utils.arrays import HostArray, bincount, to_host
from xpcluster._utils.progress import progress

USUAL_KS = range(2, 11)
GAP_ROWS = 1000
FIGURES = ("cost", "silhouette", "calinski_harabasz", "davies_bouldin")


def choose_k(
    X: Any,
    ks: Iterable[int] | None = None,
    *,
    estimator: KMeans | KMedoids | None = None,
    criterion: str = "silhouette",
    gap: bool = False,
    random_state: Any = None,
    backend: str | None = None,
    memory_limit: float | str | None = None,
) -> Choice:
    """Fit each number of clusters in `ks`, and choose one. The cost never rises with k.

    Parameters
    ----------
    ks
        The numbers to try; by default 2 to 10, or as many of those as there are rows for.
    estimator
        A `KMeans` (the default) or `KMedoids` whose settings are used. It is not changed.
    criterion
        What decides: "silhouette", "calinski_harabasz", "davies_bouldin", "elbow"; "gap", which also tries 1; or
        "combined", the silhouette weighed by the kink in the cost, which the command uses.
    gap
        Work out the gap statistic even if it does not decide. It takes 11 more fits of up to 1,000 rows for each k.
    random_state, backend, memory_limit
        These replace the estimator's own, if they are given.
    """
    criterion = checks.one_of("criterion", criterion, tuple(TITLES))
    gap = checks.flag("gap", gap) or criterion == "gap"
    template = _template(estimator, random_state=random_state, backend=backend, memory_limit=memory_limit)
    if gap and metric_of(template.metric).term in (UNEQUAL, CAPPED, PRECOMPUTED):
        raise ValueError(
            f"the gap statistic draws uniform numbers to compare with, which metric={template.metric!r} rules out"
        )
    X, asked, rng = validation.opened(X), _asked(ks), checks.generator(template.random_state)
    largest = min(max(asked or USUAL_KS), max(1, validation.row_count(X) - 1))
    with (
        _copy(template, n_clusters=largest)._open_problem(X, None) as problem,
        warnings.catch_warnings(action="ignore", category=FewDistinctRowsWarning),
    ):
        shown = _numbers(asked, problem, with_one=criterion == "gap")
        every = np.union1d([1], shown)  # The elbow and the gap need the cost of one cluster.
        seed, models, scores, lone_rows = new_seed(rng), {}, [], []
        with progress("choose_k", "fits", len(every), template.verbose is None) as advance:
            for model in _fit_each(problem, template, every, rng):
                scores.append((model.inertia_, *_scores(problem, model, seed)))
                if criterion == "combined":
                    lone_rows.append(np.count_nonzero(bincount(to_host(model.labels_)) == 1))
                del model.labels_  # Only the chosen model's are wanted, and all of them might not fit.
                models[model.n_clusters] = model
                advance(f"k = {model.n_clusters}")
        figures = dict(zip(FIGURES, np.array(scores).T, strict=True))
        gaps = _gaps(problem, template, every, rng) if gap else None
        costs = figures["cost"] - problem.cost(0)
        if criterion == "combined":
            # Parting one row from the rest may cut the cost sharply, but finds no group.
            kinks = np.minimum(criteria.kinks(every, costs), np.where(np.diff(lone_rows, prepend=0) > 0, 1, np.inf))
            figures[criterion] = figures["silhouette"] * np.sqrt(kinks)
        votes = _votes(every, costs, figures, gaps)
        if criterion not in votes and len(shown) > 1:
            raise ValueError(
                f"the {TITLES[criterion]} criterion has no answer: X has too few distinct rows, or ks too few numbers"
            )
        model = models[votes.get(criterion, int(shown[0]))]
        model.labels_ = model._labels_of(problem)
    listed = np.isin(every, shown) | gap
    columns = {name: values[listed] for name, values in figures.items()}
    gap_values, gap_errors = gaps or (None, None)
    return Choice(
        model.n_clusters, model, criterion, every[listed], gap=gap_values, gap_error=gap_errors, votes=votes, **columns
    )


def _template(estimator: object, **given: Any) -> Clusterer:
    if not isinstance(estimator, KMeans | KMedoids | None):
        raise TypeError(f"estimator must be xpcluster's KMeans or KMedoids, not {estimator!r}")
    template: Clusterer = _copy(
        estimator or KMeans(), **{name: value for name, value in given.items() if value is not None}
    )
    if is_given(template.init):
        raise ValueError("the estimator's init is an array, which suits one k only; leave it out")
    return template


def _copy(model: Any, **changes: Any) -> Any:
    return type(model)(**model.get_params() | changes)


def _asked(ks: Iterable[int] | None) -> list[int] | None:
    if ks is not None and not isinstance(ks, Iterable):
        raise TypeError(f"ks must be the numbers of clusters to try, such as range(2, 11), not {ks!r}")
    asked = None if ks is None else sorted({checks.whole_number("each of ks", k) for k in ks})
    if asked is not None and max(asked, default=0) < 2:
        raise ValueError(f"ks must go up to at least 2, but is {asked}")
    return asked


def _numbers(asked: list[int] | None, problem: Problem, with_one: bool) -> HostArray:
    ks = [k for k in USUAL_KS if k < problem.count] if asked is None else asked
    if not ks or ks[-1] >= problem.count:
        raise ValueError(f"ks must go up to at least 2 and stay below the {problem.describe_count()} of X, but is {ks}")
    return np.union1d(ks, [1]) if with_one else np.array(ks)


def _fit_each(problem: Problem, template: Clusterer, ks: HostArray, rng: np.random.Generator) -> Iterator[Any]:
    """Yield for each k the better of a fresh fit and one grown from the last k's, which cannot cost more than that."""
    last, quiet = None, {"verbose": template.verbose or 0}
    for k in map(int, ks):
        best = _copy(template, n_clusters=k, **quiet)._fit(problem)
        if last is not None and (last.n_clusters > 1 or best.inertia_ > last.inertia_):
            start = _grown(problem, last, k, rng)
            grown = _copy(template, n_clusters=k, init=start, n_init=1, n_swaps=0, **quiet)._fit(problem)
            if grown.inertia_ > last.inertia_ and isinstance(grown, KMedoids):  # Its sample misled it.
                grown.set_params(method="alternate", sample_size=64)._fit(problem)
            best = grown if grown.inertia_ < best.inertia_ else best
        yield (last := best.set_params(**template.get_params() | {"n_clusters": k}))


def _grown(problem: Problem, model: Any, k: int, rng: np.random.Generator) -> HostArray:
    """Return the model's centres, and new ones at rows drawn by their cost, as `init` takes them."""
    rows, count = problem.rows, k - model.n_clusters
    points = model._points_beside(rows)
    drawn = sample(rows, count, rng, assignment.nearest_distances, points).indices
    if isinstance(model, KMedoids):
        medoids = np.concatenate([old := to_host(model.medoid_indices_), np.setdiff1d(drawn, old)])
        return np.concatenate([medoids, np.setdiff1d(sample(rows, k, rng).indices, medoids)])[:k]
    # Close to the centre that the row had, so that the two split its cluster: on the row it might stay alone.
    drawn = np.resize(drawn if len(drawn) else [0], count)
    parents = to_host(points)[to_host(assignment.labels(rows.subset(drawn), points))]
    twins = parents + NUDGE * (to_host(rows.take(drawn)) - parents)
    return np.asarray(rows.transform.invert(np.concatenate([to_host(points), twins])))


def _scores(problem: Problem, model: Any, seed: int) -> tuple[float, float, float]:
    """Return the silhouette, Calinski-Harabasz and Davies-Bouldin, of the rows that had a say."""
    rows, metric = problem.present_rows, metric_of(model.metric)
    labels = to_host(model.labels_)[slice(None) if problem.present is None else problem.present]
    if np.count_nonzero(bincount(labels)) < max(2, model.n_clusters):
        return np.nan, np.nan, np.nan
    width = mean_silhouette(rows.view(replace(rows.transform, metric=metric)), labels, seed)
    if metric.term in (UNEQUAL, CAPPED, PRECOMPUTED, CALLABLE):
        return width, *criteria.about_medoids(rows, to_host(model.medoid_indices_))
    straight = replace(METRICS["euclidean"], unit=metric.unit, centered=metric.centered)
    rows = rows.view(replace(rows.transform, metric=straight))
    found = separation.spreads(rows, labels, None)
    return width, separation.calinski_harabasz(found), separation.davies_bouldin(found, rows)


def _gaps(problem: Problem, template: Any, ks: HostArray, rng: np.random.Generator) -> tuple[HostArray, HostArray]:
    """Return the gap statistic and its standard error for each k, from a sample of the rows."""
    plain = problem.rows.view(replace(problem.rows.transform, metric=METRICS["euclidean"]))
    points = to_host(plain.take(sample(plain, max(GAP_ROWS, 10 * int(ks[-1])), rng).indices))
    swaps = 0 if isinstance(template, KMedoids) else "auto"
    template = _copy(template, standardize=False, callback=None, verbose=0, backend="numpy")
    template.set_params(n_clusters=int(ks[-1]), n_init=1, n_swaps=swaps, random_state=rng)

    def costs_of(data: HostArray) -> HostArray:
        with template._open_problem(data, None) as reference:
            return np.array([_copy(template, n_clusters=int(k))._fit(reference).inertia_ for k in ks])

    return criteria.gap_statistic(points, costs_of, rng)


def _votes(
    ks: HostArray, costs: HostArray, figures: dict[str, HostArray], gaps: tuple[HostArray, HostArray] | None
) -> dict[str, int]:
    votes = {"elbow": criteria.elbow(ks, costs)}
    for name, values in figures.items():
        if name != "cost" and not np.isnan(values).all():
            votes[name] = int(ks[np.nanargmin(values) if name == "davies_bouldin" else np.nanargmax(values)])
    votes["gap"] = None if gaps is None else criteria.by_gap(ks, *gaps)
    return {name: k for name, k in votes.items() if k is not None}
