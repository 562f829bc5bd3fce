"""k-medoids from start to finish: choose the method, the starts and the sample by the size of the problem."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from xpcluster._algorithms.clusters import Callback
from xpcluster._algorithms.coreset import coreset
from xpcluster._algorithms.far_rows import move_to_far_rows
from xpcluster._algorithms.kmedoids.alternate import alternate, drawn, raced
from xpcluster._algorithms.kmedoids.clara import clara, solve_on_sample
from xpcluster._algorithms.kmedoids.fasterpam import fasterpam
from xpcluster._algorithms.kmedoids.medoids import Descent, MedoidClusters
from xpcluster._algorithms.kmedoids.pam import build, pam
from xpcluster._algorithms.kmedoids.perturbation import auto_perturbations, perturb
from xpcluster._algorithms.kmedoids.shortlist import swap_with_shortlist
from xpcluster._algorithms.seeding import kmeans_plus_plus, random_rows
from xpcluster._algorithms.swaps import Swaps
from xpcluster._data.rows import Rows
from xpcluster._utils.arrays import HostArray

METHODS = ("auto", "pam", "fasterpam", "alternate", "clara")
STARTS = ("auto", "build", "k-means++", "random")

ALL_ROWS = 10_000  # Up to here "auto" searches all rows; their float32 matrix fits the default memory limit.
MIN_SAMPLE, SAMPLE_PER_MEDOID, AMPLE_SAMPLE = 8000, 40, 12_000
SPARSE_K = 8  # From here on most rows are untouched by a candidate, and it is quickest to read its column alone.
POLISH_TOL = 1e-4
CLARA_SAMPLES = 5
CLARA_ROWS, CLARA_SHARE = 1000, 0.08  # A sample has 4 k rows and this many, or this share of those that are affordable.
MAX_RESTARTS = 5
RESTART_PAIRS = 4_000_000  # n_init="auto" restarts as often as n² goes into this.


@dataclass(frozen=True)
class KMedoidsOptions:
    method: str
    max_iter: int
    n_init: int | None = None  # None here and below: by the size of the problem.
    n_swaps: int | None = None
    sample_size: int | None = None
    init: str | HostArray = "auto"
    eager: bool = False  # Make the first swap that gains, as the textbook's FasterPAM does.
    callback: Callback | None = None


def kmedoids(rows: Rows, k: int, options: KMedoidsOptions, rng: np.random.Generator) -> Descent:
    """Return the medoids, with the iterations that led to them. Every row must have some weight."""
    given = None if isinstance(options.init, str) else options.init
    if options.method == "clara":
        samples = min(options.n_init or CLARA_SAMPLES, options.max_iter)
        size = options.sample_size or int(min(CLARA_ROWS, CLARA_SHARE * rows.metric.affordable_rows(rows.d))) + 4 * k
        solve = partial(_solve_sample, k, replace(options, n_init=1, n_swaps=options.n_swaps or 0), rng)
        return clara(rows, given, solve, size, samples, rng, options.callback)
    if options.method != "auto" or (size := options.sample_size or _sample_size(rows, k)) >= rows.n:
        return _best_of_starts(rows, k, options, rng)
    few = coreset(rows, k, size, rng)
    medoids = solve_on_sample(rows, *few, partial(_solve_sample, k, options, rng), given)
    clusters = MedoidClusters(rows, swap_with_shortlist(rows, few, medoids, rng))
    move_to_far_rows(clusters)
    return alternate(clusters, raced(rng), options.max_iter, POLISH_TOL, options.callback)


def _sample_size(rows: Rows, k: int) -> int:
    """Return how many rows "auto" searches: all if they are few, or if their distances cost nothing."""
    if rows.n <= ALL_ROWS or not rows.metric.pair_work(rows.d):
        wanted = rows.n
    else:
        wanted = min(max(MIN_SAMPLE, SAMPLE_PER_MEDOID * k), AMPLE_SAMPLE)
    return max(int(min(wanted, rows.metric.affordable_rows(rows.d))), 3 * k)


def _solve_sample(
    k: int, options: KMedoidsOptions, rng: np.random.Generator, few: Rows, start: HostArray | None
) -> HostArray:
    options = replace(options, method="fasterpam", init=options.init if start is None else start, callback=None)
    return _best_of_starts(few, k, options, rng).medoids


def _best_of_starts(rows: Rows, k: int, options: KMedoidsOptions, rng: np.random.Generator) -> Descent:
    method, init, perturbations = options.method, options.init, options.n_swaps
    if perturbations is None:  # A method that is asked for by name is the textbook's, but for FasterPAM.
        searched = isinstance(init, str) and method in ("auto", "fasterpam")
        perturbations = auto_perturbations(rows.n, k) if searched else 0
    if method != "alternate":
        rows = rows.in_memory().precomputed(by_column=k >= SPARSE_K or perturbations > 0)
    swaps = Swaps(rows)

    def descend(start: HostArray) -> Descent:
        if perturbations and 1 < k < rows.n:
            start = perturb(rows, start, perturbations, rng)
        if method == "alternate":
            shortlist = drawn(options.sample_size, rng)
            return alternate(MedoidClusters(rows, start), shortlist, options.max_iter, 0.0, options.callback)
        if method == "pam":
            return pam(swaps, start, options.max_iter, options.callback)
        return fasterpam(swaps, start, options.max_iter, options.callback, options.eager)

    if not isinstance(init, str):
        return descend(init)
    if init == "build" or (init == "auto" and method == "pam"):
        return descend(build(swaps, k))
    count = options.n_init or (1 if perturbations else min(max(1, RESTART_PAIRS // rows.n**2), MAX_RESTARTS))
    seed = random_rows if init == "random" else kmeans_plus_plus
    return min((descend(seed(rows, k, rng)) for _ in range(count)), key=lambda descent: descent.cost)
