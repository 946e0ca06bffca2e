"""The ready Silero STT, with test models that a server on loopback hands out as the authors'."""

import hashlib
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import speechzoo
from speechzoo.cli import main
from speechzoo.errors import CheckpointError, PublishError
from speechzoo_conversion.silero_stt import catalogue
from speechzoo_pipeline.publish import prepare as prepare_publication
from tests.hub.builders import run_snippets
from tests.ready.server import FileServer
from tests.silero_stt.authors import LABELS, LABELS_FILE, authors_model, sileros_answer

RATE = 16000
FILES = {"en": "en/en_v5.onnx", "de": "de/de_v1.onnx", "es": "es/es_v1.onnx", "uk": "ua/ua_v3.onnx"}
MODELS = {lang: authors_model(seed).SerializeToString() for seed, lang in enumerate(FILES)}
ENGLISH, ENGLISH_LABELS = "/en/en_v5.onnx", "/en/en_v1_labels.json"


@pytest.fixture(scope="module")
def vad():
    return speechzoo.load("silero_vad").bundle.folder


@pytest.fixture(autouse=True)
def server(vad, tmp_path, monkeypatch):
    """Stands for Silero's host. The cache holds only the VAD."""
    shutil.copytree(vad, tmp_path / "cache/ready" / vad.name)
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("SPEECHZOO_CHECKPOINTS", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    with FileServer() as server:
        server.files = {f"/{name}": MODELS[lang] for lang, name in FILES.items()}
        for code in ("en", "de", "es", "ua"):
            server.files[f"/{code}/{code}_v1_labels.json"] = LABELS_FILE
        monkeypatch.setattr(catalogue, "_ADDRESS", server.url + "/{lang}/{name}")
        yield server


@pytest.fixture
def kept(tmp_path, monkeypatch):
    """The user's own copy of the English files."""
    folder = tmp_path / "kept/silero_stt"
    folder.mkdir(parents=True)
    (folder / "en_v5.onnx").write_bytes(MODELS["en"])
    (folder / "en_v1_labels.json").write_bytes(LABELS_FILE)
    monkeypatch.setenv("SPEECHZOO_CHECKPOINTS", str(folder.parent))
    return folder


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert exit.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run


def timed(transcript):
    return [(word.text, word.start, word.end) for word in transcript.words]


def save(name, clip):
    soundfile.write(name, clip, RATE, "FLOAT")
    return name


@pytest.mark.parametrize(
    ("asked", "lang"), [(None, "en"), ("de", "de"), ("Spanish", "es"), ("uk", "uk"), ("ua", "uk")]
)
def test_text_and_times_are_those_of_sileros_decoder(speech, asked, lang):
    stt = speechzoo.load("silero_stt", lang=asked, threads=1)
    _, text, words = sileros_answer(MODELS[lang], speech)
    transcript = stt.transcribe(speech, RATE)
    word, start, end = words[-1]
    end = min(end, len(speech) / RATE)  # the one departure
    assert len(words) > 10
    assert transcript.text == text
    assert timed(transcript) == [*words[:-1], (word, start, pytest.approx(end, abs=0.01))]
    assert stt.bundle.manifest.recipe.card.language == lang


@pytest.mark.parametrize("length", [3000, 12799, 12801])
def test_a_short_clip_is_extended_as_sileros_loader_extends_it(speech, length):
    clip = speech[9000 : 9000 + length]
    ours = speechzoo.load("silero_stt", threads=1).probabilities(clip, RATE)
    np.testing.assert_allclose(ours, sileros_answer(MODELS["en"], clip)[0], 0, 1e-5)


@pytest.mark.parametrize(
    "options",
    [{"axes": [1, "samples"]}, {"axes": [3, None]}, {"output": "1234"}, {"opset": 11}],
    ids=str,
)
def test_a_fixed_batch_and_other_names_and_opsets_give_the_same_text(server, speech, options):
    server.files[ENGLISH] = authors_model(**options).SerializeToString()
    text = speechzoo.load("silero_stt", threads=1).transcribe(speech, RATE).text
    assert text == sileros_answer(MODELS["en"], speech)[1]


@pytest.mark.parametrize("options", [{}, {"axes": [3, None], "output": "1234"}], ids=str)
def test_the_cards_code_runs_the_authors_file(server, run, speech, options):
    server.files[ENGLISH] = authors_model(**options).SerializeToString()
    save("speech.wav", speech[9000:12000])
    run("download", "silero_stt", "-o", "copy")
    card = Path("copy/README.md").read_text("utf-8")
    _, bare = run_snippets(card)
    expected = sileros_answer(MODELS["en"], speech[9000:12000])[0]
    np.testing.assert_allclose(bare["probabilities"][0], expected, 0, 1e-4)
    assert "passed a comparison" not in card and "was exported" not in card


def test_the_bundle_holds_the_file_as_it_came_and_cannot_be_published(server, run):
    result = run("download", "silero_stt", "--lang", "de", "-o", "copy")
    assert "Non-commercial use only" in result.err
    assert run("download", "silero_stt", "--lang", "de").err == ""
    assert sorted(server.requests) == ["/de/de_v1.onnx", "/de/de_v1_labels.json"]

    bundle = speechzoo.load("copy").bundle
    assert bundle.path("model.onnx").read_bytes() == MODELS["de"]
    seen = bundle.manifest.source.files["de_v1.onnx"]
    assert (seen.sha256, seen.pinned) == (hashlib.sha256(MODELS["de"]).hexdigest(), False)
    assert "NonCommercial" in bundle.path("LICENSE").read_text("utf-8")
    assert "MIT License" in bundle.path("LICENSE-vad.txt").read_text("utf-8")
    assert bundle.report().evidence == "authors"
    with pytest.raises(PublishError, match="the authors' own ONNX file"):
        prepare_publication(bundle.folder, "someone/stt")


def test_list_and_info_download_nothing_and_check_says_what_it_compares(server, run):
    listed = {model["name"]: model for model in json.loads(run("list", "--json").out)["ready"]}
    assert listed["silero_stt"]["languages"] == sorted(FILES)
    assert f"{server.url}/es/es_v1.onnx" in run("info", "silero_stt", "--lang", "es").out
    assert "one of: de, en, es, uk" in run("info", "silero_stt", "--lang", "fr", status=2).err
    assert not server.requests

    assert "against its own answers at first use" in run("check", "silero_stt", "--lang", "es").err
    assert "Evidence: authors" in run("info", "silero_stt", "--lang", "es").out


def _same_frames_at_any_length():
    model = authors_model()
    model.graph.node[1].attribute[0].ints[0] = 10**6
    return model.SerializeToString()


def _external_weights():
    model = authors_model()
    model.graph.initializer[1].data_location = 1
    model.graph.initializer[1].external_data.add(key="location", value="filters.bin")
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (ENGLISH, b"<html>Sign in to this network</html>", "not an ONNX file"),
        (ENGLISH, MODELS["en"][:5000], "cut short"),
        (ENGLISH, b"", "is empty"),
        (ENGLISH, authors_model(opset=999).SerializeToString(), "cannot load it"),
        (ENGLISH, authors_model(last="LogSoftmax").SerializeToString(), "not probabilities"),
        (ENGLISH, authors_model(axes=["samples"]).SerializeToString(), "not one float32"),
        (ENGLISH, authors_model(axes=[1, 12800]).SerializeToString(), "fails on 40001 samples"),
        (ENGLISH, _same_frames_at_any_length(), "more frames for longer audio"),
        (ENGLISH, _external_weights(), "reads external data"),
        (ENGLISH_LABELS, b"<html>", "no JSON list of labels"),
        (ENGLISH_LABELS, json.dumps(LABELS[1:]).encode(), "lack the blank"),
        (ENGLISH_LABELS, json.dumps([*LABELS, "ß"]).encode(), f"{len(LABELS) + 1} labels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_download_is_refused_and_not_kept(server, name, content, cause):
    right, server.files[name] = server.files[name], content
    with pytest.raises(CheckpointError, match=cause):
        speechzoo.load("silero_stt")
    server.files[name] = right
    assert speechzoo.load("silero_stt").labels == LABELS


def test_the_users_files_come_first_and_a_changed_one_is_noticed(server, kept):
    assert speechzoo.load("silero_stt").bundle.path("model.onnx").read_bytes() == MODELS["en"]
    (kept / "en_v5.onnx").write_bytes(MODELS["de"])
    assert speechzoo.load("silero_stt").bundle.path("model.onnx").read_bytes() == MODELS["de"]
    (kept / "en_v5.onnx").write_bytes(b"damaged")
    with pytest.raises(CheckpointError, match="not an ONNX file"):
        speechzoo.load("silero_stt")
    assert (kept / "en_v5.onnx").exists()
    assert not server.requests


def test_first_use_needs_neither_torch_nor_onnx(kept, speech):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'onnx', 'hydra', 'silero'])); "
        "import speechzoo; print(ascii(speechzoo.load('silero_stt').transcribe('a.wav').text))"
    )
    save("a.wav", speech)
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout.strip() == ascii(sileros_answer(MODELS["en"], speech)[1]), result.stderr
    assert "Non-commercial use only" in result.stderr


def test_a_bundle_of_that_name_wins_unless_a_language_is_named(run):
    run("download", "silero_stt", "--lang", "de", "-o", "onnx_exports/silero_stt")
    for lang, model in ((None, MODELS["de"]), ("en", MODELS["en"])):
        bundle = speechzoo.load("silero_stt", lang=lang).bundle
        assert bundle.path("model.onnx").read_bytes() == model


def test_another_machine_prepares_a_pickled_model_in_its_language(vad, tmp_path, monkeypatch):
    sent = pickle.dumps(speechzoo.load("silero_stt", lang="de"))
    shutil.rmtree(tmp_path / "cache")
    shutil.copytree(vad, tmp_path / "worker/ready" / vad.name)
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / "worker"))
    assert pickle.loads(sent).bundle.path("model.onnx").read_bytes() == MODELS["de"]


def test_long_audio_gives_subtitles_where_the_speech_is(run, speech):
    save("talk.wav", np.concatenate([speech, np.zeros(52 * RATE), speech]))
    srt = run("transcribe", "talk.wav", "--model", "silero_stt", "--format", "srt").out
    starts = [line[:8] for line in srt.splitlines() if "-->" in line]
    assert starts[0] < "00:00:02"
    assert starts[-1] > "00:01:00"
    assert not [start for start in starts if "00:00:09" < start < "00:00:58"]


def test_a_corpus_runs_in_two_jobs_and_resumes_in_its_language_alone(run, speech, tmp_path):
    clips = {f"{index}.wav": speech[: len(speech) - 3000 * index] for index in range(4)}
    names = [save(name, clip) for name, clip in clips.items()]
    output = ["-o", "texts.jsonl"]
    run("transcribe", *names[:3], "--model", "silero_stt", "--lang", "de", "--jobs", 2, *output)
    resume = ["transcribe", *names, *output, "--resume"]
    assert "another model" in run(*resume, "--model", "silero_stt", status=1).err
    assert "another model" in run(*resume, "--lang", "es", status=1).err
    run(*resume, "--lang", "de")
    run(*resume)
    rows = map(json.loads, (tmp_path / "texts.jsonl").read_text("utf-8").splitlines())
    expected = [sileros_answer(MODELS["de"], clip)[1] for clip in clips.values()]
    assert [row["text"] for row in rows] == expected


def test_a_released_run_on_an_export_is_not_resumed_with_the_ready_model(run, speech, tmp_path):
    command = ["transcribe", save("a.wav", speech), "--model", "silero_stt", "-o", "texts.csv"]
    run(*command)
    [journal] = tmp_path.glob("*texts.csv?*")
    first, rest = journal.read_text().split("\n", 1)
    heading = json.loads(first) | {"source": None, "fingerprint": "0" * 64}
    journal.write_text(f"{json.dumps(heading)}\n{rest}")
    assert "another model" in run(*command, "--resume", status=1).err
