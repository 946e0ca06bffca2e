"""The task for a user's own model: the graph's arrays, with nothing around them."""

from numpy.typing import ArrayLike

from speechzoo.bundle.session import Array
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.base import Task

__all__ = ["Generic"]


class Generic(Task):
    def run(self, /, **arrays: ArrayLike) -> dict[str, Array]:
        """Run the main graph on its named inputs, and return its named outputs."""
        return self.graph().run(**arrays)

    def observe(self, probe: Probe) -> Observation:
        return self.run(**probe.inputs)
