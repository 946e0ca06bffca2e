"""A released run's journal does not name its models, so its clips must show which they were."""

import itertools
import json
from pathlib import Path

from speechzoo.batch.heading import cannot_resume
from speechzoo.notices import collect_warnings
from speechzoo.workflows.split.rows import SplitLoader

_CLIPS = 5
_SAME_MOS = 1e-3


def check_same_models(manifest: Path, loader: SplitLoader) -> None:
    """Refuse models that give another score or text for most of the first clips."""
    with manifest.open("rb") as file:
        rows = [json.loads(line) for line in itertools.islice(file, _CLIPS) if line[-1:] == b"\n"]
    listed = {manifest.parent / row["audio_filepath"]: row for row in rows}
    clips = {path: row for path, row in listed.items() if path.exists()}
    reason = "was begun with another model for `score` or `transcribe` than {model}"
    with collect_warnings():
        if loader.quality is not None:
            score = loader.quality.load(1).score
            same = [abs(score(path).mos - row["mos"]) < _SAME_MOS for path, row in clips.items()]
            if 2 * sum(same) < len(same):
                raise cannot_resume(manifest, reason, model=loader.quality.name)
        if loader.transcriber is not None:
            transcribe = loader.transcriber.load(1).transcribe
            same = [transcribe(path).text == row["text"] for path, row in clips.items()]
            if 2 * sum(same) < len(same):
                raise cannot_resume(manifest, reason, model=loader.transcriber.name)
