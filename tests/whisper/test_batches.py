"""The windows of several recordings share the decoder's steps."""

import json

import pytest
import soundfile

from speechzoo.cli import main
from speechzoo.tasks.whisper.reading import Reader

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("jobs", [1, 2])
def test_files_get_the_words_that_they_get_alone(stt, speech, tmp_path, gpu, monkeypatch, jobs):
    sizes, read = [], Reader.read_batch

    def watched(reader, stretches):
        sizes.append(len(stretches))
        return read(reader, stretches)

    monkeypatch.setattr(Reader, "read_batch", watched)
    paths = [tmp_path / f"{index}.wav" for index in range(8)]
    for index, path in enumerate(paths):
        soundfile.write(path, speech[6000 + 9000 * index :][: 14000 + 500 * index], 16000)
    results = tmp_path / "out.jsonl"
    options = ["-m", stt.bundle.folder, "-o", results, "--provider", "cuda", "-j", jobs]
    with pytest.raises(SystemExit, match="0"):
        main(["transcribe", *map(str, paths + options)])
    rows = [json.loads(line) for line in results.read_text().splitlines()]
    alone = [stt.transcribe(path) for path in paths]
    assert [(row["text"], row["language"]) for row in rows] == [(t.text, t.language) for t in alone]
    assert any(transcript.text for transcript in alone)
    assert max(sizes) > 1
