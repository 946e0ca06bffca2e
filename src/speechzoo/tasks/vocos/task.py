"""The verbs of a Vocos bundle."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechzoo.audio import AudioLike, open_audio
from speechzoo.bundle import Bundle
from speechzoo.bundle.probes import Observation, Probe
from speechzoo.bundle.session import Backend
from speechzoo.errors import AudioError, BundleError, InputError
from speechzoo.tasks.base import Task
from speechzoo.tasks.vocos.framing import Framing
from speechzoo.tasks.vocos.inputs import Array, Codes, Features, as_array

Floats = NDArray[np.float32]

# All in frames.
_PIECE = 256  # the most that one step of a stream takes; larger steps fall out of the cache
_LONGEST_WHOLE = 8192  # a longer clip is streamed, so that memory does not grow with it
_BATCH = 2048  # short clips run together up to this size,
_BATCH_PADDING = 64  # unless that would pad one of them by more than this


class Vocos(Task):
    """A vocoder. Audio is float32 at `sample_rate`, with a full scale of 1, and is not clipped.

    Attributes:
        hop_length: Samples per frame.
        bandwidths: An EnCodec model's rates in kbps, by id; empty for a mel model.
        lookahead: Frames that `stream` must have seen beyond a frame to finish its hop of audio.
    """

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        super().__init__(bundle, backend)
        settings, codec = self.settings, self.settings["codec"]
        self.sample_rate: int = settings["sample_rate"]
        self.hop_length: int = settings["hop_length"]
        self.bandwidths: tuple[float, ...] = tuple(codec["bandwidths"]) if codec else ()
        self._input = Codes(codec) if codec else Features(settings["input_channels"])
        self._framing = Framing(settings["n_fft"], self.hop_length, settings["padding"])
        self._delay: int = settings["reach"] * self.hop_length + self._framing.margin
        self.lookahead = -(-self._delay // self.hop_length)

    def features(
        self, audio: AudioLike, sample_rate: int | None = None, *, channel: int | None = None
    ) -> Floats:
        """Log-mel features ``[channels, frames]``. Audio at another rate is resampled."""
        return np.concatenate(list(self.stream_features(audio, sample_rate, channel=channel)), 1)

    def stream_features(
        self, audio: AudioLike, sample_rate: int | None = None, *, channel: int | None = None
    ) -> Iterator[Floats]:
        """`features` in pieces and in constant memory, ready for `stream`."""
        mel = self.settings["mel"]
        if not mel:
            raise InputError(
                "An EnCodec model cannot make features from audio: its bundle has no encoder. "
                "Make codes with EnCodec and decode those, or use a mel model."
            )
        framing = Framing(mel["n_fft"], self.hop_length, mel["padding"])
        return self._extract(framing, audio, sample_rate, channel)

    def resynthesize(
        self, audio: AudioLike, sample_rate: int | None = None, *, channel: int | None = None
    ) -> Floats:
        """Audio to features and back: ``[samples]`` at the model's rate, in whole hops."""
        return self.decode(self.features(audio, sample_rate, channel=channel))

    def decode(self, features: ArrayLike) -> Floats:
        """``[channels, frames]`` -> ``[samples]``. A leading batch axis is kept."""
        if self.bandwidths:
            raise InputError("An EnCodec model takes codes, not features. Call decode_codes.")
        return self._decode_array(features, None, None)

    def decode_codes(
        self, codes: ArrayLike, bandwidth: float | None = None, *, bandwidth_id: int | None = None
    ) -> Floats:
        """EnCodec codes ``[codebooks, frames]`` -> ``[samples]``. A leading batch axis is kept.

        Give ``bandwidth`` in kbps, or the original's ``bandwidth_id``. By default, it is the one
        that has this many codebooks.
        """
        if not self.bandwidths:
            raise InputError("A mel model takes features, not codes. Call decode.")
        return self._decode_array(codes, bandwidth, bandwidth_id)

    def decode_batch(
        self,
        clips: Iterable[ArrayLike],
        bandwidth: float | None = None,
        *,
        bandwidth_id: int | None = None,
    ) -> list[Floats]:
        """Decode features, or codes, of unequal lengths. Each result is that of the clip alone."""
        arrays, conditions = [], []
        for index, clip in enumerate(clips):
            try:
                array, condition = self._check_clip(clip, bandwidth, bandwidth_id)
                if array.ndim != 2:
                    raise InputError(f"Give one clip per item, not shape {list(array.shape)}.")
            except InputError as error:
                raise InputError(f"Item {index}: {error}") from None
            arrays.append(array)
            conditions.append(condition)
        return self._decode_clips(arrays, conditions)

    def stream(
        self,
        chunks: Iterable[ArrayLike],
        bandwidth: float | None = None,
        *,
        bandwidth_id: int | None = None,
    ) -> Iterator[Floats]:
        """Yield audio as chunks of features, or codes, arrive. Joined, it equals the whole.

        A chunk is ``[channels, frames]`` with any number of frames, or one frame ``[channels]``.
        A leading batch axis is kept. The last `lookahead` frames come out when ``chunks`` ends.
        """
        if hasattr(chunks, "shape"):  # one array, whose rows are not chunks
            chunks = [as_array(chunks, self._input.noun)]
        inputs: dict[str, Array] = {}
        layout: tuple[int, ...] = ()
        received = emitted = 0

        def step(frames: Array, real: int) -> Floats:
            inputs[self._input.noun] = frames
            inputs["lengths"] = np.full(len(frames), real)
            outputs = self.graph("stream").run(**inputs)
            inputs["state"] = outputs["next_state"]
            early = max(0, self._delay - received * self.hop_length)
            return _finite(outputs["waveform"][:, early:]).reshape(*layout[:-1], -1)

        for chunk in chunks:
            array = as_array(chunk, self._input.noun)
            array = array[:, None] if array.ndim == 1 else array
            self._check_shape(array)
            if not layout:
                layout = array.shape[:-1]
                condition = self._input.condition(array, bandwidth, bandwidth_id)
                inputs = self._start(len(array) if array.ndim == 3 else 1, condition)
            if array.shape[:-1] != layout:
                raise InputError(
                    f"The chunk at frame {received} has shape {list(array.shape)}, but the stream "
                    f"began with {[*layout]} before the frames. Only the frames may vary."
                )
            for start in range(0, array.shape[-1], _PIECE):
                piece = self._input.check_values(array[..., start : start + _PIECE], received)
                audio = step(piece.reshape(-1, *piece.shape[-2:]), piece.shape[-1])
                received += piece.shape[-1]
                emitted += audio.shape[-1]
                if audio.size:
                    yield audio

        self._check_length(received)
        total = self._framing.samples(received)
        flush = -(-(self._delay + total) // self.hop_length) - received
        last = inputs[self._input.noun]
        yield step(np.zeros_like(last, shape=(*last.shape[:2], flush)), 0)[..., : total - emitted]

    def observe(self, probe: Probe) -> Observation:
        inputs, bandwidth_id = probe.inputs, probe.inputs.get("bandwidth_id")
        match probe.call:
            case "decode" if self.bandwidths:
                return {"waveform": self.decode_codes(inputs["frames"], bandwidth_id=bandwidth_id)}
            case "decode":
                return {"waveform": self.decode(inputs["frames"])}
            case "decode_batch":
                return {"waveform": self.decode_batch(inputs["frames"], bandwidth_id=bandwidth_id)}
            case "stream":
                pieces = self.stream(inputs["chunks"], bandwidth_id=bandwidth_id)
                return {"streamed_waveform": np.concatenate(list(pieces))}
            case "features":
                return {"mel": np.exp(self.features(inputs["audio"], self.sample_rate))}
            case "resynthesize":
                return {"resynthesis": self.resynthesize(inputs["audio"], self.sample_rate)}
        raise BundleError(f"Vocos has no call {probe.call!r}. Upgrade speechzoo.")

    def _extract(
        self, framing: Framing, audio: AudioLike, sample_rate: int | None, channel: int | None
    ) -> Iterator[Floats]:
        with open_audio(audio, sample_rate, channel=channel) as source:

            def extract(samples: Array) -> Array:
                if len(samples) < framing.min_samples:
                    raise AudioError(
                        f"{source.name} is too short: {len(samples)} samples at {self.sample_rate} "
                        f"Hz. This model needs at least {framing.min_samples}; give a longer clip."
                    )
                outputs = self.graph("features").run(waveform=samples[None], lengths=[len(samples)])
                return _finite(outputs["features"][0])

            size = _PIECE * self.hop_length
            yield from framing.blockwise(extract, source.blocks(size, self.sample_rate), size)

    def _decode_array(self, value: ArrayLike, bandwidth: Any, bandwidth_id: Any) -> Floats:
        array, condition = self._check_clip(value, bandwidth, bandwidth_id)
        if array.ndim == 2:
            return self._decode_clips([array], [condition])[0]
        return np.stack(self._decode_clips(list(array), [condition] * len(array)))

    def _decode_clips(
        self, clips: Sequence[Array], conditions: Sequence[int | None]
    ) -> list[Floats]:
        results: dict[int, Floats] = {}
        for group in _groups([clip.shape for clip in clips]):
            longest, condition = clips[group[0]], conditions[group[0]]
            if longest.shape[1] > _LONGEST_WHOLE:
                pieces = self.stream([longest], bandwidth_id=condition)
                results[group[0]] = np.concatenate(list(pieces))
                continue
            frames = np.zeros((len(group), *longest.shape), longest.dtype)
            lengths = [clips[index].shape[1] for index in group]
            for row, index in enumerate(group):
                frames[row, :, : lengths[row]] = clips[index]
            inputs = {self._input.noun: frames, **_bandwidth_input(len(group), condition)}
            outputs = self.graph().run(lengths=lengths, **inputs)
            for row, index in enumerate(group):
                results[index] = _finite(
                    outputs["waveform"][row, : outputs["waveform_lengths"][row]]
                )
        return [results[index] for index in range(len(clips))]

    def _start(self, batch: int, condition: int | None) -> dict[str, Array]:
        ports = {port.name: port for port in self.bundle.manifest.graphs["stream"].inputs}
        state = np.zeros((batch, int(ports["state"].axes[1])), np.float32)
        return {"state": state, **_bandwidth_input(batch, condition)}

    def _check_clip(
        self, value: ArrayLike, bandwidth: Any, bandwidth_id: Any
    ) -> tuple[Array, int | None]:
        array = as_array(value, self._input.noun)
        self._check_shape(array)
        self._check_length(array.shape[-1])
        condition = self._input.condition(array, bandwidth, bandwidth_id)
        return self._input.check_values(array), condition

    def _check_shape(self, array: Array) -> None:
        self._input.check_shape(array)
        if not len(array):
            raise InputError(f"The batch of {self._input.noun} is empty. Give at least one item.")

    def _check_length(self, frames: int) -> None:
        if frames < (least := self._framing.min_frames):
            raise InputError(
                f"Too few frames: {frames}, and this model needs at least {least}. "
                f"Give longer {self._input.noun}."
            )


def _groups(shapes: Sequence[tuple[int, ...]]) -> list[list[int]]:
    """Indices of clips that run as one batch, the longest first in each."""
    groups: list[list[int]] = []
    for index in sorted(range(len(shapes)), key=shapes.__getitem__, reverse=True):
        if groups:
            rows, frames = shapes[groups[-1][0]]
            similar = shapes[index][0] == rows and frames - shapes[index][1] <= _BATCH_PADDING
            if similar and (len(groups[-1]) + 1) * frames <= _BATCH:
                groups[-1].append(index)
                continue
        groups.append([index])
    return groups


def _bandwidth_input(batch: int, condition: int | None) -> dict[str, Array]:
    return {} if condition is None else {"bandwidth_id": np.full(batch, condition)}


def _finite(result: Floats) -> Floats:
    if not np.isfinite(result).all():
        raise InputError("The input is so large that the model overflowed. Check its scale.")
    return result
