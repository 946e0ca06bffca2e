"""The two passes over a recording: one finds its speech, and one takes the clips out."""

from collections.abc import Iterable, Iterator

import numpy as np

from speechzoo.audio import AudioStream
from speechzoo.audio.decoder import Samples
from speechzoo.errors import AudioError
from speechzoo.tasks.silero_vad.options import DetectOptions
from speechzoo.tasks.silero_vad.task import SileroVad
from speechzoo.workflows.split.planning import Span, Timeline

_FRAME_SECONDS = 0.05  # Longer than a period of the lowest voice, shorter than a gap between words.
_BLOCK_FRAMES = 200
_MIN_SPEECH_SECONDS = 0.1  # Less than `detect` asks for, so that a short word is not cut off.
_ENDING_FRAMES = 16
_FAINT = 10 ** (-35 / 10)


def listen(vad: SileroVad, stream: AudioStream, threshold: float) -> Timeline:
    rate = stream.sample_rate
    frame = round(_FRAME_SECONDS * rate)
    powers, sizes = [], []

    def measured_blocks() -> Iterator[Samples]:
        for block in stream.blocks(_BLOCK_FRAMES * frame):
            whole_frames = block[: len(block) // frame * frame].reshape(-1, frame)
            powers.append(whole_frames.var(axis=1))
            sizes.append(len(block))
            yield block

    options = DetectOptions(threshold=threshold, min_speech=_MIN_SPEECH_SECONDS, padding=0)
    segments = vad.detect_at_any_level(measured_blocks(), rate, options)
    length = sum(sizes)
    speech = [Span(round(s.start * rate), min(round(s.end * rate), length)) for s in segments]
    power = np.concatenate(powers)
    return Timeline(length, [_without_tail(span, power, frame) for span in speech], power, frame)


def _without_tail(speech: Span, power: Samples, frame: int) -> Span:
    """With the level evened out, the VAD lingers on the faint noise after the last word."""
    end = speech.end // frame
    ending = power[max(speech.start // frame + 1, end - _ENDING_FRAMES) : end]
    is_faint = ending < ending.max(initial=0) * _FAINT
    tail = int(np.logical_and.accumulate(is_faint[::-1]).sum())
    return Span(speech.start, (end - tail + 1) * frame) if tail > 1 else speech


def cut_out(stream: AudioStream, clips: Iterable[Span]) -> Iterator[tuple[Span, Samples]]:
    """Reads from start to end, since not every format can seek to the exact sample."""
    blocks = stream.blocks(stream.sample_rate)
    block, position = np.zeros(0, np.float32), 0  # `position` is that of the block's first sample.
    for clip in clips:
        parts = []
        while True:
            parts.append(block[max(clip.start - position, 0) : clip.end - position].copy())
            if position + len(block) >= clip.end:
                break
            position += len(block)
            if (following := next(blocks, None)) is None:
                text = "{path} changed while it was being cut. Try it again."
                raise AudioError(text, path=stream.name)
            block = following
        yield clip, np.concatenate(parts)
