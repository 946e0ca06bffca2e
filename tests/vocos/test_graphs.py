"""Each file on its own, as a program in another language would run it."""

import numpy as np
import onnxruntime
import pytest

from tests.vocos.builders import codes, log_mel, snr

pytestmark = pytest.mark.slow


def session(pair, name):
    return onnxruntime.InferenceSession(str(pair.bundle / f"{name}.onnx"))


def test_padding_may_hold_anything(mel):
    lengths, features = np.array([2, 37, 19]), np.full((3, 100, 40), np.nan, np.float32)
    for row, length in enumerate(lengths):
        features[row, :, :length] = log_mel(length, seed=row)
    waveform, samples = session(mel, "model").run(None, {"features": features, "lengths": lengths})
    assert samples.tolist() == [256, 36 * 256, 18 * 256]
    for row, length in enumerate(lengths):
        expected = mel.original.decode(features[row, :, :length])
        assert snr(waveform[row, : samples[row]], expected) >= 90
        assert not waveform[row, samples[row] :].any()


def test_each_item_has_its_own_bandwidth(codec):
    """With as many frames as items, the original applies a flat vector of ids along time."""
    clips = np.stack([codes(2), codes(2, seed=1)])
    clips[1, :, 1] = 99999
    inputs = {"codes": clips, "lengths": np.array([2, 1]), "bandwidth_id": np.array([0, 3])}
    waveform, _ = session(codec, "model").run(None, inputs)
    assert snr(waveform[0], codec.original.decode(clips[0], 0)) >= 90
    assert snr(waveform[1, :320], codec.original.decode(clips[1, :, :1], 3)) >= 90


def test_streams_in_one_batch_end_at_different_times(mel):
    graph, totals = session(mel, "stream"), np.array([21, 50])
    delay = int(graph.get_modelmeta().custom_metadata_map["delay_samples"])
    features = np.stack([log_mel(80, seed=seed) for seed in range(2)])
    state, pieces = np.zeros((2, graph.get_inputs()[2].shape[1]), np.float32), []
    for start in range(0, 80, 16):
        inputs = {"features": features[:, :, start : start + 16], "state": state}
        piece, state = graph.run(None, inputs | {"lengths": np.clip(totals - start, 0, 16)})
        assert piece.shape == (2, 16 * 256)
        pieces.append(piece)
    for waveform, clip, total in zip(np.concatenate(pieces, 1), features, totals, strict=True):
        expected = mel.original.decode(clip[:, :total])
        assert snr(waveform[delay : delay + len(expected)], expected) >= 90


def test_features_of_a_ragged_batch(mel):
    waveform = np.random.default_rng(0).standard_normal((2, 3000), np.float32)
    lengths = np.array([700, 3000])
    features, counts = session(mel, "features").run(
        None, {"waveform": waveform, "lengths": lengths}
    )
    assert counts.tolist() == [3, 12]
    for row, count in enumerate(counts):
        expected = mel.original.features(waveform[row, : lengths[row]])
        np.testing.assert_allclose(features[row, :, :count], expected, atol=1e-4)


@pytest.mark.parametrize("name", ["model", "stream", "features"])
def test_metadata_states_the_mel_convention(vocoder, name):
    expected = {
        "sample_rate": ("24000", "22050"),
        "hop_length": ("256", "256"),
        "mel_bands": ("100", "80"),
        "mel_n_fft": ("1024", "1024"),
        "mel_scale": ("htk", "slaney"),
        "mel_norm": ("none", "slaney"),
        "mel_f_min": ("0.0", "0.0"),
        "mel_f_max": ("12000.0", "8000.0"),
        "mel_padding": ("center", "same"),
        "mel_window": ("periodic hann",) * 2,
        "mel_power": ("1", "1"),
        "mel_compression": ("ln(max(mel, 1e-07))", "ln(max(mel, 1e-05))"),
    }
    found = [
        session(vocoder(recipe), name).get_modelmeta().custom_metadata_map
        for recipe in ("vocos", "vocos_mel_22khz")
    ]
    assert {key: tuple(metadata[key] for metadata in found) for key in expected} == expected


def test_the_encodec_bundle_decodes_only(codec):
    assert sorted(path.name for path in codec.bundle.glob("*.onnx")) == [
        "model.onnx",
        "stream.onnx",
    ]
    metadata = session(codec, "model").get_modelmeta().custom_metadata_map
    assert (metadata["bandwidths_kbps"], metadata["codebooks"]) == ("1.5, 3, 6, 12", "2, 4, 8, 16")
