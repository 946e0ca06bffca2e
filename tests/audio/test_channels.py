"""Ordinary stereo is averaged, channels that cancel give one, and talkers are told apart."""

import io
import tracemalloc

import numpy as np
import pytest
import soundfile

from speechzoo.audio import open_talkers, read_audio, resample
from speechzoo.audio.live import LiveAudio
from speechzoo.audio.raw import RawPcm
from speechzoo.audio.sources import Excerpt
from speechzoo.errors import AudioError
from tests.audio import mixtures
from tests.audio.builders import encoded, ffmpeg_encoded, speech
from tests.audio.mixtures import ORDINARY, TALKERS, Studio

RECORDED = [
    "libri_61_16k.flac", "libri_2412_16k.flac", "libri_1088_16k.wav", "lj_0001_22k.wav",
    "libritts_24k.wav", "vctk_p240_24k.mp3", "cv_ja_32k.mp3", "hifitts_44k.wav", "vctk_a_48k.wav",
]  # fmt: skip

LEAKING = (mixtures.crosstalk, mixtures.headsets_in_one_room, mixtures.echo, mixtures.meeting)


def mixture(builder, rate=8000, seconds=8, seed=0, voices=None):
    """`[samples, channels]`. By default, the voices are the built-in one at three pitches."""
    voices = voices or [speech(int(rate * stretch), 7) for stretch in (1, 0.75, 0.6)]
    return np.array(builder(Studio(voices, rate, seconds, seed)), np.float32).T.copy()


def talkers(audio, rate=None, **options):
    with open_talkers(audio, rate, **options) as streams:
        return {stream.channel: stream.read().samples for stream in streams}


def check(builder, samples, rate):
    expected = {each: samples[:, each] for each in TALKERS.get(builder, [])}
    found = talkers(samples, rate)
    if builder in LEAKING:
        assert list(found) == list(expected)
    else:
        np.testing.assert_equal(found, expected or {None: samples.mean(axis=1)})


@pytest.fixture(scope="module")
def recorded(test_data):
    clips = (read_audio(test_data / "speech" / name) for name in RECORDED)
    return [resample(clip.samples, clip.sample_rate, 8000) for clip in clips]


@pytest.mark.parametrize("builder", [*ORDINARY, *TALKERS])
def test_mixtures(builder):
    for seed, rate in enumerate([8000, 22050]):
        check(builder, mixture(builder, rate, seed=seed), rate)


@pytest.mark.parametrize("builder", [*ORDINARY, *TALKERS])
def test_mixtures_of_recorded_voices(builder, recorded):
    for seed in range(3):
        check(builder, mixture(builder, seconds=10, seed=seed, voices=recorded), 8000)


@pytest.mark.parametrize(("loss", "delay"), [(12, 0), (20, 0.3), (40, 0.1), (20, 0.8)])
@pytest.mark.parametrize("answer", [4, 6.5], ids=["interrupting", "in_turn"])
def test_a_channel_is_silent_while_it_only_overhears(recorded, monkeypatch, loss, delay, answer):
    monkeypatch.setattr("speechzoo.audio.reader._CHUNK_VALUES", 9001)
    studio = Studio(recorded, 8000, 10, seed=1)
    times = np.arange(studio.length) / 8000
    own = np.array([studio.voice(0) * (times < 6), studio.voice(1) * (times > answer)])
    leaked = np.array([studio.delayed(voice, delay) for voice in own[::-1]])
    call = np.float32(own + leaked * mixtures.decibels(-loss) + studio.noises(-70, -70))
    found = talkers(call.T, 8000)
    for channel, is_listening in enumerate([times > 6.5, times < answer - 0.5]):
        is_untouched = found[channel] == call[channel]
        assert np.sum(own[channel, is_untouched] ** 2) > 0.98 * np.sum(own[channel] ** 2)
        assert found[channel][is_listening].std() < 0.05 * call[channel, is_listening].std()
    np.testing.assert_equal(talkers(call.T, 8000, channel=1), {None: call[1]})


def test_one_clip_of_a_call_needs_a_channel():
    call = mixture(mixtures.call)
    with pytest.raises(AudioError, match="different talkers") as caught:
        read_audio(call, 8000)
    assert caught.value.option == "channel"
    np.testing.assert_equal(talkers(call, 8000, channel="mix"), {None: call.mean(axis=1)})
    np.testing.assert_equal(talkers(call, 8000, channel=1), {None: call[:, 1]})


def test_a_talker_who_starts_after_minutes_is_found_in_constant_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("speechzoo.audio.reader.KEPT_VALUES", 1 << 16)
    call = mixture(mixtures.brief_answer)
    soundfile.write(tmp_path / "call.wav", np.concatenate([*[call[:48000]] * 50, call]), 8000)
    tracemalloc.start()
    with open_talkers(tmp_path / "call.wav") as streams:
        lengths = {stream.channel: sum(map(len, stream.blocks(8000))) for stream in streams}
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lengths == {0: 308 * 8000, 1: 308 * 8000}
    assert peak < 12e6  # Its samples take 20 MB.


@pytest.mark.parametrize("format", ["FLAC", "MP3", "adts"])
def test_a_pipe_is_decoded_again_for_each_talker(monkeypatch, format):
    monkeypatch.setattr("speechzoo.audio.reader.KEPT_VALUES", 0)
    call = mixture(mixtures.call, 16000)
    data = (
        ffmpeg_encoded(call, 16000, format, "aac")
        if format == "adts"
        else encoded(call, 16000, format)
    )
    for start in (None, 1):
        expected = {each: read_audio(data, channel=each, start=start).samples for each in (0, 1)}
        found = talkers(io.BytesIO(data), start=start)
        assert list(found) == [0, 1]
        for each in found:  # AAC fills some bands with noise, which a seek changes.
            np.testing.assert_allclose(
                found[each], expected[each], atol=0.05 if start and format == "adts" else 0
            )


def test_a_stretch_is_judged_by_what_it_holds(tmp_path):
    call = mixture(mixtures.brief_answer)
    np.testing.assert_equal(talkers(call, 8000, end=5), {None: call[:40000].mean(axis=1)})
    soundfile.write(path := str(tmp_path / "three.wav"), call[:, [0, 0, 1]], 8000)
    assert list(talkers(Excerpt(path, start=3, channels=(1, 2)))) == [1, 2]


@pytest.mark.parametrize(("gains", "taken"), [((1, -1), 0), ((0.7, -1), 1), ((0, 1, -1), 1)])
def test_channels_that_cancel_give_the_strongest(gains, taken):
    channels = np.outer(speech(), np.float32(gains))
    np.testing.assert_equal(talkers(channels, 16000), {None: channels[:, taken]})
    np.testing.assert_equal(read_audio(channels, 16000, channel="mix").samples, channels.mean(1))


@pytest.mark.parametrize(("delay", "gain"), [(0.5, 0.3), (0.8, 1), (1, 2)])
def test_a_late_copy_is_left_out(recorded, delay, gain):
    studio = Studio(recorded, 8000, 10, seed=0)
    voice = np.float32(studio.voice())
    np.testing.assert_equal(
        talkers(np.c_[gain * studio.delayed(voice, delay), voice], 8000), {None: voice}
    )


def test_a_recorded_whisper_is_a_talker(recorded, test_data):
    whisper = read_audio(test_data / "speech/mfa_whisper_16k.flac").samples
    call = mixture(mixtures.call, voices=recorded)
    call[32000:, 0], call[:, 1] = 0, 0
    call[32000:, 1] = np.resize(resample(whisper, 16000, 8000), 32000)
    assert list(talkers(call, 8000)) == [0, 1]


def test_the_cases(cases):
    call = cases / "defaults/channels/call.flac"
    np.testing.assert_equal(talkers(call), dict(enumerate(soundfile.read(call)[0].T)))
    for name in ("defaults/channels/antiphase.flac", "audio/nearly_cancelling.wav"):
        np.testing.assert_equal(
            talkers(cases / name), {None: soundfile.read(cases / name)[0][:, 0]}
        )


def heard_live(samples, channel=None):
    live = LiveAudio(8000, channel)
    mono = [live.take(chunk) for chunk in np.array_split(samples, len(samples) // 160)]
    live.close()
    return np.concatenate(mono)


def test_live_stereo_is_averaged():
    stereo = mixture(mixtures.two_microphones)
    np.testing.assert_array_equal(heard_live(stereo), stereo.mean(axis=1))


@pytest.mark.parametrize(
    ("builder", "message"),
    [(mixtures.call, "talkers"), (mixtures.brief_answer, "talkers"), (mixtures.inverted, "cancel")],
)
def test_live_channels_that_must_not_be_averaged_are_refused(builder, message):
    samples = mixture(builder)
    with pytest.raises(AudioError, match=f"{message}.*`channel`"):
        heard_live(samples)
    np.testing.assert_array_equal(heard_live(samples, 1), samples[:, 1])
    np.testing.assert_array_equal(heard_live(samples, "mix"), samples.mean(axis=1))


@pytest.mark.parametrize(("dtype", "message"), [("f4", "int16 scale"), ("i4", "pass it as int16")])
def test_live_samples_that_are_not_to_scale_are_refused(dtype, message):
    with pytest.raises(AudioError, match=message):
        heard_live((speech() * 32768).astype(dtype))


def test_raw_pcm_that_ends_in_mid_sample_is_refused(tmp_path):
    (tmp_path / "raw").write_bytes(bytes(102))
    with pytest.raises(AudioError, match="mid-sample"):
        list(RawPcm(8000, channels=2).chunks(Excerpt(str(tmp_path / "raw"))))
