"""What all tasks share: a bundle, its graphs, and a way to be compared with the original."""

import threading
from abc import ABC, abstractmethod
from typing import Any

from speechzoo.bundle import MAIN_GRAPH, Bundle
from speechzoo.errors import BundleError
from speechzoo.probes import Observation, Probe
from speechzoo.session import Backend, Graph


class _Settings(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        raise BundleError(f"The manifest lacks the setting {key!r}. Export the bundle again.")


class Task(ABC):
    """A model with plain verbs. It keeps no state between calls, and owns its sessions."""

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        self.bundle = bundle
        self.settings: dict[str, Any] = _Settings(bundle.manifest.settings)
        self._backend = backend
        self._graphs: dict[str, Graph] = {}
        self._lock = threading.Lock()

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
        """Run a probe through the public verbs and name the results as the reference does.

        Probes come from bundles, so ``probe.call`` is matched against fixed names and is never
        looked up as an attribute.
        """

    @staticmethod  # noqa: B027 (an optional hook)
    def tune_session(options: Any, graph: str) -> None:
        """Adjust ``onnxruntime.SessionOptions`` before the named graph is opened."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.bundle.folder)!r})"
