"""`download -o` writes a ready model's card, whose code runs."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

import speechzoo
from speechzoo.audio import builtin_speech
from speechzoo.bundle.blueprint import Blueprint, ready_names
from speechzoo.bundle.card.render import render_card
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import FileInfo
from tests.hub.builders import run_snippets


def test_the_cards_code_runs_on_the_copy(command):
    shutil.copyfile(builtin_speech(), "speech.wav")
    assert command("download", "silero_vad", "-o", Path("my modèls", "vad")).status == 0
    copy = Bundle.open(Path("my modèls/vad"))
    copy.check()
    assert {path.name for path in copy.folder.iterdir()} == {*copy.manifest.files, "manifest.json"}
    ours, bare = run_snippets(copy.path("README.md").read_text("utf-8"))
    assert ours["model"].bundle.folder.samefile(copy.folder) and "speechzoo" not in bare
    expected = ours["model"].probabilities("speech.wav")
    assert bare["probabilities"][0] == pytest.approx(expected, abs=1e-3)


@pytest.fixture(scope="module")
def vad():
    return speechzoo.load("silero_vad", threads=1).bundle


@pytest.mark.parametrize(
    "name", [n for n in ready_names() if not Blueprint.named(n).plan.catalogue]
)
def test_every_blueprint_has_all_that_its_card_needs(name, vad):
    """With no weights. Stanza's and Silero STT's graphs come from their files: see their tests."""
    blueprint = Blueprint.named(name)
    plan, recipe = blueprint.plan, blueprint.recipe
    manifest = replace(
        vad.manifest,
        **{
            key: getattr(plan, key)
            for key in ("name", "precision", "license", "settings", "notes", "graphs")
        },
        task=recipe.task,
        source=recipe.source,
        recipe=recipe,
        files=plan.files | {graph.file: FileInfo("0" * 64, 1) for graph in plan.graphs.values()},
    )
    card = render_card(Bundle(blueprint.folder, manifest), vad.report(), folder="here")
    assert 'path = "here/' in card and "onnxruntime.InferenceSession(path)" in card
