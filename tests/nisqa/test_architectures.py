"""Every stage and option that the original can train, against the original."""

import numpy as np
import pytest
import torch

import speechzoo
from speechzoo.errors import AudioError
from speechzoo_conversion.nisqa.reference import Reference
from speechzoo_models.nisqa.fast import FastCnn, FoldedMelBands, accelerate
from tests.nisqa.builders import MOS, TTS, attention, checkpoint, converted, lstm, speech

pytestmark = pytest.mark.slow

NARROW = {"cnn_c_out_1": 4, "cnn_c_out_2": 6, "cnn_c_out_3": 8, "ms_max_segments": 200}
ONE_FRAME = {"cnn_kernel_size": (3, 1), "cnn_pool_1": [24, 1], "cnn_pool_2": [12, 1]}
ONE_FRAME |= {"cnn_pool_3": [6, 1]}
ODD_POOLS = {"cnn_pool_1": [17, 8], "cnn_pool_2": [10, 5], "cnn_pool_3": [7, 3]}
VARIANTS = {
    "released": {},
    "released_tts": TTS,
    "adapt_projected": {"cnn_fc_out_h": 12, "cnn_kernel_size": 3},
    "adapt_irregular": {"ms_n_mels": 40, "ms_seg_length": 11, **ODD_POOLS},
    "adapt_wide_end": {"cnn_pool_3": [5, 4]},
    "adapt_one_frame": {"ms_seg_length": 1, **ONE_FRAME},
    "adapt_unsegmented": {"ms_seg_length": None, **ONE_FRAME},
    "standard_unprojected": {"cnn_model": "standard"},
    "dff": {"cnn_model": "dff", "cnn_fc_out_h": 16},
    "skip": {"cnn_model": "skip"},
    "none_projected": {"cnn_model": None, "cnn_fc_out_h": 10},
    "heads_and_positions": attention(size=24, heads=4, layers=3, positions=True),
    "deep_one_way_lstm": {**lstm(size=8, layers=2, bidirectional=False), "pool": "last_step"},
    "no_time_dependency": {"td": None},
    "second_stage_only": {**MOS, "td": "skip", **lstm("td_2", 8)},
    "lstm_then_attention": {**lstm(size=8), **attention("td_2", 16, 2, positions=True)},
    "attention_twice": {**MOS, **attention("td_2", 16)},
    "plain_attention_pool": {"pool_att_h": None},
    "avg": {"pool": "avg"},
    "max": {**MOS, "pool": "max"},
    "last_step_bi": {"pool": "last_step_bi"},
    "bands_to_nyquist": {"ms_fmax": None},
    "window_fills_the_fft": {"ms_n_fft": 512, "ms_win_length": 512.5 / 22050},
    "fft_that_does_not_fold": {"ms_n_fft": 1000, "ms_win_length": 0.045},
    "odd_fft": {"ms_n_fft": 999},
    "hop_over_the_window": {"ms_hop_length": 0.025, "ms_seg_hop_length": 3},
    "hop_that_rounds_down": {"ms_hop_length": 0.009, "ms_win_length": 0.036},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_plain_and_fast_networks_equal_the_original(tmp_path, variant):
    path = checkpoint(tmp_path / "weights.tar", **NARROW | VARIANTS[variant])
    original, plain = Reference(path), converted(path).network
    networks = plain, accelerate(plain)
    for rate in (12_000, 22_050):
        clips = [speech(rate)[start : start + n] for start, n in ((0, 15_400), (6_000, 8_579))]
        expected = original.score_arrays(clips, rate)
        assert np.abs(expected[0] - expected[1]).max() > 1e-3  # The audio matters.

        waveform = torch.full((2, 15_500), torch.nan)
        for row, clip in zip(waveform, clips, strict=True):
            row[: len(clip)] = torch.tensor(clip)
        arguments = waveform, torch.tensor([len(clip) for clip in clips]), torch.tensor(rate)
        for network in networks:
            np.testing.assert_allclose(network(*arguments), expected, atol=3e-5, rtol=0)


@pytest.mark.parametrize("variant", ["released", "released_tts", "bands_to_nyquist"])
def test_each_fast_stage_gives_the_plain_stages_numbers(tmp_path, variant):
    plain = converted(checkpoint(tmp_path / "weights.tar", **VARIANTS[variant])).network
    fast = accelerate(plain)
    waveform = torch.tensor(speech(48_000, 0.3))[None]
    for rate in (1_000, 8_000, 11_025, 48_000, 204_800):  # each has other groups of bins and bands
        arguments = waveform, torch.tensor([waveform.shape[1]]), torch.tensor(rate)
        decibels, _ = plain.spectrogram(*arguments)
        torch.testing.assert_close(fast.spectrogram(*arguments)[0], decibels, atol=5e-3, rtol=0)

    segments = torch.rand(32, 15, 48, generator=torch.Generator().manual_seed(0)) * -80
    features = plain.framewise(segments)
    assert (fast.framewise(segments) - features).abs().max() < 5e-5 * features.abs().max()


@pytest.mark.parametrize(
    ("variant", "folded", "fast_cnn"),
    [
        ("released", True, True),
        ("released_tts", True, True),
        ("adapt_irregular", True, True),
        ("adapt_wide_end", True, False),
        ("odd_fft", False, True),
    ],
)
def test_fast_forms_are_used_where_they_fit(tmp_path, variant, folded, fast_cnn):
    network = converted(checkpoint(tmp_path / "weights.tar", **NARROW | VARIANTS[variant])).network
    [graph] = network.graphs()
    assert isinstance(graph.module.spectrogram.bands, FoldedMelBands) == folded
    assert isinstance(graph.module.framewise, FastCnn) == fast_cnn
    network.fast = False
    assert network.graphs()[0].module is network


# With the next test and the other tests' bundle, these export each kind of layer once.
EXPORTS = {
    "released_tts": TTS,
    "plain_layers": {
        **MOS,
        **ODD_POOLS,
        **attention(size=16, heads=4, layers=1, positions=True),
        "cnn_pool_3": [5, 4],
        "pool": "max",
        "ms_n_fft": 999,
        "ms_fmax": None,
    },
}


@pytest.mark.parametrize("variant", EXPORTS)
def test_exports_and_passes_against_the_original(export, tmp_path, variant):
    path = checkpoint(tmp_path / "weights.tar", **NARROW | EXPORTS[variant])
    model = speechzoo.load(export("model=nisqa_custom", f"checkpoint={path}"))
    assert model.bundle.report().evidence == "original"
    clip = speech(8_000, 3.0)
    expected = Reference(path, 400).score_arrays([clip], 8_000)[0, 0]
    assert model.score(clip, 8_000).mos == pytest.approx(expected, abs=1e-4)


def test_a_checkpoint_trained_at_one_rate_resamples_as_the_original_does(export, tmp_path):
    options = {**MOS, "cnn_model": "dff", "cnn_fc_out_h": 8, "td": "skip", "pool": "avg"}
    path = checkpoint(tmp_path / "weights.tar", **options, ms_sr=16e3, ms_n_fft=512, ms_fmax=8e3)
    model = speechzoo.load(export("model=nisqa_custom", f"checkpoint={path}"))
    original = Reference(path, 100)
    for rate in (8_000, 16_000, 44_100, 384_000):
        clip = speech(rate, 1.0)
        expected = original.score_arrays([clip], rate)[0, 0]
        assert model.score(clip, rate).mos == pytest.approx(expected, abs=1e-4)
        assert next(model.score_windows(clip, rate)).mos == pytest.approx(expected, abs=1e-4)
    assert np.isfinite(model.score(speech(44_100)[:6_174], 44_100).mos)
    with pytest.raises(AudioError, match="needs 6,174"):
        model.score(speech(44_100)[:6_173], 44_100)
