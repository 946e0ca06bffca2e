"""Transcripts as rows, as plain text and as subtitles."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import ClassVar

from speechzoo.audio.sources import Channel
from speechzoo.batch.rows import Column, Request, Row, Rows
from speechzoo.errors import InputError
from speechzoo.subtitles import to_srt, to_vtt
from speechzoo.tables.formats import TABLES, Format, JsonDocument, escape_controls
from speechzoo.tasks.transcription.error_rates import ErrorCounts, count_errors
from speechzoo.tasks.transcription.options import TranscribeOptions
from speechzoo.tasks.transcription.task import Transcriber
from speechzoo.tasks.transcription.transcript import Transcript, Word, text_of, text_of_conversation


class Text(Format):
    """One transcript's text alone."""

    name = "text"
    appendable = False
    lists_failures = False

    def render(self, rows: list[Row]) -> str:
        [row] = rows
        if row["error"]:
            return ""
        return self.document(Transcript(row["text"], [Word(**word) for word in row["words"]]))

    def document(self, transcript: Transcript) -> str:
        if _channels(transcript):
            return text_of_conversation(transcript.words) + "\n"
        return transcript.text + "\n"


class Srt(Text):
    name = "srt"

    def document(self, transcript: Transcript) -> str:
        return to_srt(transcript)


class Vtt(Text):
    name = "vtt"

    def document(self, transcript: Transcript) -> str:
        return to_vtt(transcript)


class LabelledText(Format):
    """A line for each input: its path, a tab and its text."""

    name = "text"

    def render(self, rows: list[Row]) -> str:
        [row] = rows
        return f"{escape_controls(row['path'])}\t{row.get('text') or ''}\n"


@dataclass(frozen=True)
class TranscriptRows(Rows[Transcriber]):
    """One row for each input. `reference` names a list's column that holds the right text."""

    command = "transcribe"
    tables: ClassVar[Mapping[str, type[Format]]] = {**TABLES, "text": LabelledText}
    documents: ClassVar[Mapping[str, type[Format]]] = {
        format.name: format for format in (Text, JsonDocument, Srt, Vtt)
    }

    channel: Channel = None
    max_piece: float | None = None
    reference: str | None = None
    language: str | None = None
    translate: bool | None = None

    @property
    def options(self) -> TranscribeOptions:
        """The fields are None unless they were given, so that a journal lists only those."""
        max_piece = TranscribeOptions.max_piece if self.max_piece is None else self.max_piece
        return TranscribeOptions(max_piece, self.language, bool(self.translate))

    @property
    def columns(self) -> list[Column]:
        rates = [] if self.reference is None else ["wer", "cer"]
        language = Column("language", nested=True, added=True)
        text = [Column("text", 48), language, Column("words", nested=True)]
        return text + [Column(name, 5, number=True) for name in rates]

    @property
    def batch_size(self) -> int:
        """Few: they gain little, and their rows come together."""
        return 8

    def compute(self, model: Transcriber, request: Request) -> Iterator[Row]:
        if self.reference is not None and self.reference not in request.cells:
            raise InputError(
                "{path} has no {column} in its list. Add its text.",
                path=request.name,
                column=self.reference,
            )
        transcript = model.transcribe(request.audio, channel=self.channel, **asdict(self.options))
        row: Row = {
            "text": transcript.text.replace("\n", " "),  # A conversation's turns share one cell.
            "language": transcript.language,
            "words": [_as_cell(word) for word in transcript.words],
        }
        if self.reference is not None:
            right_text = request.cells[self.reference]
            written = "en" if self.translate else transcript.language or self.language
            counts = _errors("" if right_text is None else str(right_text), transcript, written)
            request.totals.update(asdict(counts))
            row |= {"wer": _rounded(counts.wer), "cer": _rounded(counts.cer)}
        yield row

    def summarize(self, totals: Mapping[str, float]) -> str | None:
        if self.reference is None:
            return None
        counts = ErrorCounts(**{name: int(count) for name, count in totals.items()})
        if counts.wer is None or counts.cer is None:
            return f"There are no error rates: no file with words in {self.reference} was read."
        return (
            f"WER {counts.wer:.2%} ({counts.word_errors:,} of {counts.words:,} words), "
            f"CER {counts.cer:.2%} ({counts.character_errors:,} of {counts.characters:,} "
            "characters), ignoring case, punctuation and any file that failed."
        )


def _as_cell(word: Word) -> Row:
    cell = asdict(word)
    if word.channel is None:
        del cell["channel"]
    if not word.attached:
        del cell["attached"]
    return cell


def _channels(transcript: Transcript) -> list[int]:
    return sorted({word.channel for word in transcript.words if word.channel is not None})


def _errors(reference: str, transcript: Transcript, language: str | None) -> ErrorCounts:
    """A conversation's reference may go turn by turn, or give one talker after the other."""
    talkers = [
        text_of(word for word in transcript.words if word.channel == channel)
        for channel in _channels(transcript)
    ]
    texts = [transcript.text, " ".join(talkers), " ".join(reversed(talkers))]
    texts = texts if talkers else texts[:1]
    counts = [count_errors(reference, text, language) for text in texts]
    return min(counts, key=lambda each: each.word_errors)


def _rounded(rate: float | None) -> float | None:
    return None if rate is None else round(rate, 4)
