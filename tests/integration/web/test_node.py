"""The Node example against Python's scores."""

import json
import shutil

import numpy as np
import pytest

from tests.audio.builders import encoded, speech, stereo
from tests.integration.environments import program, run
from tests.integration.web.helpers import python_scores, write

pytestmark = pytest.mark.integration


def test_node_scores_with_the_lone_graph(examples, nisqa, tmp_path):
    graph = shutil.copy(nisqa / "model.onnx", tmp_path)
    files = {f"{rate}.wav": encoded(stereo(rate), rate) for rate in (16000, 22050, 48000)}
    paths = write(tmp_path, files)
    bad = write(tmp_path, {"text.wav": b"text", "short.wav": encoded(speech()[:999], 16000)})
    script = examples / "node" / "score.js"
    result = run(program("node"), script, graph, *bad, *paths, check=False)

    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [row.pop("file") for row in rows] == list(map(str, paths))
    assert list(rows[0]) == ["mos", "noisiness", "discontinuity", "coloration", "loudness"]
    scores = [list(row.values()) for row in rows]
    np.testing.assert_allclose(scores, python_scores(nisqa, paths), rtol=0, atol=1e-4)
    assert [line.split(": ")[0] for line in result.stderr.splitlines()] == list(map(str, bad))
    assert result.returncode == 1
