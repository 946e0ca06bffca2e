"""Choosing a language, and where its files come from."""

import hashlib
import json
import pickle
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import speechzoo
from speechzoo.cli import main
from tests.hub.builders import run_snippets
from tests.hub.conftest import hub  # noqa: F401 (it points the Hub's client at loopback)
from tests.stanza import builders, corpus
from tests.stanza.hub import downloads, host

pytestmark = pytest.mark.slow

TEXT = corpus.prose(6, seed=4)
BENGALI = {"lang_name": "Bengali", "pretrain": {"fasttext": {"md5": "0"}}, "packages": {}}
TOKENS = ("--processors", "tokenize")


@pytest.fixture(autouse=True)
def online(hub, random_models, tmp_path, monkeypatch):  # noqa: F811
    """An empty machine, and the random package as the official `en` and `fr`."""
    english = json.loads((random_models / "resources.json").read_text())["en"]
    packages = english["packages"]
    packages["default_accurate"] = packages["default"] | {"pos": "combined_electra-large"}
    french = english | {"lang_name": "French"}
    address = host(hub, random_models, "en", en=english, fr=french, bn=BENGALI)
    hub.repositories["stanfordnlp/stanza-fr"] = hub.repositories["stanfordnlp/stanza-en"]
    monkeypatch.setenv("STANZA_RESOURCES_URL", address)
    monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path / "stanza_resources"))
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SPEECHZOO_CHECKPOINTS", str(tmp_path / "checkpoints"))
    (tmp_path / "text.txt").write_text(TEXT)
    return hub


@pytest.fixture
def command(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(arguments))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run


@pytest.fixture
def kept(random_models, tmp_path):
    return shutil.copytree(random_models, tmp_path / "checkpoints" / "stanza")


def test_a_copy_has_a_card_that_claims_no_comparison(command):
    assert command("download", "stanza", "--lang", "fr", *TOKENS, "-o", "copy").status == 0
    card = Path("copy/README.md").read_text("utf-8")
    assert "language:\n- fr\n" in card and "passed a comparison" not in card
    [ours] = run_snippets(card)
    assert ours["stdout"].startswith("# ")


def change(folder, processor, edit):
    """Edit a file, and give the catalogue its new checksum."""
    md5 = hashlib.md5(builders.edit(folder, processor, edit).read_bytes()).hexdigest()
    catalogue = json.loads((folder / "resources.json").read_text())
    catalogue["en"][processor]["random"]["md5"] = md5
    (folder / "resources.json").write_text(json.dumps(catalogue))


def test_first_use_says_size_licence_and_evidence_and_later_ones_fetch_nothing(
    command, online, model, random_models
):
    first = command("annotate", "text.txt", "--lang", "fr")
    assert (first.status, first.out) == (0, model.annotate(TEXT).to_conllu())
    size = sum(path.stat().st_size for path in random_models.glob("en/*/*.pt"))
    assert f"stanza (fr, default): {size / 1e3:.1f} kB in 5 files, under the Open Data" in first.err
    assert "never run a released tagger" in first.err
    assert "some forbid commercial use" in first.err
    assert "speechzoo-export model=stanza model.lang=fr model.package=default" in first.err

    online.log.clear()
    ready = speechzoo.load("stanza", lang="FR")
    assert (ready.settings.lang, ready.bundle.report().evidence) == ("fr", "architecture")
    assert ready.bundle.manifest.source.released
    assert online.log == []


def test_only_the_chosen_processors_files_are_fetched(online):
    assert speechzoo.load("stanza", processors="tokenize").processors == ("tokenize",)
    assert downloads(online) == ["tokenize/random.pt"]
    speechzoo.load("stanza", lang="english", processors=["pos"])
    assert downloads(online)[1:] == ["pos/random.pt", "pretrain/random.pt"]


def test_an_exported_bundle_wins_only_when_no_language_is_named(bundle, tmp_path, online):
    shutil.copytree(bundle, tmp_path / "onnx_exports" / "stanza")
    assert speechzoo.load("stanza").bundle.folder == tmp_path / "onnx_exports" / "stanza"
    with pytest.raises(speechzoo.UsageError, match="name the `lang` of a ready model"):
        speechzoo.load("stanza", processors="tokenize")
    assert online.log == []
    assert speechzoo.load("stanza", lang="en").bundle.folder.parent == tmp_path / "cache" / "ready"


def test_processors_narrow_the_language_that_a_source_states():
    model = speechzoo.load("ready:stanza/fr", processors="tokenize")
    assert (model.settings.lang, model.processors) == ("fr", ("tokenize",))


def test_stanzas_own_folder_serves_what_it_holds_whole(online, random_models, tmp_path):
    folder = shutil.copytree(random_models, tmp_path / "stanza_resources")
    (folder / "en/pretrain/random.pt").unlink()
    speechzoo.load("stanza", processors="tokenize")
    assert online.log == []
    speechzoo.load("stanza", processors="pos")
    assert downloads(online) == ["pos/random.pt", "pretrain/random.pt"]


def test_other_files_make_another_model(kept, online, command):
    assert "Not stated (unknown)" in command("info", "stanza").out
    before = speechzoo.load("stanza", processors="lemma").bundle
    change(kept, "lemma", lambda checkpoint: checkpoint["config"].update(caseless=True))
    after = speechzoo.load("stanza", processors="lemma").bundle
    assert before.manifest.fingerprint != after.manifest.fingerprint
    assert (after.manifest.source.released, after.manifest.license.id) == (False, "unknown")
    assert online.log == []


def test_a_file_that_differs_from_the_catalogue_is_refused(kept, online):
    builders.edit(kept, "mwt", lambda checkpoint: checkpoint["dict"].clear())
    with pytest.raises(speechzoo.CheckpointError, match=r"mwt/random\.pt has the wrong checksum"):
        speechzoo.load("stanza")
    online.fail("get", "corrupt", name="models/tokenize/random.pt")
    with pytest.raises(speechzoo.DownloadError, match="wrong checksum"):
        speechzoo.load("stanza", lang="fr")


def test_a_network_that_no_graph_fits_is_refused_with_the_export_command(kept, tmp_path):
    change(kept, "lemma", lambda checkpoint: checkpoint["config"].update(beam_size=3))
    steps = "speechzoo-export model=stanza model.lang=en model.package=default"
    with pytest.raises(speechzoo.CheckpointError, match=f"{re.escape(steps)}$") as error:
        speechzoo.load("stanza")
    assert error.value.path == str(kept / "en/lemma/random.pt")
    assert not list(tmp_path.rglob("manifest.json"))


def test_tensors_that_do_not_fit_their_configuration_are_refused(kept):
    change(kept, "tokenize", lambda checkpoint: checkpoint["config"].update(hidden_dim=13))
    with pytest.raises(speechzoo.CheckpointError, match=r"tokenize/random\.pt .* wrong shape"):
        speechzoo.load("stanza")


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--lang bn", 2, "no tokenizer, tagger or lemmatizer for Bengali (bn)"),
        ("--lang englsh", 2, "(did you mean english?). Choose --lang from: en, fr."),
        ("--package fast", 2, "Choose --package from: default"),
        ("--package default_accurate", 1, "Choose the --package default."),
        ("--processors depparse", 2, "--processors names depparse"),
        ("--lang fr --model silero_vad", 2, "silero_vad has no --lang"),
    ],
)
def test_a_wrong_choice_is_refused_before_any_download(command, online, options, status, message):
    result = command("annotate", "text.txt", *options.split())
    assert (result.status, downloads(online)) == (status, [])
    assert message in result.err


def test_list_info_and_download_take_a_language(command, online):
    assert "not yet known here" in command("list").out
    assert online.log == []
    languages = json.loads(command("list", "--lang", "all", "--json").out)
    assert languages["stanza"] == {"en": "English", "fr": "French"}
    assert "lists them): en fr\n" in command("list").out
    assert list(json.loads(command("list", "--lang", "fr", "--json").out)["stanza"]) == ["default"]

    shown = command("info", "stanza", "--lang", "fr", *TOKENS).out
    assert re.search(r"fr/tokenize/random\.pt +[\d.]+ kB +https://huggingface", shown)
    assert "odc-by" in shown
    assert downloads(online) == []
    folder = command(*shown.rpartition("speechzoo ")[2].split()).out.strip()
    assert speechzoo.load(folder).processors == ("tokenize",)
    assert re.search(r"stanza .* prepared for fr\n", command("list").out)
    assert "language: fr" in command("info", "stanza", "--lang", "fr", *TOKENS).out


def test_list_reads_stanzas_own_catalogue_and_shows_what_only_another_model_has(
    command, online, random_models, tmp_path
):
    shutil.copytree(random_models, tmp_path / "stanza_resources")
    assert "Packages of stanza" in command("list", "--lang", "en").out
    german = command("list", "--lang", "de", "--json")
    assert list(json.loads(german.out)) == ["silero_stt"]
    assert "stanza is not listed" in german.err
    assert command("list", "--lang", "xx").status == 2
    assert online.log == []


def test_a_resumed_run_keeps_its_language_and_refuses_another_model(command, tmp_path):
    run = ("annotate", "text.txt", "-o", "out.conllu", "--resume")
    assert command(*run, "--lang", "fr", *TOKENS).status == 0
    assert "from another model" in command(*run, "--lang", "en").err
    assert command(*run).status == 0
    assert len(list((tmp_path / "cache/ready").iterdir())) == 1


def test_another_machine_prepares_the_same_package(tmp_path):
    sent = pickle.dumps(speechzoo.load("stanza", lang="fr", processors="tokenize"))
    shutil.rmtree(tmp_path / "cache")
    received = pickle.loads(sent)
    assert (received.settings.lang, received.processors) == ("fr", ("tokenize",))
