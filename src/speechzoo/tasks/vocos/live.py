"""Decoding frames as they arrive: one stream, or several through one call."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from speechzoo.bundle.session import Array
from speechzoo.errors import InputError, SpeechZooError
from speechzoo.tasks.vocos.decoder import VocosDecoder, finite
from speechzoo.tasks.vocos.framing import Floats
from speechzoo.tasks.vocos.options import DecodeOptions

STEP_FRAMES = 256
"""The most that one call of the graph takes of a stream. Larger steps fall out of the cache."""


class LiveDecoder:
    """One stream of features or codes, from `Vocos.live`. It belongs to one thread at a time."""

    def __init__(self, decoder: VocosDecoder, options: DecodeOptions) -> None:
        self._decoder = decoder
        self._options = options
        self._received = 0  # frames
        self._closed = False

        # The first chunk settles these.
        self._no_frames: Array | None = None  # `[..., channels, 0]`
        self._bandwidth_id: int | None = None
        self._state: Floats = np.zeros((0, decoder.state_size), np.float32)

    def push(self, chunk: ArrayLike) -> Floats:
        """The audio that `chunk` completes, which is empty until the look-ahead has arrived.

        A chunk is `[channels, frames]` with any number of frames, or one frame `[channels]`. A
        leading batch axis is kept. A chunk that is refused leaves the stream as it was.
        """
        with _all_or_nothing([self]):
            [audio] = _advance([self], [self._check(chunk)])
        return audio

    def close(self) -> Floats:
        """End the stream, and return the audio that was held back."""
        self._check_open()
        self._decoder.check_length(self._received)
        assert self._no_frames is not None
        self._closed = True

        delay, framing = self._decoder.delay, self._decoder.framing
        returned = max(0, self._received * framing.hop - delay)
        total = framing.samples(self._received)
        missing_frames = -(-(delay + total) // framing.hop) - self._received
        shape = (*self._no_frames.shape[:-1], missing_frames)
        [audio] = _step([self], [np.zeros(shape, self._no_frames.dtype)], ended=True)
        return audio[..., : total - returned]

    def _check_open(self) -> None:
        if self._closed:
            raise InputError("This stream is closed. Start another with live().")

    def _check(self, chunk: ArrayLike) -> Array:
        """The chunk as the graph takes it."""
        self._check_open()
        array = self._decoder.read(chunk, lone_frame=True)
        if self._no_frames is None:
            self._decoder.input.bandwidth_id(array, self._options)
        elif array.shape[:-1] != self._no_frames.shape[:-1]:
            raise InputError(
                f"The chunk at frame {self._received} has shape {list(array.shape)}, but the "
                f"stream began with {list(self._no_frames.shape[:-1])} before the frames. Only "
                "the frames may vary."
            )
        if not array.size:
            return array
        return self._decoder.input.check_values(array, self._options, self._received)

    def _begin(self, chunk: Array) -> None:
        self._no_frames = chunk[..., :0].copy()
        self._bandwidth_id = self._decoder.input.bandwidth_id(chunk, self._options)
        rows = len(chunk) if chunk.ndim == 3 else 1
        self._state = np.zeros((rows, self._decoder.state_size), np.float32)


def push_batch(
    decoder: VocosDecoder, streams: Sequence[LiveDecoder], chunks: Sequence[ArrayLike]
) -> list[Floats]:
    """Push a chunk to each stream. If any chunk is refused, no stream has moved."""
    if len(streams) != len(chunks):
        raise InputError(f"There are {len(chunks)} chunks for {len(streams)} streams. Match them.")
    arrays = []
    for index, (stream, chunk) in enumerate(zip(streams, chunks, strict=True)):
        try:
            if not isinstance(stream, LiveDecoder) or stream._decoder is not decoder:
                raise InputError("It is not from this model's live().")
            if stream in streams[:index]:
                raise InputError("It is listed twice. Join its chunks into one.")
            arrays.append(stream._check(chunk))
        except InputError as error:
            raise InputError("Stream {index}: {why}", index=index, why=error.message) from None

    by_shape: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, array in enumerate(arrays):
        by_shape[array.shape[-2:]].append(index)
    results: dict[int, Floats] = {}
    with _all_or_nothing(streams):
        for group in by_shape.values():
            audio = _advance([streams[i] for i in group], [arrays[i] for i in group])
            results.update(zip(group, audio, strict=True))
    return [results[index] for index in range(len(streams))]


@contextlib.contextmanager
def _all_or_nothing(streams: Sequence[LiveDecoder]) -> Iterator[None]:
    """Put the streams back on an error. An overflow shows only once a chunk has been decoded."""
    before = [vars(stream).copy() for stream in streams]
    try:
        yield
    except SpeechZooError:
        for stream, attributes in zip(streams, before, strict=True):
            vars(stream).update(attributes)
        raise


def _advance(streams: Sequence[LiveDecoder], chunks: Sequence[Array]) -> list[Floats]:
    """Decode checked chunks, which all have the same channels and frames."""
    count = chunks[0].shape[-1]
    if not count:
        return [np.zeros((*chunk.shape[:-2], 0), np.float32) for chunk in chunks]
    for stream, chunk in zip(streams, chunks, strict=True):
        if stream._no_frames is None:
            stream._begin(chunk)
    steps = [
        _step(streams, [chunk[..., start : start + STEP_FRAMES] for chunk in chunks])
        for start in range(0, count, STEP_FRAMES)
    ]
    return [np.concatenate(pieces, axis=-1) for pieces in zip(*steps, strict=True)]


def _step(
    streams: Sequence[LiveDecoder], chunks: Sequence[Array], *, ended: bool = False
) -> list[Floats]:
    """One call of the graph. Once a stream has `ended`, its frames only flush the audio out."""
    decoder = streams[0]._decoder
    channels, count = chunks[0].shape[-2:]
    frames = np.concatenate([chunk.reshape(-1, channels, count) for chunk in chunks])
    outputs = decoder.run(
        "stream",
        frames,
        [stream._bandwidth_id for stream in streams for _ in stream._state],
        lengths=np.full(len(frames), 0 if ended else count),
        state=np.concatenate([stream._state for stream in streams]),
    )
    waveforms = finite(outputs["waveform"])

    results, first_row = [], 0
    for stream, chunk in zip(streams, chunks, strict=True):
        rows = slice(first_row, first_row + len(stream._state))
        first_row = rows.stop
        before_start = max(0, decoder.delay - stream._received * decoder.framing.hop)
        audio = waveforms[rows, before_start:]
        results.append(audio if chunk.ndim == 3 else audio[0])
        stream._state = outputs["next_state"][rows]
        stream._received += count
    return results
