"""What only a card, real or emulated, can show: its self-test, what it is asked for, streaming, and great sizes."""

import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import reference
from conftest import needs_gpu

from xpcluster import BackendWarning, KMeans, KMedoids, backends, pairwise_distances, silhouette_samples
from xpcluster._data import devices
from xpcluster._utils.arrays import to_host

pytestmark = needs_gpu


@pytest.fixture
def cp():
    return pytest.importorskip("cupy")


@pytest.fixture
def launches(monkeypatch):
    """The names of the Triton kernels that have been launched."""
    from xpcluster._kernels.cuda.launch import Card

    assert backends()["cupy"].kernels == "triton"
    names, launch = [], Card.launch
    monkeypatch.setattr(
        Card,
        "launch",
        lambda card, kernel, *args, **named: names.append(kernel.fn.__name__) or launch(card, kernel, *args, **named),
    )
    return names


@pytest.fixture
def untried(monkeypatch):
    """A card whose self-test has not run. Gives the records that it then leaves."""
    from xpcluster._kernels.cuda import self_test

    class Records(dict):
        get_file = dict.get

        def put(self, text, name, binary):
            self[name] = text

    records = Records()
    monkeypatch.setattr(self_test, "get_cache_manager", lambda key: records)
    monkeypatch.setattr(devices, "_passed", set())
    monkeypatch.setattr(devices, "_failures", {})
    return records


def test_a_card_proves_itself_once(launches, untried, monkeypatch):
    assert backends()["cupy"].reason is None
    assert {"screen", "decide", "_group_sum", "_multiply"} <= set(launches)
    launches.clear()
    monkeypatch.setattr(devices, "_passed", set())  # As in a new process.
    assert backends()["cupy"].kernels == "triton"
    assert untried
    assert not launches


@pytest.mark.parametrize("fault", ["compile", "load", "agree"])
def test_kernels_that_fail_give_way_to_the_portable_ones(cp, rng, untried, monkeypatch, fault):
    from xpcluster._kernels.cuda import fp16_filter, launch

    def fail(*_, **__):
        raise RuntimeError(f"cannot {fault}")

    card, real = launch._card.__wrapped__(cp.cuda.Device().id), launch.Card.launch
    monkeypatch.setattr(launch, "_card", lambda number: card)
    if fault == "agree":  # Close calls are then left to float16.
        monkeypatch.setattr(
            card,
            "launch",
            lambda kernel, *args, **named: kernel is fp16_filter.decide or real(card, kernel, *args, **named),
        )
    else:
        monkeypatch.setattr(*((launch.triton, "compile") if fault == "compile" else (card, "load")), fail)
    X, reason = (
        rng.random((200, 128), np.float32),
        "nearest gave another result" if fault == "agree" else f"cannot {fault}",
    )
    with pytest.warns(BackendWarning, match=reason):
        model = KMeans(100, init=X[:100], max_iter=2).fit(cp.asarray(X))
    reference.assert_nearest(X, model.cluster_centers_, model.labels_)
    assert backends()["cupy"].kernels == "portable"
    assert reason in backends()["cupy"].reason
    assert not untried


def test_the_self_test_has_close_calls_for_few_centres_too(cp, untried, monkeypatch):
    from xpcluster._kernels.cuda import fp16_filter, launch

    real = launch.Card.launch
    monkeypatch.setattr(
        launch.Card,
        "launch",
        lambda card, kernel, *args, **named: kernel is fp16_filter.decide or real(card, kernel, *args, **named),
    )
    assert "nearest gave another result" in devices._triton_failure(21, 3)


@pytest.mark.parametrize("failures", [1, 2])
@pytest.mark.parametrize("kernel", ["screen", "_group_sum"])
def test_a_kernel_that_fails_in_a_job_is_tried_again_and_then_replaced(cp, rng, monkeypatch, recwarn, kernel, failures):
    from xpcluster._kernels.cuda import launch

    devices.kernels_for("cupy", 21, 6)
    card, left = launch._card.__wrapped__(cp.cuda.Device().id), [RuntimeError("killed")] * failures
    compile_one = card._compile

    def compile_or_fail(wanted, *args):
        if wanted.fn.__name__ == kernel and left:
            raise left.pop()
        return compile_one(wanted, *args)

    monkeypatch.setattr(launch, "_card", lambda number: card)
    monkeypatch.setattr(card, "_compile", compile_or_fail)
    monkeypatch.setattr(devices, "_failures", {})
    X = rng.random((200, 21), np.float32)
    model = KMeans(6, init=X[:6], max_iter=3, tol=0).fit(cp.asarray(X))
    np.testing.assert_array_equal(to_host(model.labels_), reference.lloyd(X, X[:6], 3)[1])
    assert ["killed" in str(warning.message) for warning in recwarn] == [True] * (failures - 1)
    assert backends()["cupy"].kernels == ("triton" if failures == 1 else "portable")


@pytest.mark.parametrize("d", [3, 21])
def test_a_lloyd_iteration_is_five_launches(cp, rng, launches, d):
    X, marks = cp.asarray(rng.standard_normal((3000, d), np.float32)), []
    KMeans(6, init=X[:6], max_iter=4, tol=0, callback=lambda *_: marks.append(len(launches))).fit(X)
    assert np.diff(marks).tolist() == [5, 5, 5]


def test_a_lloyd_iteration_reads_once_and_leaves_nothing_to_cupy(cp, rng):
    emulator, counts = pytest.importorskip("emulator"), []
    X = cp.asarray(rng.standard_normal((3000, 21), np.float32))
    for iterations in (2, 2, 5):
        with emulator.counting() as found:
            KMeans(6, init=X[:6], max_iter=iterations, tol=0).fit(X)
        counts.append(np.array([found.synchronizations, found.cupy_launches]))
    assert (counts[2] - counts[1]).tolist() == [3, 0]


def test_alternate_reads_as_often_for_many_clusters_as_for_few(cp, rng):
    emulator, X, reads = pytest.importorskip("emulator"), cp.asarray(rng.random((600, 3), np.float32)), []
    for k in (4, 60, 4, 60):  # The first two include the card's self-test.
        with emulator.counting() as counts:
            KMedoids(k, method="alternate", init=np.arange(k), max_iter=1).fit(X)
        reads.append(counts.synchronizations)
    assert reads[3] <= reads[2] + 3


JOBS = {
    "k-means": lambda X, k: KMeans(k, max_iter=3, n_swaps=2, random_state=0).fit(X).transform(X),
    "k-medoids": lambda X, k: KMedoids(k, sample_size=len(X) // 2, n_swaps=0, random_state=0).fit(X),
    "alternate": lambda X, k: KMedoids(k, method="alternate", n_init=1, max_iter=2, random_state=0).fit(X),
    "precomputed": lambda X, k: KMedoids(k, metric="precomputed", n_swaps=0, n_init=1).fit(abs(X[:, :1] - X[:, 0])),
    "silhouette": lambda X, k: silhouette_samples(X, np.arange(len(X)) % k, memory_limit="300kB"),
}


@pytest.mark.parametrize("job", JOBS)
def test_no_kernel_depends_on_the_number_of_rows_or_clusters(cp, rng, monkeypatch, job):
    from xpcluster._kernels.cuda import launch

    X, card = cp.asarray(rng.random((403, 21), np.float32)), launch._card.__wrapped__(cp.cuda.Device().id)
    monkeypatch.setattr(launch, "_card", lambda number: card)
    JOBS[job](X[:256], 17)
    compiled = set(card._compiled)
    JOBS[job](X, 38)
    assert compiled
    assert set(card._compiled) == compiled


def test_a_first_call_compiles_what_follows_side_by_side(cp, rng, monkeypatch):
    from xpcluster._kernels.cuda import ahead, launch

    X, card = cp.asarray(rng.random((300, 21), np.float32)), launch._card.__wrapped__(cp.cuda.Device().id)
    devices.kernels_for("cupy", 21, 6)
    monkeypatch.setattr(launch, "_card", lambda number: card)
    monkeypatch.setattr(ahead, "compile_ahead", launch.compile_ahead)
    asked, load, threads, compile_one = [], card.load, set(), card._compile
    monkeypatch.setattr(card, "load", lambda kernel: asked.append(len(card._compiled)) or load(kernel))
    monkeypatch.setattr(card, "_compile", lambda *args: threads.add(threading.get_ident()) or compile_one(*args))
    KMeans(6, init=X[:6], max_iter=2).fit(X)
    assert asked == [1, 6, 6, 6, 6, 6]  # The input check, and then all of Lloyd's at once.
    assert threading.get_ident() not in threads


@pytest.mark.parametrize("kernels", ["tuned", "portable"])
def test_subnormal_values_are_not_flushed(cp, rng, monkeypatch, kernels):
    monkeypatch.setenv("XPCLUSTER_KERNELS", kernels)
    X, groups = reference.blobs(rng, 20 * np.eye(3, 6))
    X = (X * 1e-40).astype(np.float32)
    model = KMeans(3, random_state=0).fit(cp.asarray(X))
    assert reference.same_partition(model.labels_, groups)
    np.testing.assert_allclose(to_host(model.cluster_centers_).max(axis=1), 20e-40, rtol=0.05)
    np.testing.assert_allclose(to_host(pairwise_distances(cp.asarray(X))), reference.distances(X, X), rtol=1e-4)


def test_copies_of_a_centre_cost_nothing_when_standardized(cp, rng):
    X = np.repeat(rng.standard_normal((3, 6)), 50, axis=0)
    assert KMeans(3, standardize=True, random_state=0).fit(cp.asarray(X)).inertia_ == 0


@pytest.mark.parametrize("kind", ["uint8", "one tiny value"])
def test_rows_that_float32_holds_get_no_float64_products(cp, rng, launches, kind):
    X = rng.integers(0, 256, (200, 21), np.uint8) if kind == "uint8" else rng.random((200, 21), np.float32)
    X[0, 0] = 1e-30
    launches.clear()
    for metric in ("euclidean", "manhattan"):
        found = to_host(pairwise_distances(cp.asarray(X), metric=metric))
        np.testing.assert_allclose(found, reference.distances(X, X, metric), rtol=2e-6)
    assert "_multiply" in launches


def test_gower_runs_where_its_array_is(cp, rng, launches):
    X = rng.random((20, 3))
    launches.clear()
    found = pairwise_distances(cp.asarray(X), metric="gower")
    np.testing.assert_allclose(found.get(), reference.distances(*[X / np.ptp(X, axis=0)] * 2, "manhattan") / 3)
    assert "_distances" in launches


def test_a_model_from_the_gpu_predicts_where_there_is_none(cp, rng, tmp_path):
    X = rng.random((60, 3), np.float32)
    models = [make(3, backend="cupy", n_swaps=0).fit(cp.asarray(X)) for make in (KMeans, KMedoids)]
    (tmp_path / "models").write_bytes(pickle.dumps((X, models)))
    program = """
import pickle, sys
from xpcluster import backends
assert not backends()["cupy"].available
X, models = pickle.load(open(sys.argv[1], "rb"))
assert all((model.predict(X) == model.labels_).all() for model in models)
"""
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)  # An emulated card comes by this path.
    path = os.pathsep.join(f for f in folders if not any(Path(f, name).is_dir() for name in ("cupy", "emulator")))
    environment = os.environ | {"XPCLUSTER_KERNELS": "portable", "CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": path}
    subprocess.run([sys.executable, "-c", program, tmp_path / "models"], check=True, env=environment)


class TestStreaming:
    @pytest.fixture
    def X(self, rng):
        return rng.standard_normal((3000, 32)) + 2 * rng.standard_normal((3, 32))[rng.integers(3, size=3000)]

    def check(self, X, data, **options):
        model = KMeans(3, init=X[:3], tol=0, max_iter=3, **{"backend": "cupy"} | options).fit(data)
        centers, labels, _ = reference.lloyd(X, X[:3], max_iter=3)
        np.testing.assert_array_equal(to_host(model.labels_), labels)
        np.testing.assert_allclose(to_host(model.cluster_centers_), centers, atol=1e-12)

    def test_later_iterations_send_few_rows(self, X):
        emulator, sent = pytest.importorskip("emulator"), []
        with emulator.counting() as counts:  # The limit is just too little to hold X.
            self.check(X, X, memory_limit=2 * X.nbytes - 1, callback=lambda *_: sent.append(counts.bytes_to_device))
        assert sent[0] > X.nbytes
        assert sent[-1] - sent[-2] < X.nbytes / 4

    @pytest.mark.parametrize("streamed", [True, False])
    def test_a_shortage_only_shrinks_the_blocks(self, cp, X, launches, monkeypatch, streamed):
        from xpcluster._kernels.cuda.launch import Card

        launch, shortages = Card.launch, []

        def launch_or_run_short(*args, **named):
            launch(*args, **named)
            if shortages and len(launches) == shortages[0]:
                raise cp.cuda.memory.OutOfMemoryError(shortages.pop(0), 0, 0)

        def plan_shortages(*_):
            if not planned:
                planned.extend([len(launches) + 4, len(launches) + 7])
                shortages.extend(planned)

        planned = []
        monkeypatch.setattr(Card, "launch", launch_or_run_short)
        data, limit = (X, 2 * X.nbytes - 1) if streamed else (cp.asarray(X), None)
        self.check(X, data, memory_limit=limit, callback=plan_shortages)
        assert planned
        assert not shortages

    def test_dasks_chunks_stay_on_the_card_or_stream_through_it(self, cp, X, launches):
        da, distributed = pytest.importorskip("dask.array"), pytest.importorskip("distributed")
        chunks = da.from_array(X, (2000, 32))
        with distributed.Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0"):
            for data, backend in ((chunks.map_blocks(cp.asarray, meta=cp.empty((0, 0))), "auto"), (chunks, "cupy")):
                launches.clear()
                self.check(X, data, backend=backend)
                assert "screen" in launches


@pytest.mark.card
@pytest.mark.parametrize(("d", "k", "limit"), [(3, 64, None), (128, 1000, None), (770, 300, None), (64, 100, "60MB")])
def test_a_card_gives_the_cpus_answer_and_the_same_bits_each_time(cp, rng, d, k, limit):
    X = rng.standard_normal((200_000, d), np.float32) * np.geomspace(1, 0.05, d, dtype=np.float32)
    options = {"n_clusters": k, "init": X[:k], "max_iter": 5}
    first, *others = (KMeans(backend="cupy", memory_limit=limit, **options).fit(X) for _ in range(5))
    assert {model.history_.tobytes() for model in others} == {first.history_.tobytes()}
    np.testing.assert_array_equal(first.labels_, KMeans(backend="numpy", **options).fit(X).labels_)
    np.testing.assert_array_equal(first.predict(cp.asarray(X)).get(), first.labels_)


@pytest.mark.card
@pytest.mark.parametrize("k", [2, 1000, 20_000])
def test_the_phases_of_a_sum_wait_for_each_other(cp, rng, k):
    """Only a real card runs programs at the same time. Whole numbers make every order of adding exact."""
    n = 3_000_000
    values, labels = rng.integers(100, size=(n, 1)).astype(np.float32), rng.integers(k, size=n, dtype=np.int32)
    expected = np.column_stack([np.bincount(labels, values[:, 0], k), np.bincount(labels, minlength=k)])
    arguments = cp.asarray(values), cp.asarray(labels), None, k
    for _ in range(200):
        np.testing.assert_array_equal(devices.kernels_for("cupy").group_totals(*arguments).get(), expected)


@pytest.mark.card
def test_a_cards_silhouettes_and_medoids_are_the_cpus(cp, rng):
    X, labels = reference.blobs(rng, 0.3 * rng.standard_normal((30, 200)), size=500)
    X = X.astype(np.float32)
    expected = silhouette_samples(X, labels, backend="numpy")
    np.testing.assert_allclose(silhouette_samples(cp.asarray(X), labels).get(), expected, atol=1e-6)
    costs = [KMedoids(30, backend=name, random_state=0).fit(X).inertia_ for name in ("cupy", "numpy")]
    assert costs[0] == pytest.approx(costs[1], rel=2e-3)


@pytest.mark.card
@pytest.mark.parametrize("limit", [None, "2GB"])
def test_a_card_takes_more_than_2_to_the_31_values(rng, limit):
    period = rng.standard_normal((100_000, 128)).astype(np.float16)
    X, options = np.tile(period, (170, 1)), {"n_clusters": 64, "init": period[:64], "max_iter": 3}
    model, small = KMeans(backend="cupy", memory_limit=limit, **options).fit(X), KMeans(**options).fit(period)
    assert X.size > 2**31
    np.testing.assert_array_equal(model.labels_[-len(period) :], small.labels_)
    assert model.inertia_ == pytest.approx(170 * small.inertia_, rel=1e-9)
