"""Layers that export to ONNX, in place of PyTorch's that do not. See docs/exportable.md."""

from speechzoo_models.layers.dft import InverseRealDFT, RealDFT
from speechzoo_models.layers.lstm import LSTM
from speechzoo_models.layers.max_pool import AdaptiveMaxPool2d
from speechzoo_models.layers.mel import mel_edges, mel_filterbank
from speechzoo_models.layers.preemphasis import PreEmphasis
from speechzoo_models.layers.spectrogram import MelSpectrogram
from speechzoo_models.layers.stft import ISTFT, STFT

__all__ = [
    "ISTFT",
    "LSTM",
    "STFT",
    "AdaptiveMaxPool2d",
    "InverseRealDFT",
    "MelSpectrogram",
    "PreEmphasis",
    "RealDFT",
    "mel_edges",
    "mel_filterbank",
]
