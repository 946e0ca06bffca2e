"""What a NISQA bundle states about its graph, and the limits on a clip that follow."""

import math
from typing import Annotated, Literal

from msgspec import Meta

from speechzoo.errors import AudioError
from speechzoo.records import Record

__all__ = ["NisqaSettings"]

ScoreName = Literal["mos", "noisiness", "discontinuity", "coloration", "loudness"]

_Count = Annotated[int, Meta(gt=0)]
_Seconds = Annotated[float, Meta(gt=0)]


class NisqaSettings(Record, frozen=True):
    """What the task needs in order to check a clip before the graph sees it.

    Attributes:
        name: The checkpoint's own name, which the original writes beside each score.
        outputs: The graph's columns.
        resample_to: The rate that the model was trained at, or None if it takes audio as it is.
        n_fft: Size of the spectrogram's transform, in samples.
        hop_seconds: From one frame of the spectrogram to the next.
        window_seconds: Length of a frame.
        segment_frames: Frames in a segment, the unit that the CNN sees.
        segment_hop: Frames from one segment to the next.
        max_seconds: The longest clip that is scored whole.
    """

    name: str
    outputs: Annotated[list[ScoreName], Meta(min_length=1)]
    resample_to: _Count | None
    n_fft: _Count
    hop_seconds: _Seconds
    window_seconds: _Seconds
    segment_frames: _Count
    segment_hop: _Count
    max_seconds: _Seconds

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
        f"{name} has an unsupported sample rate of {sample_rate:,} Hz: this model takes "
        f"{bound} Hz. Resample it first."
    )
