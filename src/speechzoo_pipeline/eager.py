"""A network in place of its graphs, so that a task can run on PyTorch to locate a fault."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from numpy.typing import ArrayLike

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import GraphInfo
from speechzoo.bundle.session import Array, prepare_inputs
from speechzoo.tasks import Task
from speechzoo.tasks.registry import task_class
from speechzoo_models.graph import GraphSpec


@dataclass(frozen=True)
class _EagerGraph:
    spec: GraphSpec
    info: GraphInfo

    def run(self, /, **arrays: ArrayLike) -> dict[str, Array]:
        checked = prepare_inputs(self.info, arrays)
        inputs = [torch.from_numpy(array.copy()) for array in checked.values()]
        with torch.no_grad():
            result = self.spec.module.eval()(*inputs)
        outputs = [result] if isinstance(result, torch.Tensor) else result
        return {
            port.name: tensor.detach().numpy()
            for port, tensor in zip(self.spec.outputs, outputs, strict=True)
        }


def eager_task(bundle: Bundle, specs: Sequence[GraphSpec]) -> Task:
    """The bundle's own task class, with each graph run by the module that it was traced from."""
    graphs = {spec.name: _EagerGraph(spec, bundle.manifest.graphs[spec.name]) for spec in specs}
    task: Task = task_class(bundle.manifest.task)(bundle, graphs.__getitem__)
    return task
