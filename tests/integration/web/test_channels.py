"""The page's rules on channels and silence are the command's."""

import json

import numpy as np
import pytest

from speechzoo.audio import read_audio
from speechzoo.errors import AudioError
from speechzoo.tasks.quality.silence import is_silent
from tests.audio import mixtures
from tests.audio.builders import encoded, speech
from tests.audio.test_channels import mixture
from tests.integration.environments import program, run
from tests.integration.web.helpers import (
    DONE,
    assert_as_the_command,
    assert_scores,
    in_both_browsers,
    load,
    python_scores,
    score,
    table,
    write,
)

pytestmark = pytest.mark.integration

JUDGE = """
import { readFileSync } from "node:fs";
import { toMono } from "./channels.js";
import { isSilent } from "./silence.js";
import { parseWav } from "./wav.js";

for (const path of process.argv.slice(1)) {
  const { read, sampleRate } = parseWav(readFileSync(path));
  const mono = toMono(read(), sampleRate);
  const verdict = !mono ? "talkers" : isSilent(mono.samples, sampleRate) ? "silent" : mono.taken;
  console.log(JSON.stringify(verdict));
}
"""


def commands_verdict(path):
    try:
        clip = read_audio(path)
    except AudioError as error:
        assert error.option == "channel"
        return "talkers"
    if is_silent(clip):
        return "silent"
    return next(
        channel
        for channel in ["mix", *range(8)]
        if np.array_equal(clip.samples, read_audio(path, channel=channel).samples)
    )


def test_the_rules_agree_on_every_kind_of_mixture_and_of_silence(examples, tmp_path):
    builders = [*mixtures.ORDINARY, *mixtures.TALKERS, mixtures.inverted]
    sounds = {builder.__name__: mixture(builder, seconds=6) for builder in builders}
    sounds["second is stronger"] = np.outer(speech(8000), [0.7, -1])
    sounds["late copy"] = np.stack([np.roll(speech(8000, 5), 4800), speech(8000, 5)], axis=1)
    noise = np.random.default_rng(0).normal(size=8000)
    for level in range(-110, -40, 10):
        sounds[f"noise {level}"] = noise * mixtures.decibels(level)
        sounds[f"speech {level}"] = speech(8000) * mixtures.decibels(level)
    files = {name: encoded(sound, 8000, subtype="FLOAT") for name, sound in sounds.items()}
    paths = write(tmp_path, files)
    result = run(program("node"), "--input-type=module", "-e", JUDGE, *paths, cwd=examples / "web")

    found = dict(zip(files, map(json.loads, result.stdout.splitlines()), strict=True))
    assert found == {path.name: commands_verdict(path) for path in paths}
    assert set(found.values()) == {"talkers", "silent", "mix", 0, 1}


@in_both_browsers
def test_the_cases_are_scored_or_refused_as_by_the_command(step, nisqa, cases):
    names = ["call.flac", "antiphase.flac", "two_tracks.mkv"]
    paths = [cases / "defaults/channels" / name for name in names]
    paths.append(cases / "audio/nearly_cancelling.wav")
    load(step, nisqa)
    rows = score(step, paths).rows
    assert_as_the_command(rows, nisqa, paths)
    assert "different talkers" in rows[0].message
    assert rows[1].channel == "Automatic: channel 0"


def test_a_calls_channel_is_chosen_kept_and_named_in_the_csv(
    step, nisqa, clips, tmp_path, downloaded
):
    call = encoded(mixture(mixtures.call, seconds=5), 8000)
    calls = write(tmp_path, {"a.wav": call, "b.wav": call})
    load(step, nisqa)
    rows = score(step, [*calls, clips[0]]).rows
    assert [row.channel for row in rows[:2]] == ["Automatic"] * 2 and rows[2].channel is None

    for label, channel in [("Mean of channels", "mix"), ("Channel 1 (right)", 1)]:
        step("select", label, "tbody select")
        first, second, _ = step("wait", DONE, 3).rows
        assert_scores([first], python_scores(nisqa, calls[:1], channel=channel))
        assert "different talkers" in second.message
    step("click", ".channel button")
    step("wait", DONE, 3)
    assert [row.scores for row in step("reload").rows] == [first.scores] * 2 + [rows[2].scores]
    step("click", "#csv")
    text = downloaded("nisqa.csv").read_text("utf-8-sig")
    assert [row["channel"] for row in table(text)] == ["1", "1", ""]
