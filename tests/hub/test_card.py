import copy

import pytest
from huggingface_hub import ModelCard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from speechzoo import RecipeError
from speechzoo.bundle.card.render import render_card
from speechzoo.bundle.describe import one_line
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import Manifest, Port, to_json
from tests.hub.builders import REPO, run_snippets

pytestmark = pytest.mark.slow
SOURCE = {
    "title": "Famous",
    "authors": "The Makers",
    "homepage": "https://example.org/famous",
    "revision": "r7",
    "citation": "@misc{famous}",
}
CLAIMS = {"language": ["en"], "datasets": ["some/corpus"], "description": "Best in class."}


@pytest.fixture
def card(toy):
    """`card(field=value)` renders the toy's card, with those fields of its manifest changed."""

    def render(bundle=None, **changes):
        bundle = Bundle.open(bundle or toy())
        stated = bundle.manifest.to_block()
        for key in ("recipe", "source"):
            changes[key] = stated[key] | changes.get(key, {})
        manifest = Manifest.parse(to_json(stated | changes), "manifest.json")
        return render_card(Bundle(bundle.folder, manifest), bundle.report())

    return render


def metadata(text):
    return ModelCard(text).data.to_dict()


def test_the_card_of_released_weights(card, toy):
    recipe = {
        "source": {"released": True},
        "changes": ["A loop became a product."],
        "card": CLAIMS | {"pipeline_tag": "audio-classification", "tags": ["toy", "onnx"]},
    }
    text = card(source=SOURCE | {"released": True}, recipe=recipe)
    assert metadata(text) == {
        "library_name": "onnx",
        "license": "mit",
        "pipeline_tag": "audio-classification",
        "language": ["en"],
        "tags": ["onnx", "speechzoo", "toy"],
        "datasets": ["some/corpus"],
    }
    worst = Bundle.open(toy()).report().summary[0].value
    for expected in (
        "The released weights of [Famous](https://example.org/famous) by The Makers",
        "@misc{famous}",
        "Best in class.",
        "- A loop became a product.",
        "| input | features | float32 | batch, frames, 8 |",
        "| output | scores | float32 | batch, 2 | Two scores |",
        f"| scores | largest absolute difference | {worst:.3g} | at most 1e-05 | passed |",
        (toy() / "LICENSE").read_text("utf-8").strip(),
    ):
        assert expected in text


def test_someones_own_checkpoint_inherits_no_claim(card, toy):
    recipe = {"source": {"released": True}, "summary": "Hears everything", "card": CLAIMS}
    text = card(toy(0, "license=unknown"), source=SOURCE, recipe=recipe)
    assert metadata(text) == {"library_name": "onnx", "tags": ["onnx", "speechzoo"]}
    assert "is not known to hold their released weights" in text
    assert "No licence is stated" in text
    for claim in ("The released weights of", "Best in class", "Hears everything", "r7"):
        assert claim not in text


def test_non_commercial_terms_come_before_the_snippets(card, toy):
    text = card(toy(0, "license=cc-by-nc-sa-4.0"))
    assert metadata(text)["license"] == "cc-by-nc-sa-4.0"
    assert text.index("you may not use these weights for commercial") < text.index("## Use")
    assert "Section 1" in text


def test_a_licence_from_a_file(card):
    terms = {"id": "other", "name": "See LICENSE", "commercial": None}
    expected = {"license": "other", "license_name": "custom", "license_link": "LICENSE"}
    assert expected.items() <= metadata(card(license=terms)).items()


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("no", {"language": ["no"]}),
        ("zh-hans", {"language": ["zh"], "language_bcp47": ["zh-hans"]}),
    ],
)
def test_a_language_from_the_settings(card, code, expected):
    text = card(recipe={"card": {"language": "<lang>"}}, settings={"lang": code})
    assert expected.items() <= metadata(text).items()


@pytest.mark.parametrize(
    "block",
    [{"language": "English"}, {"datasets": ["a b"]}, {"pipeline_tag": "A b"}],
)
def test_metadata_that_the_hub_would_reject_is_found_at_export(card, block):
    with pytest.raises(RecipeError, match=f"model.card.{next(iter(block))}"):
        card(recipe={"card": block})


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*"a_*`|<>[]()\\&#!~\n ", "<script>", "&amp;"]), max_size=10))
def test_text_stays_text(card, toy, pieces):
    text = f"x{''.join(pieces)}y"
    graphs = copy.deepcopy(Bundle.open(toy()).manifest.graphs)
    graphs["model"].outputs[0] = Port("scores", "float32", [], text)
    markdown = card(name=text, graphs=graphs, recipe={"changes": [text]})
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    runs = [[(c.type, c.content) for c in token.children or []] for token in tokens]
    assert runs.count([("text", one_line(text))]) == 3  # the title, a cell and a list item


def test_a_recipes_own_snippet_replaces_the_templates(card):
    usage = {"absent": "print('not this')", "features": "import math\nprint(<rate> < 2 * math.pi)"}
    text = card(recipe={"card": {"usage": usage}}, settings={"rate": 8})
    assert "import math\nimport speechzoo\n" in text and "print(8 < 2 * math.pi)" in text
    assert "not this" not in text


def test_the_snippets_of_a_local_bundle_run(bundle):
    with_speechzoo, bare = run_snippets((bundle / "README.md").read_text("utf-8"))
    assert with_speechzoo["outputs"]["scores"].shape == (2, 2)
    assert "speechzoo" not in bare and "array" in bare["stdout"]


def test_the_snippets_of_a_published_bundle_need_no_local_one(hub, publish, toy, bundle):
    publish(folder=toy(1))
    bundle.rename("elsewhere")
    text = hub.repositories[REPO].files["README.md"].decode()
    with_speechzoo, bare = run_snippets(text)
    [scores] = bare["session"].run(None, bare["inputs"])
    assert (with_speechzoo["outputs"]["scores"] == scores).all()
    assert f"speechzoo check {REPO}" in text
