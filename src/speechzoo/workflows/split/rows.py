"""One recording to its clips: listen to it once, choose the cuts, then read it again and write."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from speechzoo.audio import AudioStream, open_audio
from speechzoo.audio.decoder import Samples
from speechzoo.batch.rows import Column, Request, Row, Rows
from speechzoo.bundle.location import Location
from speechzoo.bundle.session import Providers
from speechzoo.errors import AudioError, OptionError, first_line
from speechzoo.notices import collect_warnings, warn
from speechzoo.tasks.quality.rows import score_row, settings_of
from speechzoo.tasks.quality.task import QualityModel
from speechzoo.tasks.resolver import ModelLoader
from speechzoo.tasks.silero_vad.task import SileroVad
from speechzoo.tasks.transcription.task import Transcriber
from speechzoo.workflows.split.options import SplitOptions
from speechzoo.workflows.split.planning import Limits, Recording, Span, plan_clips

CLIPS = "clips"
"""The folder, beside the manifest, that has a folder of clips for each recording."""

_FRAME_SECONDS = 0.05  # Longer than a period of the lowest voice, shorter than a gap between words.
_BLOCK_FRAMES = 200
_MIN_SPEECH_SECONDS = 0.1  # Less than `detect` asks for, so that a short word is not cut off.
_REASONS = {
    "without_speech": "without speech",
    "too_short": "of speech shorter than `min_length`",
    "low_mos": "scoring under `min_mos`",
}


@dataclass(frozen=True)
class SplitModels:
    vad: SileroVad
    quality: QualityModel | None
    transcriber: Transcriber | None


@dataclass(frozen=True)
class SplitLoader:
    """The models of a run, as one."""

    vad: ModelLoader[SileroVad]
    quality: ModelLoader[QualityModel] | None = None
    transcriber: ModelLoader[Transcriber] | None = None

    @property
    def name(self) -> str:
        return self.vad.name

    @property
    def source(self) -> str:
        return self.vad.source

    @property
    def locations(self) -> list[Location]:
        return [each.location for each in (self.vad, self.quality, self.transcriber) if each]

    @property
    def providers(self) -> Providers:
        return self.vad.providers

    @property
    def identity(self) -> str:
        parts = [each and each.identity for each in (self.vad, self.quality, self.transcriber)]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def load(self, threads: int) -> SplitModels:
        return SplitModels(
            self.vad.load(threads),
            None if self.quality is None else self.quality.load(threads),
            None if self.transcriber is None else self.transcriber.load(threads),
        )


@dataclass(frozen=True)
class ClipRows(Rows[SplitModels]):
    """A row for each clip that is kept. Its totals are in milliseconds, but for the counts."""

    command = "split"

    loader: SplitLoader
    channel: int | None
    options: SplitOptions

    def __post_init__(self) -> None:
        if self.loader.quality is not None:
            limit = settings_of(self.loader.quality).max_seconds
            if self.options.max_length > limit:
                raise OptionError(f"`max_length` is over the {limit:g} s that NISQA can score.")

    @property
    def columns(self) -> list[Column]:
        names = ["audio_filepath", "duration", "source", "source_start"]
        if self.loader.quality is not None:
            names.append("mos")
        if self.loader.transcriber is not None:
            names.append("text")
        return [Column(name) for name in names]

    def compute(self, model: SplitModels, request: Request) -> Iterator[Row]:
        folder, totals = request.output, request.totals
        assert folder is not None
        with open_audio(request.audio, channel=self.channel) as stream:
            rate, offset = stream.sample_rate, stream.start
            recording = _listen(model.vad, stream, self.options.threshold)
        plan = plan_clips(recording, Limits.of(self.options, rate))
        if not recording.speech:
            warn(f"No speech was found in {request.name}, so it gives no clips.")

        def count(name: str, samples: int) -> None:
            totals[name] += round(1000 * samples / rate)

        in_clips = sum(clip.length for clip in plan.clips)
        count("without_speech", recording.length - in_clips - plan.speech_left_out)
        count("too_short", plan.speech_left_out)
        totals["cuts_without_pause"] += plan.cuts_without_pause
        with open_audio(request.audio, channel=self.channel) as stream:
            for number, (clip, samples) in enumerate(_cut(stream, plan.clips), 1):
                path = folder / f"{folder.name}_{number:04}.{self.options.format}"
                _write(path, samples, rate)
                if (judged := self._judge(model, path)) is None:
                    path.unlink()
                    count("low_mos", clip.length)
                    continue
                count("kept", clip.length)
                totals["clips"] += 1
                yield {
                    "audio_filepath": f"{CLIPS}/{folder.name}/{path.name}",
                    "duration": round(clip.length / rate, 6),
                    "source_start": round(offset + clip.start / rate, 6),
                    **judged,
                }

    def summarize(self, totals: Mapping[str, float]) -> str:
        clips = int(totals.get("clips", 0))
        noun = "clip" if clips == 1 else "clips"
        dropped = {reason: totals[name] for name, reason in _REASONS.items() if totals.get(name)}
        lines = [
            f"Kept {_hours(totals.get('kept', 0))} in {clips:,} {noun}.",
            f"Dropped {_hours(sum(dropped.values()))}{':' if dropped else '.'}",
            *(f"  {_hours(milliseconds)} {reason}" for reason, milliseconds in dropped.items()),
        ]
        if cuts := int(totals.get("cuts_without_pause", 0)):
            lines.append(
                f"Cuts at the quietest moment, for want of a pause within `max_length`: {cuts:,}."
            )
        return "\n".join(lines)

    def _judge(self, model: SplitModels, clip: Path) -> Row | None:
        """The score and text of the file as it was written, or None if it is to be dropped."""
        row: Row = {}
        with collect_warnings():  # Whatever is odd about the recording has been said once.
            if model.quality is not None:
                row["mos"] = score_row(model.quality, model.quality.score(clip))["mos_pred"]
                if self.options.min_mos is not None and row["mos"] < self.options.min_mos:
                    return None
            if model.transcriber is not None:
                row["text"] = model.transcriber.transcribe(clip).text
        return row


def _listen(vad: SileroVad, stream: AudioStream, threshold: float) -> Recording:
    rate = stream.sample_rate
    frame = round(_FRAME_SECONDS * rate)
    live = vad.live(rate, threshold=threshold, min_speech=_MIN_SPEECH_SECONDS, padding=0)
    events, powers, length = [], [], 0
    for block in stream.blocks(_BLOCK_FRAMES * frame):
        events += live.push(block)
        whole_frames = block[: len(block) // frame * frame].reshape(-1, frame)
        powers.append(np.square(whole_frames).mean(axis=1))
        length += len(block)
    with collect_warnings():  # The file's reader has given the same ones, under its name.
        events += live.close()
    positions = [min(round(event.time * rate), length) for event in events]
    speech = [Span(*pair) for pair in zip(positions[0::2], positions[1::2], strict=True)]
    return Recording(length, speech, np.concatenate(powers), frame)


def _cut(stream: AudioStream, clips: Iterable[Span]) -> Iterator[tuple[Span, Samples]]:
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
                raise AudioError(f"{stream.name} changed while it was being cut. Try it again.")
            block = following
        yield clip, np.concatenate(parts)


def _write(path: Path, samples: Samples, sample_rate: int) -> None:
    """As 16-bit PCM, in such a way that a 16-bit recording keeps every bit."""
    if np.abs(samples).max() > 1:
        warn("Samples beyond full scale were clipped.")
    pcm = np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16)
    encoded = io.BytesIO()  # So that a full disk is the system's error, and not libsndfile's.
    try:
        soundfile.write(encoded, pcm, sample_rate, "PCM_16", format=path.suffix[1:])
    except soundfile.LibsndfileError as error:
        raise AudioError(f"Its clips cannot be {path.suffix}: {first_line(error)}.") from error
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded.getbuffer())


def _hours(milliseconds: float) -> str:
    hours = milliseconds / 3_600_000
    return f"{hours:,.2f} h" if hours >= 1 else f"{hours:.3f} h ({milliseconds / 1000:,.1f} s)"
