"""wav2vec2: standard CTC decoding of each piece of speech."""

import numpy as np

from speechzoo.probes import Observation, Probe
from speechzoo.tasks.silero_vad.scoring import Floats
from speechzoo.tasks.transcription.ctc import CtcTranscriber
from speechzoo.tasks.transcription.pieces import Piece
from speechzoo.tasks.transcription.transcript import Transcript
from speechzoo.tasks.wav2vec2.greedy import decode
from speechzoo.tasks.wav2vec2.settings import Wav2Vec2Settings


class Wav2Vec2(CtcTranscriber):
    """Speech to text with wav2vec 2.0. Its `labels` are the checkpoint's vocabulary."""

    settings: Wav2Vec2Settings

    def observe(self, probe: Probe) -> Observation:
        inputs = probe.inputs
        if probe.call == "padded_batch":
            result = self.graph().run(**inputs)
            items = zip(result["probabilities"], result["frame_lengths"], strict=True)
            return {"probabilities": [probabilities[:frames] for probabilities, frames in items]}
        if probe.call == "transcribe_batch":
            rate = inputs["sample_rate"]
            stated = self.settings.spellings  # with which the bundle's answers were recorded
            runs = (self._run_whole(clip, rate) for clip in inputs["audio"])
            transcripts = [self._spell(*run, stated) for run in runs]
            words = [word for transcript in transcripts for word in transcript.words]
            return {
                "text": [transcript.text for transcript in transcripts],
                "words": [word.text for word in words],
                "word_times": np.array([(word.start, word.end) for word in words]).reshape(-1, 2),
            }
        return super().observe(probe)

    @property
    def _fewest_samples(self) -> int:
        return self.settings.frame_samples

    def _decode(self, probabilities: Floats, piece: Piece) -> Transcript:
        return self._spell(probabilities, piece, self.settings.spellings_of_text)

    def _spell(self, probabilities: Floats, piece: Piece, spellings: list[str]) -> Transcript:
        step = self.settings.hop_samples / self.sample_rate
        return decode(probabilities, spellings, start=piece.start, step=step, limit=piece.end)
