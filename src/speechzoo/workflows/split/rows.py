"""One recording to its clips: listen to it once, choose the cuts, then read it again and write."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from speechzoo.audio import Audio, open_talkers, read_audio
from speechzoo.audio.sources import Channel
from speechzoo.batch.rows import Column, Request, Row, Rows
from speechzoo.bundle.location import Location
from speechzoo.bundle.providers import Providers
from speechzoo.errors import AudioError, OptionError
from speechzoo.messages import Message
from speechzoo.notices import collect_warnings, warn
from speechzoo.tasks.quality.panel import cell, settings_of
from speechzoo.tasks.quality.silence import is_silent
from speechzoo.tasks.quality.task import QualityModel
from speechzoo.tasks.registry import task_class
from speechzoo.tasks.resolver import ModelLoader
from speechzoo.tasks.silero_vad.task import SileroVad
from speechzoo.tasks.transcription.options import TranscribeOptions
from speechzoo.tasks.transcription.task import Transcriber
from speechzoo.workflows.split.clip_file import converted, write_clip
from speechzoo.workflows.split.listening import cut_out, listen
from speechzoo.workflows.split.options import SplitOptions
from speechzoo.workflows.split.planning import Limits, plan_clips

_REASONS = {
    "without_speech": "without speech",
    "too_short": "of speech shorter than `min_length`",
    "cut_in_speech": "cut inside speech, which `keep_cut` would keep",
    "low_mos": "scoring under `min_mos`",
    "without_words": "in which no word was heard",
    "low_confidence": "transcribed under `min_confidence`",
}
_COUNTS = {
    "cuts_without_pause": "Cuts at the quietest moment, for want of a pause within `max_length`",
    "turned_down": "Clips turned down, as their peaks would have clipped",
    "other_language": "Clips that sound like another language than `language`; check their text",
}


class _Clip(NamedTuple):
    audio: Audio
    channel: int | None
    """In the recording, if its channels hold different talkers."""
    is_cut_in_speech: bool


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
    channel: Channel
    options: SplitOptions

    def __post_init__(self) -> None:
        if self.loader.transcriber is None:
            self.options.check_without_text()
        else:
            outline = self.loader.transcriber.location.outline
            options = TranscribeOptions(language=self.options.language)
            task_class(outline.task).check(options, outline)
        if self.loader.quality is not None:
            limit = settings_of(self.loader.quality).max_seconds
            if self.options.max_length > limit:
                text = "`max_length` is over the {limit:g} s that {model} can score."
                model = self.loader.quality.name
                raise OptionError(text, limit=limit, model=model, option="max_length")

    @property
    def columns(self) -> list[Column]:
        names = ("audio_filepath", "duration", "source", "source_start")
        columns = [*map(Column, names), Column("source_channel", added=True)]
        columns.append(Column("cut_in_speech", added=True))
        if self.loader.quality is not None:
            columns.append(Column("mos"))
        if self.loader.transcriber is not None:
            columns += [Column("text"), Column("confidence", added=True)]
        return columns

    def compute(self, model: SplitModels, request: Request) -> Iterator[Row]:
        folder, options = request.output, self.options
        assert folder is not None
        place = PurePosixPath(options.clips_folder, "" if options.layout else folder.name)
        for number, clip in enumerate(self._clips(model, request), 1):
            if clip.is_cut_in_speech and model.transcriber is not None and not options.keep_cut:
                _count(request, "cut_in_speech", clip.audio.duration)  # A word at its end is cut.
                continue
            path = folder / f"{folder.name}_{number:04}.{options.format}"
            audio = converted(clip.audio, options)
            is_turned_down = write_clip(path, audio)
            fate, judged = self._judge(model, path, request)
            _count(request, fate, audio.duration)
            if fate != "kept":
                path.unlink()
                continue
            request.totals.update(clips=1, turned_down=int(is_turned_down))
            yield {
                "audio_filepath": str(place / path.name),
                "duration": round(audio.duration, 6),
                "source_start": round(audio.start, 6),
                "source_channel": clip.channel,
                "cut_in_speech": clip.is_cut_in_speech,
                **judged,
            }

    def summarize(self, totals: Mapping[str, float]) -> str:
        clips = int(totals.get("clips", 0))
        dropped = {name: totals[name] for name in _REASONS if totals.get(name)}
        counts = {name: int(totals[name]) for name in _COUNTS if totals.get(name)}
        lines = [
            "Kept {kept} in {clips:,} clip." if clips == 1 else "Kept {kept} in {clips:,} clips.",
            "Dropped {dropped}:" if dropped else "Dropped {dropped}.",
            *("  {" + name + "} " + _REASONS[name] for name in dropped),
            *(_COUNTS[name] + ": {" + name + ":,}." for name in counts),
        ]
        durations = dropped | {"kept": totals.get("kept", 0), "dropped": sum(dropped.values())}
        hours = {name: _hours(milliseconds) for name, milliseconds in durations.items()}
        return Message("\n".join(lines), clips=clips, **counts, **hours)

    def _clips(self, model: SplitModels, request: Request) -> Iterator[_Clip]:
        with open_talkers(request.audio, channel=self.channel) as streams:
            timelines = [listen(model.vad, stream, self.options.threshold) for stream in streams]
        if model.quality is not None and not any(each.has_sound for each in timelines):
            text = "{path} is digital silence, which has no quality. Check what produced it."
            raise AudioError(text, path=request.name)
        if not any(timeline.speech for timeline in timelines):
            warn("No speech was found in {path}, so it gives no clips.", path=request.name)
        with open_talkers(request.audio, channel=self.channel) as streams:
            for stream, timeline in zip(streams, timelines, strict=True):
                rate = stream.sample_rate
                cuts = plan_clips(timeline, Limits.of(self.options, rate))
                between = timeline.length - sum(clip.length for clip in cuts.clips)
                _count(request, "without_speech", (between - cuts.speech_left_out) / rate)
                _count(request, "too_short", cuts.speech_left_out / rate)
                request.totals["cuts_without_pause"] += len(cuts.inside_speech)
                for clip, samples in cut_out(stream, cuts.clips):
                    audio = Audio(samples, rate, request.name, stream.start + clip.start / rate)
                    yield _Clip(audio, stream.channel, not cuts.inside_speech.isdisjoint(clip))

    def _judge(self, model: SplitModels, path: Path, request: Request) -> tuple[str, Row]:
        """Either "kept", or else why not; and the score and text of the file as it was written."""
        row: Row = {}
        with collect_warnings() as unsaid:  # What is odd about the recording has been said once.
            clip = read_audio(path)
            if is_silent(clip):
                return "without_speech", row
            if model.quality is not None:
                row["mos"] = cell(model.quality.score(clip).mos)
                if self.options.min_mos is not None and row["mos"] < self.options.min_mos:
                    return "low_mos", row
            if model.transcriber is not None:
                transcript = model.transcriber.transcribe(clip, language=self.options.language)
                if not transcript.text.strip():
                    return "without_words", row
                row |= {"text": transcript.text, "confidence": transcript.confidence}
                if (transcript.confidence or 0) < (self.options.min_confidence or 0):
                    return "low_confidence", row
        request.totals["other_language"] += any(each.option == "language" for each in unsaid)
        return "kept", row


def _count(request: Request, fate: str, seconds: float) -> None:
    request.totals[fate] += round(1000 * seconds)


def _hours(milliseconds: float) -> str:
    hours = milliseconds / 3_600_000
    return f"{hours:,.2f} h" if hours >= 1 else f"{hours:.3f} h ({milliseconds / 1000:,.1f} s)"
