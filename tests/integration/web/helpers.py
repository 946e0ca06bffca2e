"""What the page's tests share."""

import csv
import io
import json
import warnings

import pytest

import speechzoo

DONE = "tbody tr:has(data, .message.error)"

in_both_browsers = pytest.mark.parametrize("browser", ["chrome", "firefox"], indirect=True)


def names(page):
    return [row.name for row in page.rows]


def table(text, delimiter=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return [folder / name for name in files]


def load(step, bundle):
    """By its two files, which a test can choose in either browser."""
    step("choose", "#bundle-files", [bundle / "manifest.json", bundle / "model.onnx"])
    return step("wait", "option:checked", 1, bundle.name)


def score(step, paths):
    step("choose", "#audio", paths)
    return step("wait", DONE, len(paths))


def python_scores(bundle, paths, **options):
    model = speechzoo.load(bundle, threads=1)
    with warnings.catch_warnings(action="ignore", category=speechzoo.SpeechZooWarning):
        results = [model.score(path, **options) for path in paths]
    return [[getattr(result, name) for name in model.outputs] for result in results]


def assert_as_the_command(rows, bundle, paths):
    """The same scores, and a message for each file that the command refuses."""
    model = speechzoo.load(bundle, threads=1)
    scored, expected = [], []
    for row, path in zip(rows, paths, strict=True):
        try:
            result = model.score(path)
        except speechzoo.AudioError:
            assert row.message and not row.scores, row
        else:
            scored.append(row)
            expected.append([getattr(result, name) for name in model.outputs])
    assert_scores(scored, expected)


def assert_scores(rows, expected):
    wrong = {
        row.name: (row.message or row.scores, scores)
        for row, scores in zip(rows, expected, strict=True)
        if row.scores != pytest.approx(scores, abs=1e-3)
    }
    assert not wrong, wrong


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))
