"""Small corpora, and rows that misbehave. Worker processes import this, so it stays light."""

import csv
import io
import os
import signal
import stat
import time
from pathlib import Path

import numpy as np
import soundfile

from speechzoo.batch.rows import Column, Request, Rows
from speechzoo.batch.steps import Batching, together
from speechzoo.errors import InputError
from speechzoo.notices import warn
from speechzoo.tables.items import Item
from speechzoo.tasks.resolver import ModelLoader
from tests.audio.builders import encoded, speech


def write_corpus(folder, count, seconds=0.3):
    """`count` different clips of speech, named 000.wav and so on. Returns their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{index:03}.wav" for index in range(count)]
    for index, path in enumerate(paths):
        start = 5000 + 97 * index
        path.write_bytes(encoded(speech(seconds=7)[start : start + round(16000 * seconds)], 16000))
    return paths


def write_talk(path, seconds, rate=16000):
    """Quiet and speech by turns, for these `seconds`. Returns the 16-bit samples."""
    voice = speech(rate, 7)[round(0.3 * rate) :]
    noise = np.random.default_rng(0)
    parts = [
        np.resize(voice, size) if index % 2 else noise.normal(scale=1e-3, size=size)
        for index, size in enumerate(round(each * rate) for each in seconds)
    ]
    samples = np.rint(np.concatenate(parts) * 32767).astype(np.int16)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate)
    return samples


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def wait_for_rows(path, count, process):
    """Return once a running command has written `count` lines."""
    deadline = time.monotonic() + 120
    while not (path.exists() and path.read_bytes().count(b"\n") >= count):
        assert process.poll() is None, "the run ended before it could be disturbed"
        assert time.monotonic() < deadline
        time.sleep(0.005)


class FragileRows(Rows):
    """Dies on files named `fatal*`, as in a crash of a decoder, and has a bug on `odd*`."""

    command = "fragile"
    columns = (Column("process"),)

    def compute(self, model, request):
        name = Path(request.name).name
        if name.startswith("fatal"):
            os.kill(os.getpid(), signal.SIGKILL)
        if name.startswith("odd"):
            raise ZeroDivisionError("surprise")
        print("What a library prints is no answer.")
        yield {"process": os.getpid()}


class BatchedRows(FragileRows):
    """Each name is an item of 10 s. The step refuses `bad*`, and warns of `noisy*`."""

    columns = (Column("name"), Column("batch"))
    batch_size = 64

    def compute(self, model, request):
        list(super().compute(model, request))
        name = Path(request.name).name
        if name.startswith("noisy"):
            warn(f"{name} before the step")
        yield together(_name_each, name, 10, Batching(seconds=40, padding=0))


def _name_each(names):
    for name in names:
        if name.startswith("bad"):
            raise InputError(f"{name} is bad")
        if name.startswith("noisy"):
            warn(f"{name} in the step")
    return [{"name": name, "batch": len(names)} for name in names]


class UnbatchedRows(Rows):
    """As the manual's family: it runs its graph on one input, and knows nothing of steps."""

    command = "unbatched"
    columns = (Column("first"),)

    def compute(self, model, request):
        samples, _ = soundfile.read(request.audio.source, dtype="float32")
        state = np.zeros((1, model.settings.state_size), np.float32)
        outputs = model.graph().run(waveform=samples[None], lengths=[len(samples)], state=state)
        yield {"first": float(outputs["probabilities"][0, 0]), "process": os.getpid()}


class WarmingLoader(ModelLoader):
    """As a family that runs its graph once while it loads."""

    def load(self, threads):
        model = super().load(threads)
        model.detect(speech(seconds=1), 16000)
        return model


def requests_for(paths):
    return [Request(Item(str(path))) for path in paths]


class StandardInputRows(Rows):
    command = "standard-input"
    columns = (Column("is_pipe"),)

    def compute(self, model, request):
        yield {"is_pipe": stat.S_ISFIFO(os.fstat(0).st_mode)}
