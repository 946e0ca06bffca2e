"""Opus in WebM and MP4 gives the samples of the reference decoder, which libsndfile has for Ogg."""

import io
import struct

import av
import numpy as np
import pytest

from speechzoo.audio import read_audio
from speechzoo.audio.as_librosa import read_as_librosa
from tests.audio.builders import encoded, speech, stereo

CODEC_DELAY = b"\x56\xaa\x83"  # Matroska's element, of three bytes


def remuxed(ogg, format):
    sink = io.BytesIO()
    with av.open(io.BytesIO(ogg)) as source, av.open(sink, "w", format=format) as target:
        stream = target.add_stream_from_template(source.streams.audio[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                target.mux(packet)
    return sink.getvalue()


def at_a_low_bitrate(samples):
    return encoded(samples, 48000, "OGG", "OPUS", compression_level=0.97)


@pytest.mark.parametrize("format", ["webm", "mp4"])
@pytest.mark.parametrize("sound", [speech, stereo])
def test_the_container_changes_no_sample(format, sound):
    ogg = at_a_low_bitrate(sound(48000))
    expected = read_audio(ogg, channel=0).samples
    found = read_audio(remuxed(ogg, format), channel=0).samples
    # Builds of libopus round up to 5e-5 apart. FFmpeg's own decoder is over 0.01 away.
    np.testing.assert_allclose(found[: len(expected)], expected, atol=1e-4)


def test_a_lead_in_that_the_container_understates_is_skipped_whole():
    webm = remuxed(at_a_low_bitrate(speech(48000)), "webm")
    right, wrong = (CODEC_DELAY + struct.pack(">I", n)[1:] for n in (6_500_000, 2_166_667))
    assert webm.count(right) == 1
    found = read_audio(webm.replace(right, wrong)).samples
    np.testing.assert_array_equal(found, read_audio(webm).samples)


def test_reading_as_librosa_keeps_ffmpegs_own_decoder(tmp_path):
    path = tmp_path / "low.webm"
    path.write_bytes(remuxed(at_a_low_bitrate(speech(48000)), "webm"))
    with av.open(str(path)) as container:
        expected = np.concatenate([frame.to_ndarray()[0] for frame in container.decode()])
    np.testing.assert_allclose(read_as_librosa(path)[0][:, 0], expected, atol=2**-15)
    assert np.abs(read_audio(path).samples - expected).max() > 0.01
