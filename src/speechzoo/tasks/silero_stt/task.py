"""Silero STT: its own decoder, and Silero VAD to find the pauses in long recordings."""

from collections.abc import Iterable, Iterator

from speechzoo.audio import read_audio
from speechzoo.notices import warn
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.silero_stt.decoder import decode
from speechzoo.tasks.silero_stt.settings import SileroSttSettings
from speechzoo.tasks.silero_vad.scoring import block_samples, score_blocks
from speechzoo.tasks.transcription.options import TranscribeOptions
from speechzoo.tasks.transcription.pieces import Floats, Piece, cut_at_pauses
from speechzoo.tasks.transcription.task import Recording, Transcriber
from speechzoo.tasks.transcription.transcript import Transcript


class SileroStt(Transcriber):
    """Speech to text with Silero STT. Among its `labels`, `_` is the blank."""

    settings: SileroSttSettings

    def observe(self, probe: Probe) -> Observation:
        inputs = probe.inputs
        if probe.call == "vad":
            clip = read_audio(inputs["audio"], inputs["sample_rate"])
            _, probabilities = next(self._find_speech([clip.samples]))
            return {"vad": probabilities}
        if probe.call == "decode":
            transcript = decode(self.settings.labels, inputs["best_labels"], inputs["seconds"])
            return {"decoded": [transcript.text, *_timed_words(transcript)]}
        if probe.call == "transcribe":
            # Word by word, so that a near tie in one frame counts only for the words beside it.
            transcript = self.transcribe(inputs["audio"], inputs["sample_rate"])
            return {"text": transcript.text.split(" "), "words": _timed_words(transcript)}
        return super().observe(probe)

    @property
    def _block_samples(self) -> int:
        return block_samples(self.settings.vad)

    def _transcribe_piece(self, piece: Piece, recording: Recording) -> Transcript:
        position, samples = piece
        rate = self.sample_rate
        probabilities = self._run(samples)
        return decode(
            self.settings.labels,
            probabilities.argmax(1).tolist(),
            max(len(samples), self.settings.min_samples) / rate,
            offset=recording.start + position / rate,
            limit=min(recording.start + (position + len(samples)) / rate, recording.end),
            probabilities=probabilities.max(1).tolist(),
        )

    def _transcribe_long(
        self, blocks: Iterable[Floats], recording: Recording, options: TranscribeOptions
    ) -> Iterator[Transcript]:
        scored, frame = self._find_speech(blocks), self.settings.vad.frame_samples
        found = False
        for piece in cut_at_pauses(scored, frame, self.sample_rate, options.max_piece):
            found = True
            yield self._transcribe_piece(piece, recording)
        if not found:
            warn(f"No speech was found in {recording.name}, so its transcript is empty.")

    def _find_speech(self, blocks: Iterable[Floats]) -> Iterator[tuple[Floats, Floats]]:
        return score_blocks(self.graph("vad"), self.settings.vad, blocks)


def _timed_words(transcript: Transcript) -> list[tuple[str, float, float]]:
    return [(word.text, float(word.start), float(word.end)) for word in transcript.words]
