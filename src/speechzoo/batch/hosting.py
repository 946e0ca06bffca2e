"""One model on a provider, for all the workers of a machine.

A worker is then a *guest*. It decodes and does all else that needs no graph, with a model that
holds no weights. The calls of its batch go to the *host*, the process that started it.
"""

import pickle
import threading
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import ArrayLike

from speechzoo.batch.steps import ALONE, ON_A_PROVIDER, answer_calls, together
from speechzoo.bundle.session import Array, Graph

is_guest: ContextVar[bool] = ContextVar("is_guest", default=False)
_host: ContextVar["Host"] = ContextVar("host")


class _OneModel(Protocol):
    @property
    def identity(self) -> str: ...

    def load(self, threads: int | None) -> Any: ...


class Host:
    """Answers its guests' calls, one guest at a time. A model is loaded when first called."""

    def __init__(self) -> None:
        self.models: dict[str, Any] = {}
        self._lock = threading.Lock()

    def answer(self, pickled_calls: bytes) -> bytes:
        with self._lock:
            token = _host.set(self)
            try:
                calls = pickle.loads(pickled_calls)
            finally:
                _host.reset(token)
            return pickle.dumps(answer_calls(calls, ON_A_PROVIDER))


@dataclass(frozen=True)
class HostedLoader:
    """The loader of a guest's model. That model, and its graphs, unpickle as the host's own."""

    loader: _OneModel

    def load(self, threads: int | None) -> Any:
        models, identity = _host.get().models, self.loader.identity
        if identity not in models:
            models[identity] = self.loader.load(threads)
        return models[identity]


@dataclass(frozen=True, eq=False)
class HostedGraph:
    """Stands for a graph in a guest. Every run of it is a step, so it too reaches the host."""

    loader: HostedLoader
    threads: int | None
    name: str

    def run(self, /, **arrays: ArrayLike) -> dict[str, Array]:
        return together(_run_each, arrays, 0, ALONE, self)

    def __reduce__(self) -> tuple[object, ...]:
        return _hosts_graph, (self.loader, self.threads, self.name)


def _hosts_graph(loader: HostedLoader, threads: int | None, name: str) -> Graph:
    graph: Graph = loader.load(threads).graph(name)
    return graph


def _run_each(feeds: Sequence[Mapping[str, ArrayLike]], graph: Graph) -> list[dict[str, Array]]:
    return [graph.run(**arrays) for arrays in feeds]
