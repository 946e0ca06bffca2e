"""wav2vec2: standard CTC decoding, with long recordings cut where their level drops."""

from collections.abc import Iterable, Iterator

from speechzoo.probes import Observation, Probe
from speechzoo.tasks.transcription import ctc
from speechzoo.tasks.transcription.levels import cut_by_level
from speechzoo.tasks.transcription.options import TranscribeOptions
from speechzoo.tasks.transcription.pieces import Floats, Piece
from speechzoo.tasks.transcription.task import Recording, Transcriber
from speechzoo.tasks.transcription.transcript import Transcript
from speechzoo.tasks.wav2vec2.settings import Wav2Vec2Settings


class Wav2Vec2(Transcriber):
    """Speech to text with wav2vec 2.0. Its `labels` are the checkpoint's vocabulary."""

    settings: Wav2Vec2Settings

    def observe(self, probe: Probe) -> Observation:
        if probe.call != "padded_batch":
            return super().observe(probe)
        result = self.graph().run(**probe.inputs)
        items = zip(result["probabilities"], result["frame_lengths"], strict=True)
        return {"probabilities": [probabilities[:frames] for probabilities, frames in items]}

    @property
    def _fewest_samples(self) -> int:
        return self.settings.frame_samples

    def _transcribe_piece(self, piece: Piece, recording: Recording) -> Transcript:
        return self._decode(self._best_path(piece), recording)

    def _transcribe_long(
        self, blocks: Iterable[Floats], recording: Recording, options: TranscribeOptions
    ) -> Iterator[Transcript]:
        hop = self.settings.hop_samples
        pieces = cut_by_level(blocks, hop, self.sample_rate, options.max_piece)
        paths = (self._best_path(p) for p in pieces if len(p.samples) >= self._fewest_samples)
        for path in ctc.merge_overlaps(paths, self.settings.spellings, hop):
            yield self._decode(path, recording)

    def _best_path(self, piece: Piece) -> ctc.BestPath:
        return ctc.BestPath.of(piece.position, self._run(piece.samples))

    def _decode(self, path: ctc.BestPath, recording: Recording) -> Transcript:
        start = recording.start + path.position / self.sample_rate
        step = self.settings.hop_samples / self.sample_rate
        limit = min(start + len(path.labels) * step, recording.end)
        return ctc.decode(path, self.settings.spellings, start=start, step=step, limit=limit)
