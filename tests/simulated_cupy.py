"""Run the CuPy path with no card: a stand-in for CuPy, array-api-compat's real wrapper, and Triton's interpreter.

The stand-in wraps NumPy, and refuses what CuPy does: mixing its arrays with NumPy's, or converting them silently.
It shows that arrays are where the code thinks they are, and counts host reads. It says nothing of a real card.
"""

import contextlib
import functools
import importlib.machinery
import json
import os
import pickle
import sys
import threading
import types

import numpy as np
import pytest

reads, uploads, shortages, calls = [], [], [], []
NO_KERNEL = ("empty", "__getitem__", "__len__", "view", "reshape", "astype", "array")  # As they are used here.
ORDER = threading.Lock()


class Device(contextlib.nullcontext):
    id, compute_capability, mem_info = 0, "90", (1 << 30, 1 << 30)

    def __eq__(self, other):
        return isinstance(other, Device)


def unwrap(value, host_allowed=False):
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(unwrap(part, host_allowed) for part in value)
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("a NumPy array was mixed with device arrays")
    return value.values if isinstance(value, ndarray) else value


def wrap(value):
    if isinstance(value, tuple):
        return tuple(map(wrap, value))
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def on_device(function, host_allowed=False):
    def call(*args, **named):
        calls.append(getattr(function, "__name__", ""))
        return wrap(function(*unwrap(args, host_allowed), **{name: unwrap(value) for name, value in named.items()}))

    return call


class ndarray:
    __array_ufunc__ = None
    device = Device()

    def __init__(self, values):
        self.values = values

    def __array__(self, *_, **__):
        raise TypeError("implicit conversion to a NumPy array")

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        found = getattr(self.values, name)
        return on_device(found) if callable(found) else wrap(found) if name == "T" else found

    def get(self):
        reads.append("get")
        return self.values.copy()

    def set(self, source, stream):
        assert (source.shape, source.dtype, source.flags.c_contiguous) == (self.shape, self.dtype, True)
        uploads.append(source.nbytes)
        stream.queue.append(lambda: np.copyto(self.values, source))


class Stream:
    """Copies are made as late as the events allow, so a wait that is missing gives wrong rows."""

    def __init__(self, non_blocking=False):
        self.queue, self.done = [], 0

    def run_to(self, end):
        with ORDER:
            for copy in self.queue[self.done : end]:
                copy()
            self.done = max(self.done, end)

    def synchronize(self):
        self.run_to(len(self.queue))

    def wait_event(self, event):
        event.synchronize()


class Event:
    def __init__(self, disable_timing=False):
        self.synchronize = lambda: None

    def record(self, stream):
        self.synchronize = functools.partial(stream.run_to, len(stream.queue))


def reading(name):
    return lambda self: reads.append(name) or getattr(self.values, name)()


for word in ("float", "int", "bool"):
    setattr(ndarray, f"__{word}__", reading(f"__{word}__"))
arithmetic = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"]
arithmetic += [f"r{word}" for word in arithmetic]
for word in (*arithmetic, "lt", "le", "gt", "ge", "eq", "ne", "neg", "invert", "abs", "len", "getitem", "setitem"):
    setattr(ndarray, f"__{word}__", on_device(getattr(np.ndarray, f"__{word}__")))


def module(name, **contents):
    made = sys.modules[name] = types.ModuleType(name)
    vars(made).update(contents, __spec__=importlib.machinery.ModuleSpec(name, None), __path__=[])
    return made


def like(real, name):
    members = {
        key: getattr(real, key) for key in real.__all__ if key.isidentifier() and key[0] != "_" and key in vars(real)
    }
    plain = type | types.ModuleType
    return module(
        name,
        **{
            key: value if isinstance(value, plain) or not callable(value) else on_device(value)
            for key, value in members.items()
        },
    )


def install():
    cupy = like(np, "cupy")
    runtime = types.SimpleNamespace(getDeviceCount=lambda: 1, is_hip=False)
    vars(cupy).update(
        __version__="14.0.0",
        ndarray=ndarray,
        asarray=on_device(np.array, host_allowed=True),
        array=on_device(np.array, host_allowed=True),
        linalg=like(np.linalg, "cupy.linalg"),
        fft=like(np.fft, "cupy.fft"),
        cuda=module(
            "cupy.cuda",
            Device=Device,
            Stream=Stream,
            Event=Event,
            get_current_stream=Stream,
            runtime=runtime,
            device=module("cupy.cuda.device", Device=Device),
        ),
        get_default_memory_pool=lambda: types.SimpleNamespace(free_bytes=lambda: 0, get_limit=lambda: 0),
    )

    def asarray(values, *args, **named):
        if isinstance(values, ndarray) and not args and not any(named.values()):
            return values
        if isinstance(values, np.ndarray):
            uploads.append(values.nbytes)
        return cupy.array(values, *args, **named)

    cupy.asarray = asarray
    module("cupyx", empty_pinned=np.empty)
    return cupy


def set_up():
    os.environ["TRITON_INTERPRET"] = "1"
    cupy, patch, launches = install(), pytest.MonkeyPatch(), []
    from cards import Interpreter

    class Card(Interpreter):
        def launch(self, kernel, programs, *args, **options):
            launches.append(kernel)
            if len(launches) in shortages:
                shortages.remove(len(launches))
                raise MemoryError("out of memory on the card")
            super().launch(kernel, programs, *unwrap(args), **options)

    card = Card(patch)
    patch.setattr("xpcluster._kernels.cuda.launch.card_of", lambda array: card)
    return cupy, launches


def streaming():
    """Rows on the host, of which the card holds only a float16 copy; then a card that runs out in mid-fit."""
    cupy, launches = set_up()
    import xpcluster as xc

    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 32)) + 0.6 * rng.standard_normal((3, 32))[rng.integers(3, size=300)]
    options, marks, tight = {"init": X[:3], "tol": 0, "max_iter": 2}, [], 2 * X.nbytes - 1  # Just too little to hold X.
    expected = xc.KMeans(3, backend="numpy", **options).fit(X)

    def check(data, **more):
        model = xc.KMeans(3, **{"backend": "cupy"} | options | more).fit(data)
        np.testing.assert_array_equal(xc._arrays.to_host(model.labels_), expected.labels_)
        np.testing.assert_allclose(model.history_["cost"], expected.history_["cost"], rtol=1e-12)

    check(X, memory_limit=tight, callback=lambda *_: marks.append(sum(uploads)))
    figures = {"share sent in the last iteration": (marks[-1] - marks[-2]) / X.nbytes}
    figures["shortages"] = 0
    for data, limit in ((X, tight), (cupy.asarray(X), None)):
        marks.clear()

        def run_short(*_):
            marks.append(len(launches))
            shortages.extend([len(launches) + 4, len(launches) + 11] if len(marks) == 1 else [])

        check(data, memory_limit=limit, callback=run_short)
        figures["shortages"] += 2 - len(shortages)

    import dask.array as da
    from distributed import Client

    with Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0"):
        chunks = da.from_array(X, (200, 32)).map_blocks(
            lambda chunk: __import__("cupy").asarray(chunk), meta=np.empty((0, 0))
        )
        check(chunks, backend="auto")
        check(da.from_array(X, (len(X) // 2, X.shape[1])))
    return figures


def main():
    cupy, launches = set_up()
    import xpcluster as xc
    from xpcluster._arrays import to_host

    rng = np.random.default_rng(0)
    X, weights = rng.standard_normal((60, 6)).astype(np.float32), rng.integers(0, 3, 60)
    labels, quick = np.arange(60) % 3, {"max_iter": 2, "n_init": 1, "n_swaps": 1, "random_state": 0}
    X[0] = 0  # Under cosine this row ties with every centre, so rounding chooses its label.

    def fitted(make, **options):
        def run(data, backend):
            model = make(3, backend=backend, **quick | options).fit(data, sample_weight=weights)
            restored = pickle.loads(pickle.dumps(model)).set_params(backend="numpy")
            labelled = model.labels_[1:], restored.predict(X)[1:]
            return *labelled, model.cluster_centers_, model.transform(data), model.score(data)

        return run

    jobs = [
        fitted(xc.KMeans, standardize=True),
        fitted(xc.KMeans, init=np.zeros((3, 6)), n_swaps=0, memory_limit=6000),
        fitted(xc.KMeans, metric="manhattan", n_swaps=0),
        fitted(xc.KMeans, metric="cosine"),
        fitted(xc.KMedoids),
        fitted(xc.KMedoids, metric="gower", method="pam"),
        fitted(xc.KMedoids, metric="manhattan", sample_size=20),
        fitted(xc.KMedoids, method="alternate"),
        lambda data, backend: [xc.MiniBatchKMeans(3, max_iter=1, random_state=0, backend=backend).fit(data).labels_],
        lambda data, backend: [xc.pairwise_distances(data, metric="cosine", backend=backend)],
        lambda data, backend: [xc.silhouette_samples(data, labels, sample_weight=weights, backend=backend)],
        lambda data, backend: [xc.davies_bouldin_score(data, labels, backend=backend)],
        lambda data, backend: [xc.choose_k(data, [2, 3], estimator=xc.KMeans(**quick), backend=backend).silhouette],
    ]
    for number, job in enumerate(jobs):
        data, backend = (X, "cupy") if number % 2 else (cupy.asarray(X), "auto")
        results = job(data, backend)
        assert np.ndim(to_host(results[0])) == 0 or number == len(jobs) - 1 or type(results[0]) is type(data)
        for found, expected in zip(results, job(X, "numpy"), strict=True):
            np.testing.assert_allclose(to_host(found), expected, rtol=1e-5, atol=1e-6, err_msg=f"job {number}")

    counts, rows = [], cupy.asarray(rng.standard_normal((500, 6)))
    for iterations in (1, 3):
        del reads[:], launches[:], calls[:]
        xc.KMeans(5, init=rows[:5], max_iter=iterations, tol=0).fit(rows)
        counts.append(np.array([len(reads), len(launches), sum(name not in NO_KERNEL for name in calls)]))
    print(
        json.dumps(
            dict(
                zip(
                    ["host reads per iteration", "kernels per iteration", "CuPy kernels per iteration"],
                    (counts[1] - counts[0]) / 2,
                    strict=True,
                )
            )
        )
    )


if __name__ == "__main__":
    print(json.dumps(streaming())) if "streaming" in sys.argv else main()
