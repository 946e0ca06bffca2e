"""The verbs of Silero STT."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from speechzoo.audio import AudioLike, AudioStream, open_audio, read_audio, resample
from speechzoo.bundle import MAIN_GRAPH
from speechzoo.bundle.probes import Observation, Probe
from speechzoo.errors import BundleError, InputError
from speechzoo.notices import warn
from speechzoo.tasks.base import Task
from speechzoo.tasks.silero_stt.decoder import decode
from speechzoo.tasks.silero_vad.scoring import Floats, block_samples, score_blocks
from speechzoo.tasks.transcription.pieces import MAX_SECONDS, cut_at_pauses
from speechzoo.tasks.transcription.transcript import Transcript

_MAX_WHOLE_SECONDS = 120  # attention's memory grows with the square of the length


class SileroStt(Task):
    """Transcribes audio of any length, in constant memory. Other rates become 16 kHz."""

    @property
    def sample_rate(self) -> int:
        """The rate at which the model listens."""
        return int(self.settings["sample_rate"])

    @property
    def labels(self) -> list[str]:
        """The characters and word pieces, in the order of `probabilities`. `_` is the blank."""
        return list(self.settings["labels"])

    def probabilities(
        self, audio: AudioLike, sample_rate: int | None = None, *, channel: int | None = None
    ) -> Floats:
        """`[frames, labels]` for a clip of up to two minutes, run whole as the original would."""
        hint = "Use transcribe, which cuts long recordings at pauses, or cut it yourself."
        clip = read_audio(
            audio, sample_rate, channel=channel, max_seconds=_MAX_WHOLE_SECONDS, hint=hint
        )
        return self._run(resample(clip.samples, clip.sample_rate, self.sample_rate))

    def transcribe(
        self, audio: AudioLike, sample_rate: int | None = None, *, channel: int | None = None
    ) -> Transcript:
        """The text, and each word's time. Audio longer than 30 s is cut at pauses."""
        with open_audio(audio, sample_rate, channel=channel) as stream:
            # Resampling rounds the length up, which must not carry a word past the end.
            duration = stream.frames / stream.sample_rate if stream.frames else math.inf
            parts = [self._decode(*piece, duration) for piece in self._pieces(stream)]
        text = " ".join(part.text for part in parts if part.text)
        return Transcript(text, [word for part in parts for word in part.words])

    def transcribe_batch(
        self,
        clips: Iterable[AudioLike],
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
    ) -> list[Transcript]:
        """`transcribe` for each clip. They run apart, so that none can change another's text."""
        if isinstance(clips, str | bytes) or not isinstance(clips, Iterable):
            raise InputError("transcribe_batch takes a list of clips. For one, use transcribe.")
        return [self.transcribe(clip, sample_rate, channel=channel) for clip in clips]

    def observe(self, probe: Probe) -> Observation:
        audio, rate = probe.inputs["audio"], probe.inputs["sample_rate"]
        if probe.call == "probabilities":
            return {"probabilities": self.probabilities(audio, rate)}
        if probe.call == "best_labels":
            return {"best_labels": self.probabilities(audio, rate).argmax(1).tolist()}
        if probe.call == "vad":
            scored = self._score([read_audio(audio, rate).samples])
            return {"vad": next(scored)[1]}
        raise BundleError(f"Silero STT has no probe call {probe.call!r}. Upgrade speechzoo.")

    @staticmethod
    def tune_session(options: Any, graph: str) -> None:
        # onnxruntime's fused residual and layer norm is several times slower than the two apart.
        key = "optimization.disable_specified_optimizers"
        options.add_session_config_entry(key, "SkipLayerNormFusion")

    def _pieces(self, stream: AudioStream) -> Iterator[tuple[int, Floats]]:
        vad, rate = self.settings["vad"], self.sample_rate
        blocks = stream.blocks(block_samples(vad), resample_to=rate)
        head = []
        for block in blocks:
            head.append(block)
            if sum(map(len, head)) > MAX_SECONDS * rate:
                break
        else:
            # Digital silence has no words, whatever the model makes of it. The reader has warned.
            if (samples := np.concatenate(head)).any():
                yield 0, samples
            return

        found = False
        scored = self._score(itertools.chain(head, blocks))
        for piece in cut_at_pauses(scored, vad["frame_samples"], rate):
            found = True
            yield piece
        if not found:
            message = f"No speech was found in {stream.name}, so its transcript is empty."
            warn(message)

    def _score(self, blocks: Iterable[Floats]) -> Iterator[tuple[Floats, Floats]]:
        return score_blocks(self.graph("vad"), self.settings["vad"], blocks)

    def _decode(self, position: int, samples: Floats, duration: float) -> Transcript:
        rate = self.sample_rate
        return decode(
            self.settings["labels"],
            self._run(samples).argmax(1).tolist(),
            max(len(samples), self.settings["min_samples"]) / rate,
            offset=position / rate,
            limit=min((position + len(samples)) / rate, duration),
        )

    def _run(self, samples: Floats) -> Floats:
        ports = self.bundle.manifest.graphs[MAIN_GRAPH].inputs  # a replayed graph has no lengths
        arrays = {"waveform": samples[None], "lengths": np.array([len(samples)])}
        result = self.graph().run(**{port.name: arrays[port.name] for port in ports})
        probabilities: Floats = result["probabilities"][0]
        return probabilities
