"""How a network declares the graphs that it exports."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from torch import Tensor, nn

__all__ = ["GraphSpec", "Input", "Network", "Output"]

Axes = Sequence[str | int]
"""A whole word for each dynamic axis and a size for each fixed one; empty for a scalar.

Within one graph, axes of the same name must always have the same size.
"""


@dataclass(frozen=True)
class Input:
    """An input, with the example that is traced. Its dynamic axes must be 2 or longer."""

    name: str
    example: Tensor
    axes: Axes
    doc: str = ""


@dataclass(frozen=True)
class Output:
    name: str
    axes: Axes
    doc: str = ""


@dataclass(frozen=True)
class GraphSpec:
    """One ONNX file.

    Attributes:
        name: The file's stem; ``model`` for a network's main graph.
        module: Takes the inputs in order, and returns a tensor or a tuple in the outputs' order.
        metadata: What a user of the lone file must know. It goes into ``metadata_props``.
    """

    name: str
    module: nn.Module
    inputs: Sequence[Input]
    outputs: Sequence[Output]
    metadata: Mapping[str, str] = field(default_factory=dict)


class Network(nn.Module, ABC):
    """A module that knows its graphs, and nothing of files or configuration."""

    @abstractmethod
    def graphs(self) -> Sequence[GraphSpec]:
        """The graphs to export. Called once, in evaluation mode, after the weights are loaded."""

    def use_int8(self) -> None:
        """Choose the layers that compute in integers, for a recipe that has `tolerances_int8`.

        Called before `graphs`, and perhaps before the weights are loaded. See `layers.int8`.

        Raises:
            NotImplementedError: There are no such layers. The message says why.
        """
        raise NotImplementedError("it has no use_int8 method")
