"""Each primitive against plain float64, and each tuned one against the portable one."""

import importlib
from dataclasses import replace

import numpy as np
import pytest
import reference
from conftest import GPU, INTERPRETER, Backend, use
from hypothesis import given, settings
from hypothesis import strategies as st

from xpcluster._data.blocks import Block
from xpcluster._kernels import portable
from xpcluster._kernels.cpu import direct
from xpcluster._kernels.metrics import METRICS
from xpcluster._kernels.raw_block import RawBlock
from xpcluster._kernels.results import ABS_SQUARES, ABS_WEIGHT, OFFSETS, Brackets, NearestTwo
from xpcluster._kernels.transform import Transform

ROOMY = 1 << 26
pytestmark = pytest.mark.usefixtures("always_screened")


@pytest.fixture(params=["numba", "portable", "strict", *INTERPRETER, *GPU])
def on(request, monkeypatch):
    return use(request.param, monkeypatch)


@pytest.fixture(params=["numba", *INTERPRETER, *GPU[:1]])
def tuned(request, monkeypatch):
    return use(request.param, monkeypatch)


def block_on(on, X, weights=None, transform=None, scratch=ROOMY, cache_bytes=ROOMY):
    return Block(
        on(X),
        None if weights is None else on(weights),
        0,
        transform or Transform(),
        scratch,
        cache_bytes,
        kernels=on.kernels,
    )


def awkward_rows(kind, rng, n, d):
    X = rng.standard_normal((n, d))
    if kind == "offset":
        return 1e4 + X / 100
    if kind == "ties":
        return rng.integers(0, 3, (n, d)).astype(float)
    if kind == "outliers":
        X[::37] *= 10.0 ** rng.integers(1, 30, (len(X[::37]), 1))
    if kind == "islands":
        return X / 1000 + 1000 * rng.integers(-1, 2, (n, 1))
    if kind == "tiny":
        return X * 1e-30
    if kind == "shells":  # Every row is nearly as far from one centre as from the next.
        return X / np.linalg.norm(X, axis=1, keepdims=True) * np.where(np.arange(n) % 2, 1e-6, 1)[:, None]
    return X


KINDS = ["plain", "offset", "ties", "outliers", "islands", "tiny", "shells"]


def follow_moving_centers(block, on, X, k, rng, steps):
    centers, found = X[rng.choice(len(X), k)].astype(float), None
    for step in range(steps):
        labels, *_ = found = block.kernels.nearest(block, on(centers), found)
        reference.assert_nearest(X, centers, labels)
        if step == 0 and (np.round(X) == X).all() and np.abs(X).max() < 1e6:  # Exact ties go to the lowest label.
            np.testing.assert_array_equal(
                on.host(labels), reference.distances(X, centers, "sqeuclidean").argmin(axis=1)
            )
        pull = rng.choice([0, 1e-6, 1e-3, 0.03, 1], (k, 1), p=[0.4, 0.2, 0.2, 0.17, 0.03])
        centers = centers + pull * (X[rng.choice(len(X), k)] - centers)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("d", "k", "dtype"), [(3, 7, "f4"), (2, 40, "f8"), (17, 5, "f4"), (70, 90, "f4"), (9, 170, "f8")]
)
def test_nearest_is_exact_while_centers_move(on, rng, kind, d, k, dtype):
    X = awkward_rows(kind, rng, 150 if on.slow else 700, d).astype(dtype)
    follow_moving_centers(block_on(on, X), on, X, k, rng, steps=2 if on.slow else 6)


@settings(max_examples=150)
@given(
    st.integers(0, 2**32), st.sampled_from(KINDS), st.integers(1, 6000), st.integers(1, 80), st.integers(1, 300),
    st.sampled_from(["f4", "f8"]), st.sampled_from([0, 30_000, 200_000, ROOMY]),
)  # fmt: skip
def test_cpu_nearest_is_exact_for_any_shape_and_cache(seed, kind, n, d, k, dtype, cache_bytes):
    rng, on = np.random.default_rng(seed), Backend("numba")
    X = awkward_rows(kind, rng, n, d).astype(dtype)
    follow_moving_centers(block_on(on, X, scratch=100_000, cache_bytes=cache_bytes), on, X, k, rng, steps=4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (15, 2, 2), (700, 3, 7), (333, 1, 33), (90, 70, 256)])
@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "C"), ("f4", "F")])
def test_the_cpus_direct_kernel_is_exact(rng, kind, n, d, k, dtype, order):
    X = np.asarray(awkward_rows(kind, rng, n, d), dtype, order)
    centers = X[rng.choice(n, k)].astype(float)
    labels = direct.label_directly(block_on(Backend("numba"), X), centers)
    reference.assert_nearest(X, centers, labels)
    if kind == "ties":
        np.testing.assert_array_equal(labels, reference.distances(X, centers, "sqeuclidean").argmin(axis=1))


@pytest.mark.parametrize(("d", "k"), [(40, 20), (300, 140)])
def test_nearest_needs_no_cache_and_little_scratch(on, rng, d, k):
    X = rng.standard_normal((200, d)).astype(np.float32)
    follow_moving_centers(block_on(on, X, scratch=50_000, cache_bytes=0), on, X, k, rng, steps=2)


@pytest.mark.parametrize("d", [40, 300])
@pytest.mark.parametrize("tuned", [*INTERPRETER, *GPU[:1]], indirect=True)
def test_the_smallest_tiles_give_the_same_labels(tuned, monkeypatch, rng, d):
    module = importlib.import_module("xpcluster._kernels.cuda.nearest")
    tiles = module._screen_tiles
    monkeypatch.setattr(module, "_screen_tiles", lambda *sizes: tiles(*sizes)[-1:])
    X = rng.standard_normal((200, d))
    reference.assert_nearest(X, X[:150] / 100, tuned.kernels.nearest(block_on(tuned, X), tuned(X[:150] / 100))[0])


def test_nearest_repeated_with_its_cache_changes_nothing(on, rng):
    X = rng.standard_normal((300, 50))
    block = block_on(on, X)
    first = block.kernels.nearest(block, on(X[:60] + 0.1), block.kernels.nearest(block, on(X[:60])))
    kept = on.host(first.labels).copy()
    np.testing.assert_array_equal(on.host(block.kernels.nearest(block, on(X[:60] + 0.1), first).labels), kept)
    np.testing.assert_array_equal(on.host(first.labels), kept)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (1100, 3, 4), (90, 300, 11)])
def test_group_sum_gives_the_change_in_each_sum(on, rng, n, d, k, weighted):
    X, anchors = rng.standard_normal((n, d)).astype(np.float32), rng.standard_normal((k, d))
    weights = rng.random(n) * rng.integers(0, 2, n) if weighted else np.ones(n)
    before = rng.integers(0, k, n, np.int32)
    after = np.where(rng.random(n) < 0.3, rng.integers(0, k, n, np.int32), before)

    def table(labels, rows, sign):
        out, offsets, w = np.zeros((k, OFFSETS + d)), (X - anchors[labels])[rows], weights[rows]
        squares = w * (offsets**2).sum(axis=1)
        np.add.at(
            out, labels[rows], np.column_stack([sign * w, sign * squares, w, squares, sign * w[:, None] * offsets])
        )
        return out

    block, moved = block_on(on, X, weights if weighted else None, scratch=200_000), before != after
    fresh = block.kernels.group_sum(block, on(anchors), on(before), None)
    np.testing.assert_allclose(on.host(fresh), table(before, slice(None), 1), rtol=1e-12, atol=1e-11)
    change = block.kernels.group_sum(block, on(anchors), on(after), on(before))
    np.testing.assert_allclose(
        on.host(change), table(after, moved, 1) + table(before, moved, -1), rtol=1e-12, atol=1e-11
    )


@pytest.mark.parametrize(("d", "k"), [(1, 4), (7, 150), (600, 5)])
def test_group_moments_are_the_means_and_costs_of_the_rows(on, rng, d, k):
    """Group 0 has no rows, a heavy row has passed through group 1, and a far one through group 2."""
    X, weights = 1e6 + rng.standard_normal((6 * k, d)), rng.uniform(1, 2, 6 * k)
    labels = (1 + np.arange(6 * k) % (k - 1)).astype(np.int32)
    anchors, centers, before = 1e6 + rng.standard_normal((3, k, d))
    sums, change = (
        portable.group_sum(RawBlock(X[at], weights[at], 0, Transform(), ROOMY, 0), anchors, labels[at], None)
        for at in (slice(0, 4 * k), slice(4 * k, None))
    )
    sums[1, ABS_WEIGHT] = sums[2, ABS_SQUARES] = 1e12
    found = on.kernels.group_moments(*map(on, (sums, change, anchors, centers, before)))
    total, means, (costs, vacant, worn, moved_weights, shifts) = map(on.host, found)

    members = (labels == np.arange(k)[:, None]) * weights
    np.testing.assert_array_equal(total, sums + change)
    np.testing.assert_array_equal(means[:2], centers[:2])
    np.testing.assert_allclose(means[2:] - 1e6, members[2:] @ (X - 1e6) / members[2:].sum(axis=1)[:, None], atol=1e-9)
    exact = members @ ((X - centers[labels]) ** 2).sum(axis=1)
    np.testing.assert_allclose(np.delete(costs, 1), np.delete(exact, 1), rtol=1e-11)
    assert (np.flatnonzero(vacant).tolist(), np.flatnonzero(worn).tolist()) == ([0, 1], [1, 2])
    np.testing.assert_allclose(moved_weights, members[:, 4 * k :].sum(axis=1))
    np.testing.assert_allclose(shifts, ((centers - before) ** 2).sum(axis=1))


def test_an_outlier_spoils_no_other_sum(on, rng):
    X, labels = rng.standard_normal((200, 2)), np.arange(200, dtype=np.int32) % 2
    X[0, 0] = 1e100
    table = on.host(on.kernels.group_sum(block_on(on, X), on(np.zeros((2, 2))), on(labels), None))
    np.testing.assert_allclose(table[:, OFFSETS:], [X[::2].sum(axis=0), X[1::2].sum(axis=0)], rtol=1e-13)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "name", ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", "correlation", "hamming"]
)
def test_distances_match_scipy(on, rng, name, dtype):
    X, transform = (
        rng.integers(-3, 4, (70, 13)).astype(dtype) + (0 if name == "hamming" else 1000),
        Transform(METRICS[name]),
    )
    found = on.host(
        on.kernels.distances(block_on(on, X, transform=transform, scratch=20_000), on(transform.apply(X[:19])))
    )
    assert found.dtype == dtype
    exact = reference.distances(X, X[:19], name)
    np.testing.assert_allclose(
        found, exact, rtol=(1e-4 if transform.metric.unit else 1e-6) if dtype == "f4" else 1e-9, atol=1e-14
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_wide_rows_keep_the_digits_of_close_pairs(on, rng, kind, name):
    """Matrix products cancel for a few pairs among plain rows, and for whole tiles among islands."""
    X, metric = awkward_rows(kind, rng, 60 if on.slow else 270, 70).astype(np.float32), METRICS[name]
    X[1:40:2] = X[:40:2] * rng.choice([1, 1.0001, 1.01], (20, 70))
    transforms = {
        "outliers": Transform(metric, needs_float64=True),
        "tiny": Transform(metric, needs_float64=True, float32_points=True),
    }
    block = block_on(on, X, transform=transforms.get(kind, Transform(metric)))
    points = block.transform.apply(X)
    exact = reference.distances(points, points, "sqeuclidean" if metric.unit else name) * metric.factor
    # Unit vectors may be rounded to float32, as the rows were.
    slack = 1e-5 * exact + metric.unit * (2e-7 * np.sqrt(exact) + 1e-14)
    assert (np.abs(on.host(block.kernels.distances(block, on(points[:45]))) - exact[:, :45]) <= slack[:, :45]).all()
    assert (np.abs(on.host(block.kernels.distance_matrix(block)) - exact) <= slack).all()


@pytest.mark.parametrize("shape", ["even", "one large group", "mostly empty"])
@pytest.mark.parametrize(("n", "m", "order"), [(4500, 2, "C"), (200, 70, "F")])
def test_group_totals_are_weighted_sums(on, rng, shape, n, m, order):
    values, weights, k = rng.random((n, m), np.float32).copy(order), rng.random(n), 7 if shape == "even" else 90
    labels = rng.integers(k, size=n, dtype=np.int32)
    labels = {"even": labels, "one large group": np.minimum(labels, 3), "mostly empty": labels // 40 * 44}[shape]
    members = (labels == np.arange(k)[:, None]) * weights
    found = on.host(on.kernels.group_totals(on(values), on(labels), on(weights), k))
    np.testing.assert_allclose(found, np.column_stack([members @ values, members.sum(axis=1)]), rtol=1e-12)


@pytest.mark.parametrize("k", [1, 2, 9, 150])
def test_nearest_two_takes_the_first_of_equals(on, rng, k):
    matrix = rng.integers(0, 40, (77, k)).astype(np.float32)
    two = [on.host(part) for part in on.kernels.nearest_two(on(matrix))]
    ordered = np.sort(np.column_stack([matrix, np.full(77, np.inf)]), axis=1)
    np.testing.assert_array_equal(two, [matrix.argmin(axis=1), ordered[:, 0], ordered[:, 1]])


@pytest.mark.parametrize("k", [1, 4])
def test_swap_deltas_are_the_changes_in_cost(on, rng, k):
    to_centers, to_others, weights = rng.random((130, k)), rng.random((130, 50)), rng.random(130)
    two = NearestTwo(*map(on, portable.nearest_two(to_centers)))
    deltas = on.host(on.kernels.swap_deltas(on(to_others)[:, 3:40], two, on(weights), k))
    for slot in range(k):
        rest = np.delete(to_centers, slot, axis=1).min(axis=1, initial=np.inf)[:, None]
        exact = weights @ np.minimum(rest, to_others[:, 3:40]) - weights @ to_centers.min(axis=1)
        np.testing.assert_allclose(deltas[slot] + deltas[k], exact, atol=1e-12)


def test_group_histogram_counts_what_is_in_the_brackets(on, rng):
    X, labels, counts = rng.standard_normal((200, 3)), rng.integers(0, 2, 200, np.int32), rng.integers(0, 4, 200)
    brackets = Brackets(*(on(np.full((2, 3), value)) for value in (-1.5, np.inf, -1.0, 2.0)))
    found = [on.host(part) for part in on.kernels.group_histogram(block_on(on, X), on(labels), on(counts), brackets, 4)]
    edges = [-1.5, -0.5, 0, 0.5, np.inf]
    for group, j, place in np.ndindex(2, 3, 4):
        inside = (labels == group) & (counts > 0) & (edges[place] <= X[:, j]) & (X[:, j] < edges[place + 1])
        exact = [counts[inside].sum(), X[inside, j].min(), X[inside, j].max()]
        assert [part[group, j, place] for part in found] == exact


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_magnitudes_see_every_value(on, rng, dtype, bad):
    X = rng.uniform(-2, -1, (300, 7)).astype(dtype)
    X[5, 5], X[299, 0], X[200, 6] = 0, 2.0**-40, -64
    assert on.kernels.magnitudes(block_on(on, X)) == (2.0**-40, 64)
    X[299, 6] = bad
    assert not np.isfinite(on.kernels.magnitudes(block_on(on, X))[1])


FORMS = {
    "fortran": (lambda X: np.asfortranarray(X, np.float32), Transform()),
    "reversed": (lambda X: np.repeat(X, 2, axis=1)[::-1, ::2], Transform()),
    "float16": (lambda X: (X * 1e-5).astype(np.float16), Transform()),
    "bool": (lambda X: X > 0, Transform()),
    "int64": (lambda X: (X * 1e12).astype(np.int64), Transform()),
    "scaled": (np.float32, Transform(shift=np.arange(7.0), scale=np.arange(1.0, 8))),
    "cosine": (np.float32, Transform(METRICS["cosine"])),
    "zero_rows": (
        lambda X: X * (np.arange(len(X)) % 9 > 0)[:, None] + 0.1,
        Transform(METRICS["correlation"], zero_rows=True),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_tuned_kernels_read_every_form_as_the_portable_ones_do(tuned, rng, form):
    make, transform = FORMS[form]
    X = make(rng.standard_normal((140, 7)))
    ours = block_on(tuned, X, transform=transform)
    theirs = replace(ours, data=X, kernels=portable)
    centers = theirs.points()[1:7] * np.linspace(0.9, 1.1, 6)[:, None] + 1e-7 * rng.random((6, theirs.width))
    labels = portable.nearest(theirs, centers)[0]
    np.testing.assert_array_equal(tuned.host(ours.kernels.nearest(ours, tuned(centers))[0]), labels)
    assert ours.kernels.magnitudes(ours)[1] == portable.magnitudes(theirs)[1]
    for name, args, within in (("own_distances", [centers, labels], 1e-12), ("distances", [centers], 1e-5)):
        exact = getattr(portable, name)(theirs, *args)
        found = tuned.host(getattr(ours.kernels, name)(ours, *map(tuned, args)))
        np.testing.assert_allclose(found, exact, atol=within * exact.max())
    exact = portable.group_sum(theirs, centers, labels, None)
    found = tuned.host(ours.kernels.group_sum(ours, tuned(centers), tuned(labels), None))
    assert (np.abs(found - exact) <= 1e-12 * np.abs(exact).max(axis=0)).all()


LAYOUTS = {
    "C": lambda X: X,
    "Fortran": np.asfortranarray,
    "some columns": lambda X: np.tile(X, 2)[:, : X.shape[1]],
    "backwards": lambda X: np.repeat(X[::-1, ::-1], 2, axis=1)[::-1, ::-2],
    "unaligned": lambda X: np.frombuffer(b"0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
    "a field": lambda X: np.rec.fromarrays([np.zeros(X.shape, bool), X])["f1"],
}


@settings(max_examples=400)
@given(
    st.integers(0, 2**32), st.integers(1, 70), st.integers(1, 40), st.sampled_from("?bBhHiIqQefd"),
    st.sampled_from(list(LAYOUTS)), st.sampled_from(["sqeuclidean", "cosine", "correlation"]), st.booleans(),
)  # fmt: skip
def test_the_cpu_stages_every_type_layout_and_transform(seed, n, d, dtype, layout, metric, scaled):
    rng, kind, cpu = np.random.default_rng(seed), np.dtype(dtype).kind, Backend("numba").kernels
    if kind in "iu":
        X = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (n, d), dtype, endpoint=True)
    else:
        X = rng.random((n, d)) < 0.5 if kind == "b" else (100 * rng.standard_normal((n, d))).astype(dtype)
    affine = (rng.random(d), rng.uniform(1, 2, d)) if scaled else (None, None)
    transform = Transform(METRICS[metric], *affine, zero_rows=metric != "sqeuclidean")
    points, block = transform.apply(X), RawBlock(LAYOUTS[layout](X), None, 0, transform, ROOMY, 0)
    size = np.abs(points).max()
    each_alone = cpu.group_sum(block, np.zeros_like(points), np.arange(n, dtype=np.int32), None)
    np.testing.assert_allclose(each_alone[:, OFFSETS:], points, atol=1e-13 * size)
    centers = points[rng.integers(n, size=5)] + size * rng.random((5, block.width))
    reference.assert_nearest(points, centers, direct.label_directly(block, centers))
    assert cpu.magnitudes(block)[1] == np.abs(X.astype(float)).max()


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("tiny", "outliers")])
@pytest.mark.parametrize(("d", "k"), [(1, 2), (3, 7), (9, 64)])
def test_the_direct_kernel_is_exact_in_float32_too(rng, monkeypatch, kind, d, k):
    monkeypatch.setattr(direct, "FLOAT32_WORK", 0)
    monkeypatch.setattr(direct, "FLOAT32_REACH", np.inf)
    X = awkward_rows(kind, rng, 3000, d).astype(np.float32)
    centers = X[rng.choice(len(X), k)] + 1e-3 * rng.standard_normal((k, d))
    pairs = rng.integers(k, size=(2, 1000))
    X[:1000] = centers[pairs].mean(axis=0)  # As near to a tie as float32 can be.
    assert direct._float32_screen(centers) is not None
    expected = reference.distances(X, centers, "sqeuclidean").argmin(axis=1)
    np.testing.assert_array_equal(direct.label_directly(block_on(Backend("numba"), X), centers), expected)
