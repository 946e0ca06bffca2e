"""Vocos, a vocoder that predicts a spectrum and inverts it.

Paper: Siuzdak, "Vocos: Closing the gap between time-domain and Fourier-based neural vocoders for
high-quality audio synthesis", arXiv:2306.00814. Origin: https://github.com/gemelo-ai/vocos.
The code and its author's weights are under the MIT licence.

Departures from the original, none of which changes the result:

- The STFT and its inverse are real matrix products, so the graphs take and return audio.
- Channels stay on the last axis, and convolutions are 2-D with a height of one.
- Layer scales and weight norms are folded into the weights by the converter.
- Padding frames are masked before every convolution and left out of the window envelope.
- Every item of a batch has its own bandwidth.
- The same layers also run chunk by chunk, with their context carried as state.
"""

from speechzoo_models.vocos.network import Vocos

__all__ = ["Vocos"]
