"""What all tasks share: a bundle, its graphs, and a way to be compared with the original."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self, get_type_hints

from speechzoo.batch.hosting import HostedLoader
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.location import Source
from speechzoo.bundle.manifest import MAIN_GRAPH
from speechzoo.bundle.providers import Providers
from speechzoo.bundle.session import Backend, Graph, SessionOptions
from speechzoo.errors import BundleError
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.offers import Offer
from speechzoo.tasks.resolver import ModelLoader, resolve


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
        self._origin: tuple[ModelLoader[Self] | HostedLoader, int | None] | None = None

    @classmethod
    def load(
        cls,
        source: Source,
        revision: str | None = None,
        threads: int | None = None,
        providers: Providers = None,
        *,
        lang: str | None = None,
        package: str | None = None,
        processors: str | Sequence[str] | None = None,
    ) -> Self:
        """As `speechzoo.load`, but a bundle for another task is refused."""
        location = resolve(source, revision, lang=lang, package=package, processors=processors)
        return ModelLoader(cls, location, providers).load(threads)

    def opened_by(self, loader: ModelLoader[Self] | HostedLoader, threads: int | None) -> Self:
        """The last step of loading: remember the way here, which is all that a pickle holds."""
        self._origin = (loader, threads)
        if len(self.bundle.manifest.graphs) == 1:  # several are opened as each is first needed
            self.graph(*self.bundle.manifest.graphs)
        return self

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

    def offer(self) -> Offer:
        """The model's part in `speechzoo.tensorflow`, beyond its graphs."""
        return Offer()

    def __reduce__(self) -> tuple[Callable[[int | None], Self], tuple[int | None]]:
        """A pickle holds the model's location and not its weights, which are read again."""
        if self._origin is None:
            raise TypeError("Only a model that runs on onnxruntime can be pickled.")
        loader, threads = self._origin
        return loader.load, (threads,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.bundle.folder)!r})"
