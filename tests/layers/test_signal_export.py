"""Well-known export failures, each run in onnxruntime at other shapes than the traced one."""

import onnx
import onnxruntime
import pytest
import torch
from torch import nn
from torch.nn import functional

from speechzoo_conversion.torch_audio import import_torchaudio
from speechzoo_models.layers import ISTFT, STFT, MelSpectrogram, PreEmphasis
from tests.layers.test_signal import assert_close, noise

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def exported(module, *examples):
    """Export as a user would, with the first and last axes dynamic. Gives a function, and ops."""
    axes = [{0: "batch", example.dim() - 1: "length"} for example in examples]
    program = torch.onnx.export(
        module.eval(), examples, dynamic_shapes=axes, opset_version=18, dynamo=True, verbose=False
    )
    model = program.model_proto
    onnx.checker.check_model(model, full_check=True)
    operators = {node.op_type for node in model.graph.node}
    assert not operators & {"STFT", "DFT", "HannWindow", "HammingWindow", "If", "ScatterND"}
    session = onnxruntime.InferenceSession(model.SerializeToString())

    def run(*inputs):
        names = [port.name for port in session.get_inputs()]
        return session.run(None, {n: x.numpy() for n, x in zip(names, inputs, strict=True)})

    return run, operators


@pytest.mark.parametrize("pad_mode", ["constant", "reflect"])
def test_stft_512_hop_160_window_320(pad_mode):
    window = torch.hamming_window(320)
    run, _ = exported(STFT(512, 160, window=window, pad_mode=pad_mode), noise(3, 4000))
    for batch in (1, 2):
        for samples in (257, 319, 320, 321, 16000):
            waveform = noise(batch, samples)
            expected = torch.stft(
                waveform, 512, 160, 320, window, pad_mode=pad_mode, return_complex=True
            )
            real, imaginary = run(waveform)
            assert_close(real + 1j * imaginary, expected)


@pytest.mark.parametrize("padding", ["center", "same"])
def test_inverse_real_fft_then_window_and_overlap_add(padding):
    n_fft, hop = 1024, 256
    run, _ = exported(ISTFT(n_fft, hop, padding=padding), noise(2, 513, 20), noise(2, 513, 20))
    window = torch.hann_window(n_fft)[:, None]
    trim = n_fft // 2 if padding == "center" else (n_fft - hop) // 2

    def overlap_add(frames):
        size = (frames.shape[2] - 1) * hop + n_fft
        return functional.fold(frames, (1, size), (1, n_fft), stride=(1, hop))[:, 0, 0, trim:-trim]

    for batch, count in [(1, 2 if padding == "center" else 1), (3, 7), (1, 600)]:
        real, imaginary = noise(2, batch, 513, count)
        frames = torch.fft.irfft(torch.complex(real, imaginary), dim=1) * window
        expected = overlap_add(frames) / overlap_add(window.square().expand_as(frames))
        assert_close(run(real, imaginary)[0], expected)


@pytest.mark.parametrize("channel", [(), (1,)], ids=["16x8000", "16x1x8000"])
def test_preemphasis_has_no_squeeze_to_break_the_file(channel):
    run, operators = exported(PreEmphasis(0.97), noise(16, *channel, 8000))
    assert "Squeeze" not in operators
    for batch, samples in [(16, 8000), (1, 8000), (2, 8192), (3, 1)]:
        waveform = noise(batch, *channel, samples)
        assert_close(run(waveform)[0], import_torchaudio().functional.preemphasis(waveform, 0.97))


def test_mel_front_end_whose_fft_is_no_power_of_two():
    options = {"n_fft": 1536, "hop_length": 768, "n_mels": 64}
    run, _ = exported(
        nn.Sequential(PreEmphasis(), MelSpectrogram(48000, **options)), noise(2, 1, 9000)
    )
    transforms = import_torchaudio().transforms
    theirs = nn.Sequential(transforms.Preemphasis(), transforms.MelSpectrogram(48000, **options))
    for batch, samples in [(1, 769), (3, 48000)]:
        waveform = noise(batch, 1, samples)
        assert_close(run(waveform)[0], theirs(waveform))


def test_small_stft_is_as_precise_as_a_matrix_product():
    run, _ = exported(STFT(100, 10), noise(2, 300))
    waveform, window = noise(1, 1000), torch.hann_window(100, dtype=torch.float64)
    expected = torch.stft(waveform.double(), 100, 10, window=window, return_complex=True).numpy()
    real, imaginary = run(waveform)
    assert abs(real + 1j * imaginary - expected).max() < 1e-6 * abs(expected).max()
