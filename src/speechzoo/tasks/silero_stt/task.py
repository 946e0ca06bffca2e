"""Silero STT: its own decoder for each piece of speech."""

import numpy as np

from speechzoo.audio.decoder import Samples
from speechzoo.bundle.manifest import MAIN_GRAPH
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

    def _run(self, samples: Samples) -> Floats:
        if not self.settings.is_authors_graph:
            return super()._run(samples)
        info = self.bundle.manifest.graphs[MAIN_GRAPH]
        [waveform], [output] = info.inputs, info.outputs
        batch = authors_batch(samples, waveform.axes[0], self.settings.min_samples)
        probabilities: Floats = self.graph().run(**{waveform.name: batch})[output.name][0]
        return probabilities

    def _decode(self, probabilities: Floats, piece: Piece) -> Transcript:
        return decode(
            self.settings.labels,
            probabilities.argmax(1).tolist(),
            max(len(piece.samples), self.settings.min_samples) / self.sample_rate,
            offset=piece.start,
            limit=piece.end,
            probabilities=probabilities.max(1).tolist(),
        )


def authors_batch(samples: Samples, size: str | int, min_samples: int) -> Floats:
    """A clip as Silero's loader pads it. A graph with a fixed batch `size` gets it in each row."""
    padded = np.pad(samples, (0, max(min_samples - len(samples), 0)))
    return np.tile(padded, (size if isinstance(size, int) else 1, 1))


def _timed_words(transcript: Transcript) -> list[tuple[str, float, float]]:
    return [(word.text, float(word.start), float(word.end)) for word in transcript.words]
