"""The methods of a Vocos bundle."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from speechzoo.audio import AudioLike, open_audio
from speechzoo.audio.sources import Channel
from speechzoo.batch.steps import ALONE, together
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import MAIN_GRAPH
from speechzoo.bundle.session import Array, Backend, SessionOptions, keep_layer_norms_unfused
from speechzoo.errors import AudioError, BundleError, InputError
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.base import Task
from speechzoo.tasks.offers import ArrayMethod, Offer
from speechzoo.tasks.vocos.decoder import VocosDecoder, finite
from speechzoo.tasks.vocos.framing import Floats, Framing
from speechzoo.tasks.vocos.live import STEP_FRAMES, LiveDecoder, push_batch
from speechzoo.tasks.vocos.options import DecodeOptions
from speechzoo.tasks.vocos.settings import VocosSettings

# All in frames.
_LONGEST_WHOLE = 8192  # a longer clip is streamed, so that memory does not grow with it
_BATCH = 2048  # short clips run together up to this size,
_BATCH_PADDING = 64  # unless that would pad one of them by more than this


@dataclass(frozen=True)
class _Clip:
    frames: Array
    bandwidth_id: int | None


class Vocos(Task):
    """A vocoder. Audio is float32 at `sample_rate`, with a full scale of 1, and is not clipped.

    Attributes:
        hop_length: Samples per frame.
        bandwidths: An EnCodec model's rates in kbps, by id; empty for a mel model.
        lookahead: Frames that a stream must have seen beyond a frame to finish its hop of audio.
    """

    settings: VocosSettings

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        super().__init__(bundle, backend)
        self._decoder = VocosDecoder(self.settings, self.graph, _state_size(bundle))
        self.sample_rate = self.settings.sample_rate
        self.hop_length = self.settings.hop_length
        self.bandwidths = tuple(self.settings.codec.bandwidths if self.settings.codec else ())
        self.lookahead = -(-self._decoder.delay // self.hop_length)

    def features(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        *,
        channel: Channel = None,
        track: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Floats:
        """Log-mel features `[channels, frames]`. Audio at another rate is resampled.

        `start` and `end` choose a stretch of the recording, in seconds.
        """
        pieces = self.stream_features(
            audio, sample_rate, channel=channel, track=track, start=start, end=end
        )
        return np.concatenate(list(pieces), axis=1)

    def stream_features(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        *,
        channel: Channel = None,
        track: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Iterator[Floats]:
        """`features` in pieces and in constant memory, ready for `stream`."""
        mel = self.settings.mel
        if not mel:
            raise InputError(
                "An EnCodec model cannot make features from audio: its bundle has no encoder. "
                "Make codes with EnCodec and decode those, or use a mel model."
            )
        framing = Framing(mel.n_fft, self.hop_length, mel.padding)

        def pieces() -> Iterator[Floats]:
            size = STEP_FRAMES * self.hop_length
            with open_audio(
                audio, sample_rate, channel=channel, track=track, start=start, end=end
            ) as source:
                extract = partial(self._extract, source.name, framing.min_samples)
                yield from framing.blockwise(extract, source.blocks(size, self.sample_rate), size)

        return pieces()

    def resynthesize(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        *,
        channel: Channel = None,
        track: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Floats:
        """Audio to features and back: `[samples]` at the model's rate, in whole hops."""
        features = self.features(
            audio, sample_rate, channel=channel, track=track, start=start, end=end
        )
        return self.decode(features, any_scale=True)

    def decode(self, features: ArrayLike, *, any_scale: bool = False) -> Floats:
        """`[channels, frames]` -> `[samples]`. A leading batch axis is kept.

        Features that are plainly decibels, or lack the logarithm, are refused unless `any_scale`.
        """
        if self.bandwidths:
            raise InputError("An EnCodec model takes codes, not features. Call decode_codes.")
        return self._decode_array(features, DecodeOptions(any_scale=any_scale))

    def decode_codes(
        self, codes: ArrayLike, bandwidth: float | None = None, *, bandwidth_id: int | None = None
    ) -> Floats:
        """EnCodec codes `[codebooks, frames]` -> `[samples]`. A leading batch axis is kept.

        Give `bandwidth` in kbps, or the original's `bandwidth_id`. By default, it is the one that
        has this many codebooks.
        """
        if not self.bandwidths:
            raise InputError("A mel model takes features, not codes. Call decode.")
        return self._decode_array(codes, self._options(bandwidth, bandwidth_id))

    def decode_batch(
        self,
        clips: Iterable[ArrayLike],
        bandwidth: float | None = None,
        *,
        bandwidth_id: int | None = None,
        any_scale: bool = False,
    ) -> list[Floats]:
        """Decode features, or codes, of unequal lengths. Each result is that of the clip alone."""
        options = self._options(bandwidth, bandwidth_id, any_scale)
        checked = []
        for index, value in enumerate(clips):
            try:
                clip = self._check_clip(value, options)
                if clip.frames.ndim != 2:
                    shape = list(clip.frames.shape)
                    raise InputError(f"Give one clip per item, not shape {shape}.")
            except InputError as error:
                raise InputError("Item {index}: {why}", index=index, why=error.message) from None
            checked.append(clip)
        return self._decode_clips(checked)

    def stream(
        self,
        chunks: Iterable[ArrayLike],
        bandwidth: float | None = None,
        *,
        bandwidth_id: int | None = None,
        any_scale: bool = False,
    ) -> Iterator[Floats]:
        """Yield audio as chunks of features, or codes, arrive. Joined, it equals the whole.

        Chunks are as for `LiveDecoder.push`. The last `lookahead` frames come out when they end.
        """
        live = self.live(bandwidth, bandwidth_id=bandwidth_id, any_scale=any_scale)
        if hasattr(chunks, "__array__"):  # one array, whose rows are not chunks
            chunks = [cast(ArrayLike, chunks)]
        for chunk in chunks:
            array = self._decoder.read(chunk, lone_frame=True)
            for start in range(0, array.shape[-1], STEP_FRAMES):
                audio = live.push(array[..., start : start + STEP_FRAMES])
                if audio.size:
                    yield audio
        yield live.close()

    def live(
        self,
        bandwidth: float | None = None,
        *,
        bandwidth_id: int | None = None,
        any_scale: bool = False,
    ) -> LiveDecoder:
        """Start a stream to `push` chunks into, for callers that cannot hand over an iterable."""
        return LiveDecoder(self._decoder, self._options(bandwidth, bandwidth_id, any_scale))

    def push_batch(
        self, streams: Iterable[LiveDecoder], chunks: Iterable[ArrayLike]
    ) -> list[Floats]:
        """Push one chunk to each of several live streams, and return each one's audio.

        Chunks of the same shape share one pass over the weights, which is most of a small chunk's
        cost. Each stream may be at any point of its own clip.
        """
        return push_batch(self._decoder, list(streams), list(chunks))

    def offer(self) -> Offer:
        return Offer(
            {
                "features": ArrayMethod(self.features, (self.settings.input_channels, None)),
                "resynthesize": ArrayMethod(self.resynthesize, (None,)),
            }
        )

    def observe(self, probe: Probe) -> Observation:
        inputs = probe.inputs
        bandwidth_id = inputs.get("bandwidth_id")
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
            case "last_frame":
                return {"floor": self.features(inputs["audio"], self.sample_rate)[:, -1]}
            case "resynthesize":
                return {"resynthesis": self.resynthesize(inputs["audio"], self.sample_rate)}
        raise BundleError(f"Vocos has no call {probe.call!r}. Upgrade speechzoo.")

    @staticmethod
    def tune_session(options: SessionOptions, graph: str) -> None:
        keep_layer_norms_unfused(options)

    def _options(
        self, bandwidth: float | None, bandwidth_id: int | None, any_scale: bool = False
    ) -> DecodeOptions:
        options = DecodeOptions.of(bandwidth, bandwidth_id, any_scale)
        options.check(self.settings)
        return options

    def _extract(self, name: str, min_samples: int, samples: Floats) -> Floats:
        if len(samples) < min_samples:
            raise AudioError(
                "{path} is too short: {count} samples at {rate} Hz. This model needs at least "
                "{least}; give a longer clip.",
                path=name,
                count=len(samples),
                rate=self.sample_rate,
                least=min_samples,
            )
        outputs = self.graph("features").run(waveform=samples[None], lengths=[len(samples)])
        return finite(outputs["features"][0])

    def _check_clip(self, value: ArrayLike, options: DecodeOptions) -> _Clip:
        array = self._decoder.read(value)
        self._decoder.check_length(array.shape[-1])
        bandwidth_id = self._decoder.input.bandwidth_id(array, options)
        return _Clip(self._decoder.input.check_values(array, options), bandwidth_id)

    def _decode_array(self, value: ArrayLike, options: DecodeOptions) -> Floats:
        clip = self._check_clip(value, options)
        if clip.frames.ndim == 2:
            channels, frames = clip.frames.shape
            seconds = frames * self.hop_length / self.sample_rate
            return together(self._decode_together, clip, seconds, ALONE, channels)
        items = [_Clip(frames, clip.bandwidth_id) for frames in clip.frames]
        return np.stack(self._decode_clips(items))

    def _decode_clips(self, clips: Sequence[_Clip]) -> list[Floats]:
        results: dict[int, Floats] = {}
        shapes = [clip.frames.shape for clip in clips]
        for group in _groups(shapes):
            audio = self._decode_together([clips[index] for index in group], shapes[group[0]][0])
            results.update(zip(group, audio, strict=True))
        return [results[index] for index in range(len(clips))]

    def _decode_together(self, clips: Sequence[_Clip], channels: int) -> list[Floats]:
        """One padded batch."""
        lengths = [clip.frames.shape[1] for clip in clips]
        if max(lengths) > _LONGEST_WHOLE:
            streams = (
                self.stream([clip.frames], bandwidth_id=clip.bandwidth_id, any_scale=True)
                for clip in clips
            )
            return [np.concatenate(list(pieces)) for pieces in streams]

        batch = np.zeros((len(clips), channels, max(lengths)), clips[0].frames.dtype)
        for row, clip in enumerate(clips):
            batch[row, :, : lengths[row]] = clip.frames
        bandwidth_ids = [clip.bandwidth_id for clip in clips]
        outputs = self._decoder.run(MAIN_GRAPH, batch, bandwidth_ids, lengths=lengths)
        rows = zip(outputs["waveform"], outputs["waveform_lengths"], strict=True)
        return [finite(waveform[:samples]) for waveform, samples in rows]


def _state_size(bundle: Bundle) -> int:
    graph = bundle.manifest.graphs.get("stream")
    sizes = [port.axes[-1] for port in graph.inputs if port.name == "state"] if graph else []
    if not sizes or not isinstance(sizes[0], int):
        raise BundleError(
            "The bundle {path} lists no stream graph. Export it again.", path=bundle.folder
        )
    return sizes[0]


def _groups(shapes: Sequence[tuple[int, ...]]) -> list[list[int]]:
    """Indices of clips that run as one batch, the longest first in each."""
    groups: list[list[int]] = []
    for index in sorted(range(len(shapes)), key=shapes.__getitem__, reverse=True):
        channels, frames = shapes[index]
        if groups:
            batch_channels, batch_frames = shapes[groups[-1][0]]
            is_similar = channels == batch_channels and batch_frames - frames <= _BATCH_PADDING
            has_room = (len(groups[-1]) + 1) * batch_frames <= _BATCH
            if is_similar and has_room:
                groups[-1].append(index)
                continue
        groups.append([index])
    return groups
