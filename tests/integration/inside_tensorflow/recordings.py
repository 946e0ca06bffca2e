"""NISQA's expected scores: the original's on recorded speech, or else a bundle's stored ones."""

import csv
import os
from pathlib import Path

import numpy as np

from speechzoo.audio import read_audio
from speechzoo.probes import load_cases
from tests.integration.bundles import released

CHECKPOINTS = {
    "nisqa": "nisqa.tar",
    "nisqa_mos": "nisqa_mos_only.tar",
    "nisqa_tts": "nisqa_tts.tar",
}


def expected_scores(zoo, name):
    """`(path or None, samples, sample rate, scores)` for each clip."""
    clips = []
    if not (released() and os.environ.get("SPEECHZOO_TEST_DATA")):
        for probe, expected in load_cases(zoo(name) / "probes.npz"):
            if probe.call == "score":
                audio = read_audio(probe.inputs["audio"], probe.inputs["sample_rate"])
                clips.append((None, audio.samples, audio.sample_rate, expected["scores"][0]))
        return clips
    folder = Path(os.environ["SPEECHZOO_TEST_DATA"], "speech")
    with (folder / "expected.csv").open() as file:
        for row in csv.DictReader(file):
            if row["checkpoint"] == CHECKPOINTS[name]:
                audio = read_audio(folder / row["file"])
                cells = [row[column] for column in ("mos", "noi", "dis", "col", "loud")]
                scores = np.array([float(cell) for cell in cells if cell])
                clips.append((str(folder / row["file"]), audio.samples, audio.sample_rate, scores))
    return clips
