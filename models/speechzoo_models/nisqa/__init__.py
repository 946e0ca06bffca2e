"""NISQA: speech quality and naturalness from the degraded signal alone.

Mittag, Naderi, Chehadi and Möller, "NISQA: A Deep CNN-Self-Attention Model for Multidimensional
Speech Quality Prediction with Crowdsourced Datasets", Interspeech 2021. The original is
github.com/gabrielmittag/NISQA. Its code is MIT; its released weights are CC BY-NC-SA 4.0.

A log-mel spectrogram (`spectrogram`) is cut into short overlapping segments. Each becomes a vector
(`framewise`), the vectors see one another (`time_dependency`), and each head reduces them to one
score (`pooling`). `network` joins the four; `fast` holds quicker forms of the first two.

Departures from the original, none of which changes a score beyond rounding:

- The spectrogram is part of the graph, with the sample rate as an input.
- Masks and an LSTM that knows the lengths replace packed sequences.
- Adaptive pooling is spelled out for the segment size.
- Frames and segments are processed in chunks, and nothing is padded to `ms_max_segments`.
- A clip too short for one segment, or at too high a rate, scores NaN: a graph cannot raise.
"""

from speechzoo_models.nisqa.network import Nisqa

__all__ = ["Nisqa"]
