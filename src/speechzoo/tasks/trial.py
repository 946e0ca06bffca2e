"""A provider other than the CPU's must give a bundle's stored answers before it gives any other."""

import logging
from collections.abc import Callable

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.parity import replay, worst
from speechzoo.bundle.providers import Providers, shortcuts, without_shortcuts
from speechzoo.bundle.session import Backend, OnnxBackend, OnnxGraph
from speechzoo.errors import ProviderError
from speechzoo.notices import collect_warnings, warn
from speechzoo.tasks.registry import task_class

logger = logging.getLogger(__name__)


def proven_backend(
    bundle: Bundle, providers: Providers, backend_on: Callable[[Providers], OnnxBackend]
) -> Backend:
    """The very sessions that passed. No verdict is stored, since a driver may change any day.

    Whoever asks for less precise arithmetic gets it, and is told what it costs. The provider must
    first pass without it, so that a fault cannot hide behind that request.
    """
    name, exact = bundle.manifest.name, backend_on(without_shortcuts(providers))
    graphs = exact.open_all()
    if misses := _misses(bundle, graphs):
        raise ProviderError(
            f"{name} does not give its stored answers on {exact.title}, so no result from there "
            f"could be trusted: {misses}. Leave out the provider to run on the CPU, or try "
            "another version of onnxruntime or of the device's driver."
        )
    if asked := shortcuts(providers):
        graphs.clear()  # The device may not have room for both.
        graphs = backend_on(providers).open_all()
        if misses := _misses(bundle, graphs):
            warn(f"With {' and '.join(asked)}, as you asked, {name} is approximate: {misses}.")

    proven = {key: graph for key, graph in graphs.items() if graph.has_run}
    for key in sorted(graphs.keys() - proven.keys()):
        logger.warning(f"No probe of {name} reaches its graph {key!r}, which stays on the CPU.")
    on_cpu = backend_on(None)
    return lambda key: proven.get(key) or on_cpu(key)


def _misses(bundle: Bundle, graphs: dict[str, OnnxGraph]) -> str:
    """The worst miss of each quantity. Empty if there is none."""
    task = task_class(bundle.manifest.task)(bundle, graphs.__getitem__)
    with collect_warnings():  # They are about the probes, and not about the user's input.
        deviations = worst(replay(task))
    return "; ".join(str(deviation) for deviation in deviations if not deviation.passed)
