"""Choosing, changing and mistaking models loses nothing."""

import json
import shutil

import pytest

import speechzoo
from tests.audio.builders import encoded, speech
from tests.integration.web.browser import serve
from tests.integration.web.helpers import (
    DONE,
    assert_as_the_command,
    assert_scores,
    edit_manifest,
    in_both_browsers,
    load,
    python_scores,
    score,
    table,
    write,
)

pytestmark = pytest.mark.integration

# Counts the clips that go to a worker, and holds back those beyond `allowed`.
RATION_THE_WORKERS = """{
  Object.assign(window, { sent: 0, allowed: %d });
  const post = Worker.prototype.postMessage;
  Worker.prototype.postMessage = async function (message) {
    while (message.audio && sent >= allowed) await new Promise((go) => setTimeout(go, 20));
    if (this.closed) return;
    if (message.audio) sent++;
    post.call(this, message);
  };
  const terminate = Worker.prototype.terminate;
  Worker.prototype.terminate = function () {
    this.closed = true;
    terminate.call(this);
  };
  null;
}"""


def copy_of(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / bundle.name)


@in_both_browsers
def test_a_mismatched_pair_keeps_the_old_model_and_the_right_graph_then_loads(
    step, nisqa, tts, clips
):
    load(step, nisqa)
    before = score(step, clips)
    step("choose", "#bundle-files", [tts / "manifest.json", nisqa / "model.onnx"])
    page = step("wait", "#model-notice")
    assert "does not match the manifest of nisqa_tts" in page.notices[0]
    assert (page.selected, page.facts, page.rows) == ("nisqa", before.facts, before.rows)
    assert "manifest.json of nisqa_tts" in page.held

    step("choose", "#bundle-files", [tts / "model.onnx"])
    page = step("wait", "tbody .model", len(clips), "nisqa_tts")
    assert (page.notices, page.held) == ([], None)
    entry = json.loads((tts / "manifest.json").read_bytes())["files"]["model.onnx"]
    assert "model.onnx" in page.facts and entry["sha256"][:8] in page.facts
    assert_scores(page.rows, python_scores(tts, clips))


def test_a_cut_graph_keeps_the_old_model_and_the_right_graph_then_loads(
    step, nisqa, tts, clips, tmp_path
):
    load(step, nisqa)
    before = score(step, clips)
    cut = copy_of(tts, tmp_path)
    (cut / "model.onnx").write_bytes((tts / "model.onnx").read_bytes()[:100_000])
    step("choose", "#bundle-folder", [cut])
    page = step("wait", "#model-notice")
    assert (page.selected, page.rows) == ("nisqa", before.rows)

    step("choose", "#bundle-files", [tts / "model.onnx"])
    assert step("wait", "option:checked", 1, "nisqa_tts").notices == []


def test_the_graph_can_come_before_its_manifest(step, nisqa, clips):
    step("choose", "#bundle-files", [nisqa / "model.onnx"])
    assert "Holding model.onnx" in step("wait", "#held").held
    step("drop", [nisqa / "manifest.json", *clips])
    assert_scores(step("wait", DONE, len(clips)).rows, python_scores(nisqa, clips))


def test_an_audio_folder_as_the_model_is_an_error_that_clears(step, nisqa, clips):
    facts = load(step, nisqa).facts
    step("choose", "#bundle-folder", [clips[0].parent])
    page = step("wait", "#model-notice")
    assert "no manifest.json" in page.notices[0]
    assert page.facts == facts and "Licence" in facts
    assert score(step, clips).notices == []


@in_both_browsers
def test_switching_models_stops_the_batch_and_keeps_its_scores(step, nisqa, tts, clips):
    load(step, tts)
    load(step, nisqa)
    step("evaluate", RATION_THE_WORKERS % 1)
    step("choose", "#audio", clips)
    begun = step("wait", DONE, 1)
    assert begun.progress == "1 of 3 scored by nisqa"
    assert [row.model for row in begun.rows] == ["nisqa", "", ""]

    page = step("select", "nisqa_tts")
    assert page.progress == "0 of 3 scored by nisqa_tts"
    assert not any(row.scores for row in page.rows)
    step("evaluate", "allowed = 4")
    finished = step("wait", DONE, 3)
    assert [row.model for row in finished.rows] == ["nisqa_tts"] * 3
    assert_scores(finished.rows, python_scores(tts, clips))

    # No clip may reach a worker now, so all that is shown was kept.
    shutil.rmtree(clips[0].parent)
    assert step("select", "nisqa").rows[0] == begun.rows[0]
    assert step("select", "nisqa_tts").rows == finished.rows
    assert step("evaluate", "sent").value == 4


def test_a_batch_can_be_paused_and_resumed(step, nisqa, clips):
    load(step, nisqa)
    step("evaluate", RATION_THE_WORKERS % 1)
    step("choose", "#audio", clips)
    step("wait", DONE, 1)
    step("click", "#pause")
    step("evaluate", "allowed = 9")
    assert step("wait", DONE, 2).rows[2].message == "Paused"  # The clip in progress is finished.
    assert step("reload").progress == "2 of 3 scored by nisqa"
    step("click", "#pause")
    assert_scores(step("wait", DONE, 3).rows, python_scores(nisqa, clips))


def test_a_file_that_moved_says_so_and_can_be_added_again(step, nisqa, clips, tmp_path):
    step("choose", "#audio", clips[:1])
    assert step("wait", "tbody tr").rows[0].message == "Waiting for a model"
    moved = clips[0].rename(tmp_path / clips[0].name)
    load(step, nisqa)
    assert "Add it again" in step("wait", DONE, 1).rows[0].message
    step("choose", "#audio", [moved])
    assert_scores(step("wait", "tbody tr:has(data)").rows, python_scores(nisqa, [moved]))


def test_nisqa_tts_is_said_to_measure_naturalness(step, tts, clips):
    load(step, tts)
    page = score(step, clips[:1])
    assert page.columns == ["Naturalness"]
    assert "Naturalness of synthetic speech" in page.facts
    assert "Naturalness" in page.footer and "noisiness" not in page.footer


@pytest.mark.parametrize(
    ("name", "titles", "terms"),
    [
        ("distill_mos", ["MOS"], "training data"),
        ("dnsmos", ["MOS", "Signal", "Background", "P.808"], "DNSMOS, by Microsoft"),
    ],
)
def test_another_family_has_the_commands_scores_its_columns_and_its_licence(
    step, bundle, tmp_path, downloaded, name, titles, terms
):
    files = {f"{rate}.wav": encoded(speech(rate, 1.2), rate) for rate in (8000, 16000, 44100)}
    paths = write(tmp_path, files | {"short.wav": encoded(speech()[8000:9599], 16000)})
    load(step, bundle(name))
    page = score(step, paths)
    assert_as_the_command(page.rows, bundle(name), paths)
    assert page.columns == titles
    assert "MIT, also for commercial use" in page.facts and terms in page.facts

    step("click", "#csv")
    row = table(downloaded(f"{name}.csv").read_text("utf-8-sig"))[0]
    columns = speechzoo.load(bundle(name)).settings.columns.values()
    assert (list(row), row["model"]) == (["deg", *columns, "model", "error"], name)


def test_a_folder_of_exports_offers_its_quality_bundles(step, nisqa, tts, tmp_path):
    exports = tmp_path / "onnx_exports"
    for bundle in (tts, nisqa):
        copy_of(bundle, exports)
    other = shutil.copytree(nisqa, exports / "a_vocoder")
    edit_manifest(other, lambda manifest: manifest.update(name="vocos", task="vocos"))
    step("drop", [exports])
    page = step("wait", "option", 2)
    assert (page.bundles, page.selected) == (["nisqa", "nisqa_tts"], "nisqa")
    assert (page.notices, page.rows) == ([], [])
    step("click", "#forget")
    assert step("reload").bundles == ["nisqa_tts"]


def test_a_bundle_of_the_first_release_still_works(step, released, clips):
    old = min(released.glob("*/bundles/nisqa"))
    load(step, old)
    assert_scores(score(step, clips).rows, python_scores(old, clips))


def flip_a_byte(folder):
    data = bytearray((folder / "model.onnx").read_bytes())
    data[len(data) // 2] ^= 1
    (folder / "model.onnx").write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (flip_a_byte, "does not match the manifest"),
        (lambda folder: (folder / "model.onnx").unlink(), "model.onnx is missing"),
        (lambda folder: write(folder, {"manifest.json": b"{"}), "not a bundle's"),
        (lambda folder: edit_manifest(folder, lambda m: m.update(settings=None)), "incomplete"),
        (lambda folder: edit_manifest(folder, lambda m: m.update(task="vocos")), "vocos bundle"),
        (lambda folder: edit_manifest(folder, lambda m: m.update(format_version=9)), "newer"),
    ],
)
def test_a_bad_bundle_shows_a_message(step, nisqa, tmp_path, damage, message):
    damage(copy_of(nisqa, tmp_path))
    step("choose", "#bundle-folder", [tmp_path / "nisqa"])
    page = step("wait", "#model-notice")
    assert message in page.notices[0]
    assert not page.faults


def test_a_nisqa_that_was_trained_at_one_rate_gets_audio_at_that_rate(step, nisqa, tmp_path, clips):
    bundle = copy_of(nisqa, tmp_path)
    edit_manifest(bundle, lambda manifest: manifest["settings"].update(resample_to=8000))
    load(step, bundle)
    assert_scores(score(step, clips[:1]).rows, python_scores(bundle, clips[:1]))


def test_the_page_says_when_npm_install_was_forgotten(browser, examples, tmp_path):
    ignore = shutil.ignore_patterns("node_modules")
    with serve(shutil.copytree(examples / "web", tmp_path / "web", ignore=ignore)) as address:
        assert "npm install" in browser("open", address, tmp_path).hint


def test_a_runtime_that_does_not_start_pauses_the_batch(browser, examples, nisqa, clips, tmp_path):
    ignore = shutil.ignore_patterns("worker.js")
    folder = shutil.copytree(examples / "web", tmp_path / "web", symlinks=True, ignore=ignore)
    with serve(folder) as address:
        browser("open", address, tmp_path)
        load(browser, nisqa)
        browser("choose", "#audio", clips)
        page = browser("wait", "#model-notice")
    assert "npm install" in page.notices[0]
    assert [row.message for row in page.rows] == ["Paused"] * 3
