"""Print a model's scores for some clips: alone, and as one ragged batch."""

import json
import sys
from dataclasses import astuple

import speechzoo
from speechzoo.audio import read_audio
from speechzoo.batch.steps import padded

name, *paths = sys.argv[1:]
model = speechzoo.load(name, threads=1)
alone, clips = [], []
for path in paths:
    clip = read_audio(path, channel=0 if name == "distill_mos" else None)  # as its original
    is_silent = not clip.samples.any()
    alone.append(astuple(model.predict([clip])[0] if is_silent else model.score(clip)))
    clips.append(model.resample(clip.samples, clip.sample_rate, 16000))
waveform, lengths = padded(clips)
batch = model.graph().run(waveform=waveform, lengths=lengths)["scores"]
print(json.dumps({"alone": alone, "batch": batch.tolist()}))
