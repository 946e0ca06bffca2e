"""What all tasks share: a bundle, its graphs, and a way to be compared with the original."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, get_type_hints

from speechzoo.bundle.blueprint import Blueprint
from speechzoo.bundle.finding import Source
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import MAIN_GRAPH
from speechzoo.bundle.session import Backend, Graph, OnnxBackend, Providers, SessionOptions
from speechzoo.errors import BundleError
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.finding import locate, open_bundle
from speechzoo.tasks.ready import blueprint_of, prepare_same
from speechzoo.tasks.registry import task_class


class Task(ABC):
    """A model with plain methods. It keeps no state between calls, and owns its sessions."""

    settings: Any
    """The manifest's settings. A family annotates this with its own record, and gets that."""

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        self.bundle = bundle
        self.settings = bundle.settings(get_type_hints(type(self))["settings"])
        self._backend = backend
        self._graphs: dict[str, Graph] = {}
        self._lock = threading.Lock()

    @classmethod
    def load(
        cls,
        source: Source,
        revision: str | None = None,
        threads: int | None = None,
        providers: Providers = None,
    ) -> Self:
        """As `speechzoo.load`, but a bundle for another task is refused."""
        if isinstance(found := locate(source, revision), Blueprint):  # before any download
            cls._subclass_for(found.recipe.task, source)
        bundle = open_bundle(source, revision)
        task = cls._subclass_for(bundle.manifest.task, source)
        bundle.check(bundle.manifest.runtime_files)
        model = task(bundle, OnnxBackend(bundle, threads, providers, task.tune_session))
        if len(bundle.manifest.graphs) == 1:  # several graphs are opened as each is first needed
            model.graph(*bundle.manifest.graphs)
        return model

    @classmethod
    def _subclass_for(cls, name: str, source: Source) -> type[Self]:
        task = task_class(name)
        if not issubclass(task, cls):
            raise BundleError(
                f"{source} is a {name} bundle, which {cls.__name__} cannot run. "
                f"Open it with {task.__name__}.load, or give another bundle."
            )
        return task

    def graph(self, name: str = MAIN_GRAPH) -> Graph:
        """One of the bundle's graphs, opened on first use."""
        with self._lock:
            if name not in self._graphs:
                if name not in self.bundle.manifest.graphs:
                    raise BundleError(
                        f"The bundle {self.bundle.folder} has no graph {name!r}, only "
                        f"{', '.join(self.bundle.manifest.graphs)}."
                    )
                self._graphs[name] = self._backend(name)
            return self._graphs[name]

    @abstractmethod
    def observe(self, probe: Probe) -> Observation:
        """Run a probe through the public methods and name the results as the reference does.

        Probes come from bundles, so `probe.call` is matched against fixed names and is never
        looked up as an attribute.
        """

    @staticmethod  # noqa: B027 (an optional hook)
    def tune_session(options: SessionOptions, graph: str) -> None:
        """Adjust onnxruntime's options before the named graph is opened."""

    def __reduce__(self) -> tuple[Callable[..., "Task"], tuple[object, ...]]:
        """A pickle holds the bundle's place and not its weights, which are read again.

        For a ready model it holds the name, so that any machine can prepare its own copy.
        """
        backend = self._backend
        if not isinstance(backend, OnnxBackend):
            raise TypeError("Only a model that runs on onnxruntime can be pickled.")
        if blueprint := blueprint_of(self.bundle):
            same = (blueprint.name, blueprint.key)
            return _unpickle_ready, (*same, backend.threads, backend.providers)
        folder, fingerprint = self.bundle.folder.absolute(), self.bundle.manifest.fingerprint
        return _unpickle, (folder, fingerprint, backend.threads, backend.providers)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.bundle.folder)!r})"


def _unpickle_ready(name: str, key: str, threads: int | None, providers: Providers) -> Task:
    return Task.load(prepare_same(name, key).folder, threads=threads, providers=providers)


def _unpickle(folder: Path, fingerprint: str, threads: int | None, providers: Providers) -> Task:
    model = Task.load(folder, threads=threads, providers=providers)
    if model.bundle.manifest.fingerprint != fingerprint:
        raise BundleError(f"{folder} has changed since this model was pickled. Load it again.")
    return model
