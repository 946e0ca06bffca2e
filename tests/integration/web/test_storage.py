"""What the browser keeps: across reloads, removals, tabs and a lost connection."""

import os
import shutil

import pytest

from tests.audio.builders import encoded, speech
from tests.integration.web.browser import serve
from tests.integration.web.helpers import (
    DONE,
    assert_scores,
    edit_manifest,
    in_both_browsers,
    load,
    names,
    python_scores,
    score,
    write,
)

pytestmark = pytest.mark.integration

# Leaves the rows as the released page would have: with no edition, and here with wrong results.
AS_RELEASED = """import("./node_modules/idb-keyval/dist/index.js").then(async (idb) => {
  const database = idb.createStore("speechzoo-nisqa", "state-1");
  const wrong = { scores: [1, 1, 1, 1, 1], seconds: 1, sampleRate: 8000 };
  const results = [{ error: "Failed to fetch" }, wrong];
  for (const [key, { channel, ...clip }] of await idb.entries(database)) {
    if (key[0] !== "clip") continue;
    const [bundle] = Object.keys(clip.results);
    await idb.set(key, { ...clip, results: { [bundle]: results.pop() } }, database);
  }
  return null;
})"""

NO_ROOM_FOR_AUDIO = """{
  const { put } = IDBObjectStore.prototype;
  IDBObjectStore.prototype.put = function (value, key) {
    return key[0] === "audio" ? this.transaction.abort() : put.call(this, value, key);
  };
  null;
}"""
ASKS_BEFORE_LEAVING = '!dispatchEvent(new Event("beforeunload", { cancelable: true }))'


@in_both_browsers
def test_a_reload_keeps_the_models_the_rows_and_the_audio(step, nisqa, tts, clips):
    load(step, tts)
    load(step, nisqa)
    score(step, clips)
    before = step("click", "[data-column=length]")
    expected = python_scores(tts, [clips[0], clips[2], clips[1]])

    after = step("reload")
    assert (after.bundles, after.selected) == (before.bundles, "nisqa")
    assert after.rows == before.rows
    step("select", "nisqa_tts")
    assert_scores(step("wait", "tbody .model", 3, "nisqa_tts").rows, expected)


@in_both_browsers
def test_clear_can_be_undone_even_after_a_reload(step, nisqa, clips):
    load(step, nisqa)
    before = score(step, clips)
    assert step("click", "#clear").rows == []
    assert step("reload").rows == []
    assert step("click", "#undo").rows == before.rows


def test_deleting_for_good_leaves_nothing_of_the_rows_in_the_browser(step, clips):
    count = """import("./storage.js").then(async ({ restore }) => (await restore()).clips.length)"""
    step("choose", "#audio", clips)
    step("click", "#clear")
    assert step("evaluate", count).value == 3
    step("click", "#delete")
    keys = """import("./node_modules/idb-keyval/dist/index.js")
        .then((idb) => idb.keys(idb.createStore("speechzoo-nisqa", "state-1")))"""
    assert step("evaluate", keys).value == []


def test_a_browser_that_cannot_save_says_so_and_still_scores(step, nisqa, clips):
    full = "throw new DOMException('full', 'QuotaExceededError')"
    step("evaluate", f"IDBObjectStore.prototype.put = () => {{ {full} }}; null")
    load(step, nisqa)
    page = score(step, clips)
    assert "Download the CSV" in page.notices[0]
    assert_scores(page.rows, python_scores(nisqa, clips))


def record(step):
    step("microphone", True)
    step("click", "#record")
    step("wait", "#record [role=timer]")
    step("wait", "#record", 0, "0:00")
    step("click", "#record")
    return step("wait", "tbody tr")


def test_a_recording_that_the_browser_cannot_keep_is_not_lost_in_silence(step):
    step("evaluate", NO_ROOM_FOR_AUDIO)
    assert not step("evaluate", ASKS_BEFORE_LEAVING).value
    record(step)
    assert "save your recordings" in step("wait", "#storage-notice").notices[0]
    assert step("evaluate", ASKS_BEFORE_LEAVING).value


def test_a_recording_that_reaches_the_models_limit_says_so(step, nisqa, tmp_path):
    folder = shutil.copytree(nisqa, tmp_path / "nisqa")
    edit_manifest(folder, lambda manifest: manifest["settings"].update(max_seconds=3))
    load(step, folder)
    step("microphone", True)
    step("click", "#record")
    assert "limit of 3 s" in step("wait", "tbody tr").notices[0]


@in_both_browsers
def test_a_file_that_was_written_again_gets_a_row_of_its_own(step, nisqa, tts, tmp_path):
    [path] = write(tmp_path, {"out.wav": encoded(speech(), 16000)})
    expected = python_scores(nisqa, [path])
    load(step, nisqa)
    score(step, [path])
    path.write_bytes(encoded(0.1 * speech(), 16000))  # of the same size
    os.utime(path, (0, path.stat().st_mtime + 10))
    [other] = write(tmp_path, {"other.wav": encoded(speech(), 16000)})
    step("choose", "#audio", [path, other])
    page = step("wait", "tbody tr:has(data)", 1, "other.wav")
    assert_scores(page.rows, expected + python_scores(nisqa, [path, other]))

    load(step, tts)
    assert "Add it again" in step("wait", "tbody .model", 3, "nisqa_tts").rows[0].message


def test_deleting_for_good_takes_only_the_last_removal(step, clips):
    recording = names(record(step))
    step("click", "#clear")
    step("choose", "#audio", clips[:1])
    step("click", "tbody .remove button")
    assert "no other copy" in step("click", "#delete", 2).removed
    step("reload")
    page = step("click", "#undo")
    assert (names(page), page.removed) == (recording, None)
    step("wait", "tbody .name button", 1, "Save")


def test_listed_files_take_the_space_of_cleared_ones(browser, examples, nisqa, clips, tmp_path):
    folder = shutil.copytree(examples / "web", tmp_path / "web", symlinks=True)
    space = sum(clip.stat().st_size for clip in clips)
    source = (folder / "storage.js").read_text()
    assert "500e6" in source
    (folder / "storage.js").write_text(source.replace("500e6", str(space)))
    with serve(folder) as address:
        browser("open", address, tmp_path)
        browser("choose", "#audio", clips)
        browser("click", "#clear")
        browser("choose", "#audio", clips)
        browser("wait", "tbody tr", 3)
        browser("reload")
        load(browser, nisqa)
        assert_scores(browser("wait", DONE, 3).rows, python_scores(nisqa, clips))
        browser("click", "#undo")
        assert all("Add it again" in row.message for row in browser("wait", DONE, 6).rows[:3])


@in_both_browsers
def test_tabs_follow_each_other_and_deleted_rows_stay_deleted(step, clips):
    step("choose", "#audio", clips[:2])
    step("wait", "tbody tr", 2)
    step("tab", 1)
    step("click", "[aria-label='Remove 9.wav']")
    step("click", "#delete")
    step("choose", "#audio", clips[2:])
    step("wait", "tbody tr", 1, "b.wav")
    step("tab", 0)
    assert names(step("wait", "tbody tr", 1, "b.wav")) == ["10.wav", "b.wav"]

    # Nor does a tab that has not heard of the deletion bring a row back.
    step("evaluate", "BroadcastChannel.prototype.postMessage = () => {}; null")
    step("click", "[aria-label='Remove 10.wav']")
    step("click", "#delete")
    step("tab", 1)
    step("click", "#clear")
    assert names(step("click", "#undo")) == ["10.wav", "b.wav"]
    assert names(step("reload")) == ["b.wav"]


@pytest.mark.parametrize("reloads", [True, False])
def test_a_file_that_is_added_offline_is_scored_once_online(step, nisqa, tmp_path, reloads):
    paths = write(tmp_path, {"a.mp3": encoded(speech(32000, 0.5), 32000, "MP3")})
    load(step, nisqa)
    step("offline", True)
    step("choose", "#audio", paths)
    assert "Check the connection" in step("wait", "#model-notice").notices[0]
    if reloads:
        step("evaluate", "addEventListener('online', (e) => e.stopImmediatePropagation(), true)")
    step("offline", False)
    if reloads:
        step("reload")
    page = step("wait", DONE, 1)
    assert page.notices == []
    assert_scores(page.rows, python_scores(nisqa, paths))


def test_the_released_pages_rows_open_and_are_scored_anew(step, nisqa, clips):
    load(step, nisqa)
    before = score(step, clips[:2])
    step("evaluate", AS_RELEASED)
    step("reload")
    assert step("wait", DONE, 2).rows == before.rows
