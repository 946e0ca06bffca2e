"""The page gives Python's scores, for each format and from the microphone."""

import csv
import re
import struct

import numpy as np
import pytest

from tests.audio.builders import encoded, ffmpeg_encoded, speech, stereo
from tests.audio.test_opus import at_a_low_bitrate, remuxed
from tests.integration.web.helpers import (
    DONE,
    assert_as_the_command,
    assert_scores,
    in_both_browsers,
    load,
    python_scores,
    score,
    write,
)

pytestmark = pytest.mark.integration
MARKUP = "<img src=x onerror=alert(1)> & 'né' 日本.wav"


def with_chunk(wav, chunk):
    """An odd-sized chunk before the data, as editors put their notes."""
    at = wav.index(b"data")
    body = wav[8:at] + b"LIST" + struct.pack("<I", len(chunk)) + chunk + b"\0" + wav[at:]
    return b"RIFF" + struct.pack("<I", len(body)) + body


def with_id3(data):
    tag = b"\xff\xfb\x90\x00" * 25  # a picture that looks like the start of a frame at 44.1 kHz
    return b"ID3\x03\0\0\0\0\0" + bytes([len(tag)]) + tag + data


def good_files():
    return {
        **{f"{rate}.wav": encoded(speech(rate), rate) for rate in (8000, 16000, 22050, 48000)},
        "96k.wav": encoded(speech(96000, 1), 96000),
        "stereo.wav": encoded(stereo(44100), 44100),
        "8-bit.wav": encoded(speech(), 16000, subtype="PCM_U8"),
        "24-bit extensible.wav": encoded(stereo(), 16000, "WAVEX", "PCM_24"),
        "32-bit.wav": encoded(speech(), 16000, subtype="PCM_32"),
        "float over full scale.wav": encoded(3 * speech(), 16000, subtype="FLOAT"),
        "double.wav": encoded(speech(), 16000, subtype="DOUBLE"),
        "rf64.wav": encoded(speech(), 16000, "RF64"),
        "piped.wav": ffmpeg_encoded(speech(), 16000, "wav", "pcm_s16le", piped=True),
        "notes.wav": with_chunk(encoded(speech(), 16000), b"INFOx"),
        "telephone.wav": encoded(speech(8000), 8000, subtype="ULAW"),
        "shortest.wav": encoded(speech()[8000 : 8000 + 2240], 16000),
        "stereo.flac": encoded(stereo(22050), 22050, "FLAC"),
        "flac named.wav": encoded(speech(), 16000, "FLAC"),
        "32k.mp3": encoded(speech(32000), 32000, "MP3"),
        "tagged.mp3": with_id3(encoded(speech(22050), 22050, "MP3")),
        "vorbis.ogg": encoded(speech(24000), 24000, "OGG", "VORBIS"),
        "48k.opus": encoded(speech(48000), 48000, "OGG", "OPUS"),
        "ffmpeg.mp3": ffmpeg_encoded(speech(), 16000, "mp3", "mp3"),
        "no gapless header.mp3": ffmpeg_encoded(speech(), 16000, "mp3", "mp3", piped=True),
        "piped.flac": ffmpeg_encoded(speech(), 16000, "flac", "flac", piped=True),
        "phone.m4a": ffmpeg_encoded(speech(44100), 44100, "mp4", "aac"),
        "16k.m4a": ffmpeg_encoded(speech(), 16000, "mp4", "aac"),
        "48k.webm": ffmpeg_encoded(speech(48000), 48000, "webm", "libopus"),
        "no length.webm": ffmpeg_encoded(speech(48000), 48000, "webm", "libopus", piped=True),
        "16k.webm": ffmpeg_encoded(speech(), 16000, "webm", "libopus"),
        "opus.mp4": ffmpeg_encoded(speech(48000), 48000, "mp4", "libopus"),
        "low bitrate.webm": remuxed(at_a_low_bitrate(speech(48000)), "webm"),
        "low bitrate.mp4": remuxed(at_a_low_bitrate(stereo(48000)), "mp4"),
        "low bitrate.opus": at_a_low_bitrate(speech(48000)),
        "bare.aac": ffmpeg_encoded(speech(), 16000, "adts", "aac"),
        MARKUP: encoded(speech(), 16000),
    }


def bad_files():
    wav, flac = encoded(speech(), 16000), encoded(speech(), 16000, "FLAC")
    m4a = ffmpeg_encoded(speech(), 16000, "mp4", "aac")
    webm = ffmpeg_encoded(speech(48000), 48000, "webm", "libopus")
    streams = {
        "mp3": encoded(speech(), 16000, "MP3"),
        "headerless.mp3": ffmpeg_encoded(speech(), 16000, "mp3", "mp3", piped=True),
        "ogg": encoded(speech(16000, 5), 16000, "OGG", "VORBIS"),
        "opus": encoded(speech(48000), 48000, "OGG", "OPUS"),
        "aac": ffmpeg_encoded(speech(), 16000, "adts", "aac"),
    }
    return {
        **{
            f"half.{kind}": (data[: len(data) // 2 | 1], "cut short")
            for kind, data in streams.items()
        },
        "joined.ogg": (2 * streams["ogg"], "joined"),
        "joined.mp3": (2 * streams["mp3"], "joined"),
        "joined.webm": (2 * webm, "joined"),
        "int16 scale.wav": (encoded(speech() * 32768, 16000, subtype="FLOAT"), "full scale is 1"),
        "empty.wav": (b"", "empty"),
        "text.wav": (b"Not audio at all. " * 50, "not a WAV, FLAC"),
        "noise.mp3": (np.random.default_rng(0).bytes(200_000), "not a WAV, FLAC"),
        "cut.m4a": (m4a[: len(m4a) // 2], "cut short"),
        "cut.webm": (webm[: len(webm) // 2], "cut short"),
        "16k.opus": (encoded(speech(), 16000, "OGG", "OPUS"), "changes its scores"),
        "header only.wav": (wav[:30], "cut short"),
        "cut.wav": (wav[:20_000], "cut short"),
        "cut.flac": (flac[: len(flac) // 2], "cut short|cannot decode"),
        "no samples.wav": (encoded(np.zeros(0), 16000), "too short"),
        "short.wav": (encoded(speech()[:2239], 16000), "too short.*0.14 s"),
        "silent.wav": (encoded(np.zeros(16000), 16000), "digital silence"),
        "nan.wav": (encoded(np.append(speech(), np.nan), 16000, subtype="FLOAT"), "NaN"),
        "384k.wav": (encoded(speech(384000, 0.5), 384000), "384000 Hz"),
        "long.flac": (encoded(np.zeros(8000 * 1200, np.int16), 8000, "FLAC"), "limit of"),
    }


@in_both_browsers
def test_the_page_gives_pythons_scores_and_sends_nothing(step, browser, address, nisqa, tmp_path):
    files = good_files()
    if browser.kind == "firefox":  # Its MP3 decoder rounds otherwise: see docs/runtimes.md.
        files = {name: data for name, data in files.items() if not name.endswith(".mp3")}
    paths = write(tmp_path, files)
    load(step, nisqa)
    page = score(step, paths)

    assert page.columns == ["MOS", "Noisiness", "Discontinuity", "Coloration", "Loudness"]
    assert [row.name for row in page.rows] == [path.name for path in paths]
    assert_scores(page.rows, python_scores(nisqa, paths))
    rows = {row.name: row for row in page.rows}
    assert rows["22050.wav"].facts == "2.0 s · 22.05 kHz"
    assert rows["16k.m4a"].facts.endswith(" 16 kHz")
    assert rows["22050.wav"].shown == [f"{score:.2f}" for score in rows["22050.wav"].scores]
    assert "img" not in page.tags
    assert not page.faults
    requests = [line for line in page.requests if not line.startswith("GET data:")]
    assert requests
    assert all(line.startswith(f"GET {address}") and "?" not in line for line in requests)


@pytest.mark.parametrize("browser", ["firefox"], indirect=True)
def test_firefox_trims_an_mp3_as_the_command_does(step, nisqa, tmp_path):
    paths = write(tmp_path, {"ffmpeg.mp3": ffmpeg_encoded(speech(), 16000, "mp3", "mp3")})
    load(step, nisqa)
    [row] = score(step, paths).rows
    assert row.scores == pytest.approx(python_scores(nisqa, paths)[0], abs=0.01)  # its rounding


def test_the_page_gives_the_originals_scores_on_recordings(step, nisqa, checkpoints, test_data):
    with (test_data / "speech" / "expected.csv").open() as file:
        table = [row for row in csv.DictReader(file) if row["checkpoint"] == "nisqa.tar"]
    table = [row for row in table if row["file"] != "edge_silence_16k.wav"]  # which is refused
    step("drop", [nisqa])
    page = score(step, [test_data / "speech" / row["file"] for row in table])
    columns = ("mos", "noi", "dis", "col", "loud")
    assert_scores(page.rows, [[float(row[column]) for column in columns] for row in table])
    assert "non-commercial" in page.facts


@in_both_browsers
def test_the_cases_are_scored_or_refused_as_by_the_command(step, nisqa, cases):
    paths = [cases / "defaults" / name for name in ("timeline/delayed.mp4", "timeline/gap.mkv")]
    paths += sorted((cases / "defaults/page").iterdir())
    load(step, nisqa)
    rows = score(step, paths).rows
    assert_as_the_command(rows, nisqa, paths)
    assert [row.name for row in rows if "cut short" in (row.message or "")] == [
        f"half.{kind}" for kind in ("mp3", "ogg", "opus")
    ]


@in_both_browsers
def test_a_bad_file_shows_a_message_and_spoils_no_other(step, nisqa, tmp_path, clips):
    bad = bad_files()
    paths = write(tmp_path, {name: data for name, (data, _) in bad.items()})
    load(step, nisqa)
    page = score(step, paths + clips[:1])
    *failed, last = page.rows

    assert [r for r in failed if r.scores or not re.search(bad[r.name][1], r.message)] == []
    assert_scores([last], python_scores(nisqa, clips[:1]))
    assert page.progress.endswith(f", {len(bad)} failed")


@in_both_browsers
def test_a_recording_is_scored_and_can_be_saved(step, browser, nisqa, downloaded):
    load(step, nisqa)
    if browser.kind == "chrome":
        step("microphone", True)
    step("evaluate", WATCH_THE_MICROPHONE)
    step("click", "#record")
    step("wait", "#record [role=timer]:not(:empty)", 1)
    step("wait", "#record", 0, "0:00")
    step("click", "#record")
    [row] = step("wait", DONE, 1).rows
    track = step("evaluate", "({state: track.readyState, ...window.settings})").value
    assert track.state == "ended"
    assert not (track.echoCancellation or track.noiseSuppression or track.autoGainControl)

    assert re.fullmatch(r"recording \d{4}-\d\d-\d\d \d\d\.\d\d\.\d\d\.webm", row.name)
    step("reload")
    step("click", "tbody .name button")
    assert_scores([row], python_scores(nisqa, [downloaded(row.name)]))


WATCH_THE_MICROPHONE = """{
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = async (wishes) => {
    const stream = await open(wishes);
    [window.track] = stream.getTracks();
    window.settings = track.getSettings();
    return stream;
  };
  null;
}"""


def test_a_blocked_microphone_is_explained(step):
    step("microphone", False)
    step("click", "#record")
    assert "blocks the microphone" in step("wait", "#audio-notice").notices[0]
