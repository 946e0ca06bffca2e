"""Why a graph cannot be replayed. Each message is a clause that names the construct."""

from speechzoo.errors import CheckpointError


class UnsupportedError(CheckpointError):
    """The interpreter lacks something that the graph uses."""


class InputDependentError(UnsupportedError):
    """The steps that the graph takes depend on its input, so no one path stands for it."""
