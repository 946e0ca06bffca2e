"""Silero STT: its own decoder for each piece of speech."""

from speechzoo.probes import Observation, Probe
from speechzoo.tasks.silero_stt.decoder import decode
from speechzoo.tasks.silero_stt.settings import SileroSttSettings
from speechzoo.tasks.silero_vad.scoring import Floats
from speechzoo.tasks.transcription.ctc import CtcTranscriber
from speechzoo.tasks.transcription.pieces import Piece
from speechzoo.tasks.transcription.transcript import Transcript


class SileroStt(CtcTranscriber):
    """Speech to text with Silero STT. Among its `labels`, `_` is the blank."""

    settings: SileroSttSettings

    def observe(self, probe: Probe) -> Observation:
        inputs = probe.inputs
        if probe.call == "decode":
            transcript = decode(self.settings.labels, inputs["best_labels"], inputs["seconds"])
            return {"decoded": [transcript.text, *_timed_words(transcript)]}
        if probe.call == "transcribe":
            # Word by word, so that a near tie in one frame counts only for the words beside it.
            transcript = self._decode(*self._run_whole(inputs["audio"], inputs["sample_rate"]))
            return {"text": transcript.text.split(" "), "words": _timed_words(transcript)}
        return super().observe(probe)

    def _decode(self, probabilities: Floats, piece: Piece) -> Transcript:
        return decode(
            self.settings.labels,
            probabilities.argmax(1).tolist(),
            max(len(piece.samples), self.settings.min_samples) / self.sample_rate,
            offset=piece.start,
            limit=piece.end,
            probabilities=probabilities.max(1).tolist(),
        )


def _timed_words(transcript: Transcript) -> list[tuple[str, float, float]]:
    return [(word.text, float(word.start), float(word.end)) for word in transcript.words]
