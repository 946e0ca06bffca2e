"""The signal layers against torch, torchaudio and librosa, at any size."""

import librosa
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from speechzoo_conversion.torch_audio import import_torchaudio
from speechzoo_models.layers import (
    ISTFT,
    STFT,
    InverseRealDFT,
    MelSpectrogram,
    PreEmphasis,
    RealDFT,
    mel_edges,
    mel_filterbank,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*(Empty filters|mel filterbank|too large)")

FFT_SIZES = st.integers(4, 130) | st.sampled_from([251, 320, 400, 512, 1024, 1280, 1536, 4096])
BATCHES = st.integers(1, 3)
PAD_MODES = st.sampled_from(["reflect", "constant"])
PADDINGS = st.sampled_from(["center", "same", "valid"])


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def assert_close(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= 1e-5 * np.abs(expected).max()


@st.composite
def framings(draw, overlap=1):
    """FFT size, hop and window length, with at least ``overlap`` hops to a window."""
    n_fft = draw(FFT_SIZES)
    win = draw(st.just(n_fft) | st.integers(4, n_fft))
    longest = win // overlap if overlap > 1 else n_fft
    return n_fft, draw(st.integers(max(1, win // 12), longest)), win


def margin(n_fft, hop, padding):
    return {"center": n_fft // 2, "same": (n_fft - hop) // 2, "valid": 0}[padding]


@given(FFT_SIZES | st.integers(1, 3), st.data())
def test_dft_and_inverse_match_torch(n_fft, data):
    length = data.draw(st.integers(1, n_fft))
    offset = data.draw(st.integers(0, n_fft - length))
    frames = noise(2, length, 3)
    expected = torch.fft.rfft(functional.pad(frames.double(), (0, 0, offset, 0)), n_fft, dim=1)
    assert_close(torch.complex(*RealDFT(n_fft, length, offset=offset)(frames)), expected)

    real, imaginary = noise(2, 2, n_fft // 2 + 1, 3)
    expected = torch.fft.irfft(torch.complex(real, imaginary).cdouble(), n_fft, dim=1)
    actual = InverseRealDFT(n_fft, length, offset=offset)(real, imaginary)
    assert_close(actual, expected[:, offset : offset + length])


@pytest.mark.parametrize("radix", [1, 2, 3, 4, 5, 12, 20, 60])
def test_unordered_rows_hold_each_bin_once_for_a_shorter_frame(radix):
    dft, frames = RealDFT(60, radix=radix), noise(1, 37, 2)
    expected = torch.fft.rfft(frames, 60, dim=1)
    assert sorted(dft.bins[dft.counted].tolist()) == list(range(31))
    assert_close(torch.complex(*dft.unordered(frames)), expected[:, dft.bins])
    folded = functional.pad(frames, (0, 0, 0, -37 % radix)).unflatten(1, (-1, radix))
    assert_close(torch.complex(*dft(folded)), expected)


@settings(max_examples=100)
@given(framings(), PADDINGS, PAD_MODES, BATCHES, st.integers(0, 700))
def test_stft_matches_torch(framing, padding, pad_mode, batch, extra):
    n_fft, hop, win = framing
    waveform, window = noise(batch, n_fft + extra), torch.hamming_window(win)
    padded = functional.pad(waveform, [margin(n_fft, hop, padding)] * 2, mode=pad_mode)
    expected = torch.stft(padded, *framing, window, center=False, return_complex=True)
    stft = STFT(*framing, window=window, padding=padding, pad_mode=pad_mode)
    assert_close(torch.complex(*stft(waveform)), expected)
    assert_close(stft.magnitude(waveform), expected.abs())
    assert stft.frame_count(torch.tensor(n_fft + extra)) == expected.shape[-1]


def test_defaults_are_those_of_torch_with_a_hann_window():
    waveform, window = noise(2, 1000), torch.hann_window(128)
    expected = torch.stft(waveform, 128, window=window, return_complex=True)
    assert_close(torch.complex(*STFT(128)(waveform)), expected)
    assert_close(
        ISTFT(128)(expected.real, expected.imag), torch.istft(expected, 128, window=window)
    )


@settings(max_examples=100)
@given(framings(overlap=2), BATCHES, st.integers(2, 20))
def test_centred_istft_matches_torch_on_any_spectrum(framing, batch, count):
    n_fft, _, win = framing
    real, imaginary = noise(2, batch, n_fft // 2 + 1, count)
    window = torch.hamming_window(win)
    expected = torch.istft(torch.complex(real, imaginary), *framing, window)
    assert_close(ISTFT(*framing, window=window)(real, imaginary), expected)


@given(framings(overlap=2), st.integers(1, 20))
def test_same_istft_matches_librosa_trimmed(framing, count):
    n_fft, hop, win = framing
    real, imaginary = noise(2, 2, n_fft // 2 + 1, count)
    spectrum = torch.complex(real, imaginary).cdouble().numpy()
    sizes = {"n_fft": n_fft, "hop_length": hop, "win_length": win}
    whole = librosa.istft(spectrum, **sizes, window="hann", center=False)
    trim = margin(n_fft, hop, "same")
    actual = ISTFT(*framing, padding="same")(real, imaginary)
    assert_close(actual, whole[:, trim : whole.shape[1] - trim])


@given(framings(overlap=2), st.sampled_from(["center", "same"]), st.integers(0, 700))
def test_istft_undoes_stft(framing, padding, extra):
    waveform = noise(2, 2 * framing[0] + extra)
    restored = ISTFT(*framing, padding=padding)(*STFT(*framing, padding=padding)(waveform))
    assert 0 <= waveform.shape[1] - restored.shape[1] < framing[1]
    assert_close(restored, waveform[:, : restored.shape[1]])


def test_samples_that_no_window_covers_are_zero():
    real, imaginary = noise(2, 1, 9, 3)
    waveform = ISTFT(16, 12, window=torch.ones(4), padding="valid")(real, imaginary)[0]
    assert waveform.nonzero().flatten().tolist() == [6, 7, 8, 9, 18, 19, 20, 21, 30, 31, 32, 33]
    assert len(waveform) == 40


@given(
    framings(overlap=2), PADDINGS, PAD_MODES, st.lists(st.integers(0, 300), min_size=2, max_size=3)
)
def test_a_padded_batch_equals_its_items(framing, padding, pad_mode, extras):
    lengths = torch.tensor(extras) + 2 * framing[0]
    waveform = noise(len(lengths), int(lengths.max()))
    waveform[torch.arange(waveform.shape[1]) >= lengths[:, None]] = torch.nan
    options = {"window": torch.hamming_window(framing[2]), "padding": padding}
    stft, istft = STFT(*framing, **options, pad_mode=pad_mode), ISTFT(*framing, **options)
    spectrum, counts = stft(waveform, lengths), stft.frame_count(lengths)
    restored = istft(*spectrum, counts)
    for row, (length, count) in enumerate(zip(lengths, counts, strict=True)):
        alone = stft(waveform[row, :length])
        assert_close(torch.complex(*spectrum)[row, :, :count], torch.complex(*alone))
        samples = istft.sample_count(count)
        assert_close(restored[row, :samples], istft(*alone))
        assert not restored[row, samples:].any()


@pytest.mark.parametrize("batch", [(), (1, 1), (2, 3)])
def test_any_leading_axes_are_kept(batch):
    waveform = noise(*batch, 640)
    expected = import_torchaudio().transforms.MelSpectrogram(16000, 128, n_mels=10)(waveform)
    assert_close(MelSpectrogram(16000, 128, n_mels=10)(waveform), expected)
    assert_close(ISTFT(128)(*STFT(128)(waveform, torch.full(batch, 640))), waveform)


MEL = {
    "framing": framings().filter(lambda framing: framing[0] >= 32),
    "rate": st.sampled_from([8000, 16000, 22050, 48000]),
    "n_mels": st.integers(2, 128),
    "band": st.sampled_from([(0.0, None), (20.0, 3800.0), (1200.0, 4000.0)]),
    "scale": st.sampled_from(["htk", "slaney"]),
    "norm": st.sampled_from([None, "slaney"]),
    "power": st.sampled_from([1.0, 2.0, 1.5]),
}


@given(**MEL)
def test_mel_spectrogram_matches_librosa(framing, rate, n_mels, band, scale, norm, power):
    waveform = noise(2, 3 * framing[0] + 5)
    n_fft, hop, win = framing
    sizes = {"n_fft": n_fft, "hop_length": hop, "win_length": win, "n_mels": n_mels}
    options = {**sizes, "norm": norm, "power": power, "pad_mode": "constant"}
    expected = librosa.feature.melspectrogram(
        y=waveform.numpy(), sr=rate, fmin=band[0], fmax=band[1], htk=scale == "htk", **options
    )
    layer = MelSpectrogram(rate, f_min=band[0], f_max=band[1], mel_scale=scale, **options)
    assert_close(layer(waveform), expected)


@given(**MEL)
def test_mel_spectrogram_matches_torchaudio(framing, rate, n_mels, band, scale, norm, power):
    """torchaudio builds its filters in the default dtype, and float32 alone costs it over 1e-5."""
    n_fft, hop, win = framing
    n_fft += n_fft % 2  # at odd sizes it puts the last bin at Nyquist, where there is none
    waveform = noise(2, 3 * n_fft + 5)
    options = {"n_fft": n_fft, "hop_length": hop, "win_length": win, "n_mels": n_mels}
    options |= {"f_min": band[0], "f_max": band[1], "mel_scale": scale, "norm": norm}
    torch.set_default_dtype(torch.float64)
    try:
        theirs = import_torchaudio().transforms.MelSpectrogram(rate, **options, power=power)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_close(MelSpectrogram(rate, **options, power=power)(waveform), theirs(waveform.double()))


def test_filterbank_takes_frequencies_in_any_order():
    order = torch.randperm(257, generator=torch.Generator().manual_seed(0))
    actual = mel_filterbank(order * (16000 / 512), mel_edges(40, 0, 8000, "slaney"), "slaney")
    assert_close(actual, librosa.filters.mel(sr=16000, n_fft=512, n_mels=40)[:, order])


@given(st.lists(st.integers(1, 3), max_size=2), st.integers(2, 50), st.floats(0, 1))
def test_preemphasis_matches_torchaudio_and_a_padded_convolution(batch, samples, coefficient):
    waveform = noise(*batch, samples)
    expected = import_torchaudio().functional.preemphasis(waveform, coefficient)
    assert_close(PreEmphasis(coefficient)(waveform), expected)
    for mode in ("constant", "reflect", "replicate"):
        padded = functional.pad(waveform.reshape(-1, 1, samples), (1, 0), mode=mode)
        expected = functional.conv1d(padded, torch.tensor([[[-coefficient, 1.0]]]))
        assert_close(PreEmphasis(coefficient, mode)(waveform), expected.view_as(waveform))


def test_preemphasis_reflects_a_lone_sample():
    assert PreEmphasis(0.75, "reflect")(torch.tensor([2.0])).tolist() == [0.5]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: STFT(256, 64, 300), "win_length=300"),
        (lambda: STFT(256, 0), "hop_length=0"),
        (lambda: STFT(256, 64, 200, window=torch.ones(100)), r"\[100\], not \[200\]"),
        (lambda: STFT(256, pad_mode="wrap"), "'wrap'"),
        (lambda: ISTFT(256, padding="causal"), "center, same, valid"),
        (lambda: ISTFT(256, 300, padding="same"), "at most n_fft"),
        (lambda: RealDFT(256, radix=7), "must divide"),
        (lambda: RealDFT(256, 200, offset=100), "does not fit"),
        (lambda: MelSpectrogram(16000, 256, mel_scale="bark"), "'bark'"),
        (lambda: MelSpectrogram(16000, 256, norm="area"), "'area'"),
        (lambda: MelSpectrogram(16000, 256, f_min=9000), "between 9000 and 8000"),
        (lambda: MelSpectrogram(16000, 256, power=0), "positive"),
        (lambda: PreEmphasis(pad_mode="wrap"), "'wrap'"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
