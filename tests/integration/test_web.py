"""The example page in headless Chromium, and the Node example, against Python's scores."""

import csv
import json
import re
import shutil
import struct
import warnings

import numpy as np
import pytest

import speechzoo
from tests.audio.builders import encoded, ffmpeg_encoded, speech, stereo
from tests.integration.browser import chromium, install_examples, serve
from tests.integration.environments import program, run

pytestmark = pytest.mark.integration
FIVE = ["File", "MOS", "Noisiness", "Discontinuity", "Coloration", "Loudness"]
DONE = "tbody tr:has(.score, .error)"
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
        "silent.wav": encoded(np.zeros(16000), 16000),
        "stereo.flac": encoded(stereo(22050), 22050, "FLAC"),
        "flac named.wav": encoded(speech(), 16000, "FLAC"),
        "32k.mp3": encoded(speech(32000), 32000, "MP3"),
        "tagged.mp3": with_id3(encoded(speech(22050), 22050, "MP3")),
        "vorbis.ogg": encoded(speech(24000), 24000, "OGG", "VORBIS"),
        "48k.opus": encoded(speech(48000), 48000, "OGG", "OPUS"),
        "ffmpeg.mp3": ffmpeg_encoded(speech(), 16000, "mp3", "mp3"),
        "no gapless header.mp3": ffmpeg_encoded(speech(), 16000, "mp3", "mp3", piped=True),
        "piped.flac": ffmpeg_encoded(speech(), 16000, "flac", "flac", piped=True),
        MARKUP: encoded(speech(), 16000),
    }


def bad_files():
    wav, flac = encoded(speech(), 16000), encoded(speech(), 16000, "FLAC")
    return {
        "empty.wav": (b"", "empty"),
        "text.wav": (b"Not audio at all. " * 50, "not a WAV, FLAC, MP3 or Ogg"),
        "noise.mp3": (np.random.default_rng(0).bytes(200_000), "not a WAV, FLAC, MP3 or Ogg"),
        "phone.m4a": (ffmpeg_encoded(speech(), 16000, "mp4", "aac"), "Convert it to WAV"),
        "16k.opus": (encoded(speech(), 16000, "OGG", "OPUS"), "changes its scores"),
        "header only.wav": (wav[:30], "cut short"),
        "cut.wav": (wav[:20_000], "cut short"),
        "cut.flac": (flac[: len(flac) // 2], "cut short|cannot decode"),
        "no samples.wav": (encoded(np.zeros(0), 16000), "too short"),
        "short.wav": (encoded(speech()[:2239], 16000), "too short.*0.14 s"),
        "nan.wav": (encoded(np.append(speech(), np.nan), 16000, subtype="FLOAT"), "NaN"),
        "384k.wav": (encoded(speech(384000, 0.5), 384000), "384000 Hz"),
        "long.flac": (encoded(np.zeros(8000 * 3600, np.int16), 8000, "FLAC"), "limit of"),
    }


def write(folder, files):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return [folder / name for name in files]


def python_scores(bundle, paths):
    model = speechzoo.load(bundle, threads=1)
    with warnings.catch_warnings(action="ignore", category=speechzoo.SpeechZooWarning):
        results = [model.score(path) for path in paths]
    return [[getattr(result, name) for name in model.outputs] for result in results]


def assert_scores(rows, expected):
    found = {row.name: row.message or row.scores for row in rows}
    pairs = zip(rows, expected, strict=True)
    assert found == {row.name: pytest.approx(scores, abs=1e-3) for row, scores in pairs}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return install_examples(tmp_path_factory.mktemp("examples"))


@pytest.fixture(scope="module")
def address(examples):
    with serve(examples / "web") as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with chromium() as step:
        yield step


@pytest.fixture
def step(browser, address):
    browser("open", address)
    return browser


@pytest.fixture
def clip(tmp_path):
    return write(tmp_path, {"clip.wav": encoded(speech(), 16000)})


def test_the_page_gives_pythons_scores_and_sends_nothing(step, address, zoo, tmp_path):
    paths = write(tmp_path, good_files())
    step("choose", "#bundle-folder", zoo("nisqa").resolve())
    step("drop", paths)
    page = step("wait", DONE, len(paths))

    assert page.columns == FIVE
    assert [row.name for row in page.rows] == [path.name for path in paths]
    assert_scores(page.rows, python_scores(zoo("nisqa"), paths))
    rows = {row.name: row for row in page.rows}
    assert rows["22050.wav"].facts == "2.0 s · 22.05 kHz"
    assert rows["22050.wav"].shown == [f"{score:.2f}" for score in rows["22050.wav"].scores]
    assert "silent" in rows["silent.wav"].facts
    assert "img" not in page.tags
    assert not page.faults
    assert page.requests
    assert all(line.startswith(f"GET {address}") and "?" not in line for line in page.requests)


def test_the_page_gives_the_originals_scores_on_recordings(step, zoo, checkpoints, test_data):
    with (test_data / "speech" / "expected.csv").open() as file:
        table = [row for row in csv.DictReader(file) if row["checkpoint"] == "nisqa.tar"]
    step("drop", [zoo("nisqa").resolve()])
    step("choose", "#audio", [test_data / "speech" / row["file"] for row in table])
    page = step("wait", DONE, len(table))
    columns = ("mos", "noi", "dis", "col", "loud")
    assert_scores(page.rows, [[float(row[column]) for column in columns] for row in table])
    assert "non-commercial" in page.status


def test_a_bad_file_shows_a_message_and_spoils_no_other(step, zoo, tmp_path, clip):
    bad = bad_files()
    paths = write(tmp_path, {name: data for name, (data, _) in bad.items()})
    step("choose", "#bundle-folder", zoo("nisqa").resolve())
    step("choose", "#audio", paths + clip)
    *failed, last = step("wait", DONE, len(paths) + 1).rows

    assert [r for r in failed if r.scores or not re.search(bad[r.name][1], r.message)] == []
    assert_scores([last], python_scores(zoo("nisqa"), clip))
    assert step("click", "#clear").rows == []


def test_audio_waits_for_a_model_and_follows_a_change_of_it(step, zoo, tmp_path, clip):
    exports = tmp_path / "onnx_exports"
    for name in ("nisqa", "nisqa_tts", "silero_vad"):
        shutil.copytree(zoo(name), exports / name)
        edit_manifest(exports / name, lambda manifest, name=name: manifest.update(name=name))
    assert step("choose", "#audio", clip).rows[0].message == "Waiting for a model"

    step("drop", [exports])
    page = step("wait", DONE, 1)
    assert page.bundles == ["nisqa", "nisqa_tts"]
    assert_scores(page.rows, python_scores(zoo("nisqa"), clip))

    step("select", "#bundles", "nisqa_tts")
    page = step("wait", "tbody .score:nth-child(2):last-child", 1)
    assert page.columns == ["File", "MOS"]
    assert_scores(page.rows, python_scores(zoo("nisqa_tts"), clip))


def test_a_bundles_files_can_be_chosen_one_at_a_time(step, zoo, clip):
    step("choose", "#bundle-files", [zoo("nisqa") / "model.onnx"])
    assert "no manifest.json" in step("wait", "#model-status.error", 1).status
    step("drop", [zoo("nisqa") / "manifest.json", *clip])
    assert_scores(step("wait", DONE, 1).rows, python_scores(zoo("nisqa"), clip))


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def flip_a_byte(folder):
    data = bytearray((folder / "model.onnx").read_bytes())
    data[len(data) // 2] ^= 1
    (folder / "model.onnx").write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (flip_a_byte, "does not match its manifest"),
        (lambda folder: (folder / "model.onnx").unlink(), "model.onnx is missing"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "not a bundle's"),
        (lambda folder: edit_manifest(folder, lambda m: m.update(task="vocos")), "vocos bundle"),
        (lambda folder: edit_manifest(folder, lambda m: m.update(format_version=9)), "newer"),
    ],
)
def test_a_bad_bundle_shows_a_message(step, zoo, tmp_path, damage, message):
    damage(shutil.copytree(zoo("nisqa"), tmp_path / "bundle"))
    step("choose", "#bundle-folder", tmp_path / "bundle")
    assert message in step("wait", "#model-status.error", 1).status


def test_a_model_that_resamples_in_python_refuses_another_rate(step, zoo, tmp_path, clip):
    bundle = shutil.copytree(zoo("nisqa"), tmp_path / "bundle")
    edit_manifest(bundle, lambda manifest: manifest["settings"].update(resample_to=48000))
    step("choose", "#bundle-folder", bundle)
    step("choose", "#audio", clip)
    assert "only 48000 Hz" in step("wait", DONE, 1).rows[0].message


def test_the_page_says_when_npm_install_was_forgotten(browser, examples, zoo, tmp_path):
    ignore = shutil.ignore_patterns("node_modules")
    with serve(shutil.copytree(examples / "web", tmp_path / "web", ignore=ignore)) as address:
        browser("open", address)
        browser("choose", "#bundle-folder", zoo("nisqa").resolve())
        assert "npm install" in browser("wait", "#model-status.error", 1).status


def test_node_scores_with_the_lone_graph(examples, zoo, tmp_path):
    graph = shutil.copy(zoo("nisqa") / "model.onnx", tmp_path)
    files = {f"{rate}.wav": encoded(stereo(rate), rate) for rate in (16000, 22050, 48000)}
    paths = write(tmp_path, files)
    bad = write(tmp_path, {"text.wav": b"text", "short.wav": encoded(speech()[:999], 16000)})
    script = examples / "node" / "score.js"
    result = run(program("node"), script, graph, *bad, *paths, check=False)

    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [row.pop("file") for row in rows] == list(map(str, paths))
    assert list(rows[0]) == [title.lower() for title in FIVE[1:]]
    scores = [list(row.values()) for row in rows]
    np.testing.assert_allclose(scores, python_scores(zoo("nisqa"), paths), rtol=0, atol=1e-4)
    assert [line.split(": ")[0] for line in result.stderr.splitlines()] == list(map(str, bad))
    assert result.returncode == 1
