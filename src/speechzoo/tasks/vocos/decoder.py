"""What decoding a whole clip and decoding a stream have in common."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from speechzoo.bundle.session import Array, Graph
from speechzoo.errors import InputError
from speechzoo.tasks.vocos.checks import Codes, Features, as_array
from speechzoo.tasks.vocos.framing import Floats, Framing
from speechzoo.tasks.vocos.settings import VocosSettings


class VocosDecoder:
    """A model's two decoding graphs, and what they accept.

    Attributes:
        input: Checks features, or codes.
        delay: The latency of the stream graph, in samples.
    """

    def __init__(
        self, settings: VocosSettings, graph: Callable[[str], Graph], state_size: int
    ) -> None:
        self.input: Features | Codes
        if settings.mel:
            self.input = Features(settings.input_channels, settings.mel.floor)
        elif settings.codec:
            self.input = Codes(settings.codec)
        self.framing = Framing(settings.n_fft, settings.hop_length, settings.padding)
        self.delay = settings.reach * settings.hop_length + self.framing.margin
        self.state_size = state_size
        self._graph = graph

    def read(self, value: ArrayLike, *, lone_frame: bool = False) -> Array:
        """An array of a shape that this model takes. `lone_frame` admits `[channels]` too."""
        array = as_array(value, self.input.noun)
        if lone_frame and array.ndim == 1:
            array = array[:, None]
        self.input.check_shape(array)
        if not len(array):
            raise InputError(f"The batch of {self.input.noun} is empty. Give at least one item.")
        return array

    def check_length(self, frames: int) -> None:
        if frames < self.framing.min_frames:
            raise InputError(
                f"Too few frames: {frames}, and this model needs at least "
                f"{self.framing.min_frames}. Give longer {self.input.noun}."
            )

    def run(
        self, graph: str, frames: Array, bandwidth_ids: Sequence[int | None], **inputs: ArrayLike
    ) -> dict[str, Array]:
        """Run `model` or `stream` on `[batch, channels, frames]`."""
        inputs[self.input.noun] = frames
        if isinstance(self.input, Codes):
            inputs["bandwidth_id"] = np.array(bandwidth_ids)
        return self._graph(graph).run(**inputs)


def finite(result: Floats) -> Floats:
    if not np.isfinite(result).all():
        raise InputError("The input is so large that the model overflowed. Check its scale.")
    return result
