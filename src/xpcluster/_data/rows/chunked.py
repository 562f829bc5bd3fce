"""Rows in a Dask array, on the workers of Dask's distributed scheduler.

Each chunk is `ResidentRows` to its worker. Its state stays there as a future; a scan sends out the shared arrays and
gets the combined result. Dask keeps the recipe of every state, so it can rebuild those that a lost worker held.
"""

import itertools
import operator
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import array_api_compat as compat
import numpy as np

from xpcluster._data.rows.base import Result, Rows, State
from xpcluster._data.rows.budget import Budget
from xpcluster._data.rows.graph import Graph
from xpcluster._data.rows.resident import ResidentRows
from xpcluster._data.rows.states import BlockStates
from xpcluster._data.rows.stored import as_declared, empty_rows
from xpcluster._data.rows.streamed import local_rows
from xpcluster._kernels.protocol import Kernels
from xpcluster._kernels.transform import Transform
from xpcluster._utils.arrays import Array, HostArray, asarray_like, take_rows, to_host

FAN_IN = 16  # Results are combined on the workers, this many at a time, until no more than this many are left.
GATHER_BYTES = 32 << 20


@dataclass(frozen=True)
class WorkerSettings:
    """What a worker needs to see its chunk as rows."""

    kernels_for: Callable[[str, int], Kernels]
    budget: Budget  # For one thread, with the cache of all chunks together.
    on_cards: bool
    transform: Transform = field(default_factory=Transform)

    @contextmanager
    def template_for(self, chunk: Array) -> Iterator[Array]:
        """An array on the device that works on the chunk, which is the current one meanwhile."""
        if not self.on_cards:
            yield np.empty(0)
            return
        import cupy

        with chunk.device if compat.is_cupy_array(chunk) else nullcontext():  # A thread begins on the first card.
            yield cupy.empty(0)


@dataclass(frozen=True)
class ChunkedRows(Rows):
    client: Any
    chunks: list[Any]  # Futures, of those that are not empty.
    edges: list[int]  # Their first rows, and n.
    weights: list[Any] | None
    setting: WorkerSettings
    client_rows: ResidentRows  # No rows, but all else that samples and centres need on the client.
    last_futures: list[Any] = field(default_factory=list)  # The last scan's futures.

    @classmethod
    def of(
        cls, client: Any, X: Any, weights: HostArray | None, setting: WorkerSettings, client_rows: ResidentRows
    ) -> Rows:
        from distributed import futures_of

        held = client.persist(X.rechunk({1: -1}))
        by_key = {future.key: future for future in futures_of(held)}
        keys = [key for (key,), size in zip(held.__dask_keys__(), held.chunks[0], strict=True) if size]
        edges = [0, *itertools.accumulate(int(size) for size in held.chunks[0] if size)]
        rows = cls(client, [by_key[key] for key in keys], edges, None, setting, client_rows)
        return rows.view(rows.transform, weights)

    def __post_init__(self) -> None:
        local = self.client_rows
        vars(self).update(
            d=local.d, transform=local.transform, budget=local.budget, template=local.template, kernels=local.kernels
        )
        vars(self).update(n=self.edges[-1], xp=np, unweighted=self.weights is None, remote=True)

    def scan(
        self,
        step: Callable[..., tuple[Result, Any]],
        combine: Callable[[Result, Result], Result],
        state: State,
        *shared: Any,
    ) -> tuple[Result, State]:
        graph, nothing = Graph(step.__name__), [None] * len(self.chunks)
        common = graph.add(
            "shared", partial(_same, (self.setting, self.n, self.client_rows.data, step, combine, shared))
        )
        spans = itertools.starmap(range, itertools.pairwise(self.edges))
        places = zip(self.chunks, self.weights or nothing, spans, state or nothing, strict=True)
        outcomes = [graph.add("scan", _scan, common, *place) for place in places]
        results = [graph.add("result", _result, outcome) for outcome in outcomes]
        while len(results) > FAN_IN:
            groups = (results[begin : begin + FAN_IN] for begin in range(0, len(results), FAN_IN))
            results = [graph.add("combine", _combined, combine, *group) for group in groups]
        futures = graph.start(self.client, results + outcomes)
        # Letting futures go is a message, after which the client sends nothing for 10 ms. So it waits for this graph.
        self.last_futures[:] = [state, futures[: len(results)]]
        return reduce(combine, self.client.gather(futures[: len(results)])), futures[len(results) :]

    def collect(self, state: State) -> Array:
        import dask.array as da

        graph = Graph("collect")
        parts = [graph.add("part", _collected, outcome) for outcome in state]
        *futures, sample = graph.start(self.client, [*parts, graph.add("sample", _no_rows, parts[0])])
        dtype, tail = sample.result()
        name = f"xpcluster-{uuid.uuid4().hex}"
        layer = {(name, i, *[0] * len(tail)): future for i, future in enumerate(futures)}
        sizes = tuple(np.diff(self.edges).tolist()), *((size,) for size in tail)
        return da.Array(layer, name, sizes, dtype=dtype)

    def distribute(self, values: HostArray) -> State:
        return self._parts(values, partial(_as_states, self.setting))

    def take(self, indices: HostArray) -> Array:
        return self.transform.apply(self._gather(indices, 1 << 62))

    def subset(self, indices: HostArray, weights: HostArray | None = None, gather: bool = True) -> Rows:
        """Return some of the rows. Gathered ones come to the client: short passes on workers would be all waiting."""
        if not gather:
            chunks, sizes = self._pick(indices, _rows_of)
            rows = replace(self, chunks=chunks, edges=[0, *itertools.accumulate(sizes)], weights=None)
            return rows.view(self.transform, weights)
        room = self.budget.cache_bytes
        data = self._gather(indices, room // 2)
        budget = replace(self.budget, cache_bytes=room - (data.nbytes if data.base is None else 0))
        return local_rows(data, weights, self.kernels, budget, template=self.template, transform=self.transform)

    def view(self, transform: Transform, weights: HostArray | None = None) -> Rows:
        setting, client_rows = (
            replace(self.setting, transform=transform),
            replace(self.client_rows, transform=transform),
        )
        parts = self.weights if weights is None else self._parts(weights, _same)
        return replace(self, setting=setting, client_rows=client_rows, weights=parts)

    def of_points(self, points: Array) -> Rows:
        return self.client_rows.of_points(points)

    def _parts(self, values: HostArray, function: Callable[..., Any]) -> list[Any]:
        """`function(part, chunk)` for each chunk's part of the values, run where that chunk is."""
        graph, parts = Graph("distribute"), np.split(values, self.edges[1:-1])
        tasks = [
            graph.add("part", partial(function, part), chunk) for part, chunk in zip(parts, self.chunks, strict=True)
        ]
        return graph.start(self.client, tasks)

    def _gather(self, index: HostArray, room: int) -> HostArray:
        empty = self.client_rows.data
        out, order = empty_rows(len(index), empty.shape[1], empty.dtype, room), np.argsort(index, stable=True)
        size = max(1, min(GATHER_BYTES, self.budget.scratch) // (empty.shape[1] * empty.itemsize))
        for begin in range(0, len(index), size):
            places = order[begin : begin + size]
            out[places] = np.concatenate(self.client.gather(self._pick(index[places], _host_rows_of)[0]))
        return out

    def _pick(self, ascending: HostArray, function: Callable[..., Any]) -> tuple[list[Any], list[int]]:
        """`function(index, chunk)` for each chunk that has any of these rows, and how many it has."""
        graph, parts = Graph("take"), np.split(ascending, np.searchsorted(ascending, self.edges[1:-1]))
        wanted = [place for place in zip(parts, self.edges, self.chunks, strict=False) if len(place[0])]
        tasks = [graph.add("rows", partial(function, part - edge), chunk) for part, edge, chunk in wanted]
        return graph.start(self.client, tasks), [len(part) for part, _, _ in wanted]


def _same(value: Any, *_: Any) -> Any:
    return value


def _scan(
    common: tuple[Any, ...], chunk: Array, weights: HostArray | None, span: range, before: Any
) -> tuple[Any, BlockStates]:
    setting, n, empty, step, combine, shared = common
    data = as_declared(chunk, span.start, (len(span), empty.shape[1]), empty.dtype)
    budget = replace(setting.budget, cache_bytes=setting.budget.cache_bytes * data.shape[0] // n, failed_sizes=[])
    with setting.template_for(data) as template:
        kernels = setting.kernels_for("cupy" if setting.on_cards else "numpy", empty.shape[1])
        there = partial(_moved, partial(asarray_like, template) if setting.on_cards else _same)
        data = data if setting.on_cards else to_host(data)
        rows = local_rows(
            data, there(weights), kernels, budget, template, transform=setting.transform, first=span.start
        )
        # The earlier state must stay good, since Dask may run this again.
        result, states = rows.scan(step, combine, before and before[1].fork(), *there(shared))
        return _moved(to_host, result), states


def _moved(move: Callable[[Array], Array], value: Any) -> Any:
    """The value with all its arrays moved."""
    if isinstance(value, dict):
        return {key: _moved(move, part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(_moved(move, part) for part in value)
    return move(value) if isinstance(value, np.ndarray) or compat.is_cupy_array(value) else value


_result = operator.itemgetter(0)


def _combined(combine: Callable[[Any, Any], Any], *results: Any) -> Any:
    return reduce(combine, results)


def _collected(outcome: tuple[Any, BlockStates]) -> HostArray:
    return to_host(outcome[1].collect())


def _no_rows(part: HostArray) -> tuple[Any, tuple[int, ...]]:
    return part.dtype, part.shape[1:]


def _as_states(setting: WorkerSettings, values: HostArray, chunk: Array) -> tuple[None, BlockStates]:
    with setting.template_for(chunk) as template:
        return None, BlockStates(len(values), asarray_like(template, values))


def _rows_of(index: HostArray, chunk: Array) -> Array:
    if not compat.is_cupy_array(chunk):
        return take_rows(to_host(chunk), index)
    with chunk.device:
        return take_rows(chunk, asarray_like(chunk, index))


def _host_rows_of(index: HostArray, chunk: Array) -> HostArray:
    return to_host(_rows_of(index, chunk))
