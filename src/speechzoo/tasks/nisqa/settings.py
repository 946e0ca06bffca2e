"""What a NISQA bundle states about its graph, and the limits on a clip that follow."""

import math

from speechzoo.errors import AudioError
from speechzoo.tasks.quality.settings import Count, QualitySettings, Seconds

COLUMNS = {
    "mos": "mos_pred",
    "noisiness": "noi_pred",
    "discontinuity": "dis_pred",
    "coloration": "col_pred",
    "loudness": "loud_pred",
}
"""What the original calls each score in its results."""


class NisqaSettings(QualitySettings, frozen=True):
    """`name` is the checkpoint's own, which the original writes beside each score.

    Attributes:
        n_fft: Size of the spectrogram's transform, in samples.
        hop_seconds: From one frame of the spectrogram to the next.
        window_seconds: Length of a frame.
        segment_frames: Frames in a segment, the unit that the CNN sees.
        segment_hop: Frames from one segment to the next.
    """

    n_fft: Count
    hop_seconds: Seconds
    window_seconds: Seconds
    segment_frames: Count
    segment_hop: Count

    def __post_init__(self) -> None:
        if unknown := set(self.outputs) - set(COLUMNS):
            raise ValueError(f"NISQA has no score {min(unknown)!r}")

    @property
    def columns(self) -> dict[str, str]:
        return {score: COLUMNS[score] for score in self.outputs}

    @property
    def min_seconds(self) -> float:
        """One segment."""
        return round((self.segment_frames - 1) * self.hop_seconds, 9)

    def graph_constants(self, sample_rate: int) -> dict[str, int]:
        return {"sample_rate": sample_rate}

    def fewest_samples(self, sample_rate: int, name: str) -> int:
        """The length of the shortest clip that fills a segment.

        Raises:
            AudioError: The audio called `name` is at a rate that the spectrogram cannot take.
        """
        analysed_rate = self.resample_to or sample_rate
        hop = int(analysed_rate * self.hop_seconds)
        window = int(analysed_rate * self.window_seconds)
        if window > self.n_fft:
            highest = self.n_fft / self.window_seconds
            raise _unsupported_rate(name, sample_rate, f"at most {highest:,.0f}")
        if window < 2 or hop < 1:
            lowest = max(1 / self.hop_seconds, 2 / self.window_seconds)
            raise _unsupported_rate(name, sample_rate, f"at least {lowest:,.0f}")

        # Frames are centred on every hop from sample 0 on. An odd FFT needs one sample more.
        one_segment = (self.segment_frames - 1) * hop + self.n_fft % 2
        enough_to_mirror = window // 2 + 2  # Half a window is mirrored at each end of the clip.
        after_resampling = max(one_segment, enough_to_mirror)
        return math.ceil(after_resampling * sample_rate / analysed_rate)


def _unsupported_rate(name: str, sample_rate: int, bound: str) -> AudioError:
    return AudioError(
        "{path} has an unsupported sample rate of {rate:,} Hz: this model takes {bound} Hz. "
        "Resample it first.",
        path=name,
        rate=sample_rate,
        bound=bound,
    )
