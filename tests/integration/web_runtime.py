"""onnxruntime-web under Node as a backend, so that a task's own code runs on it."""

import base64
import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.session import prepare_inputs
from speechzoo.tasks.registry import task_class
from tests.integration.environments import ROOT, node_environment, program

PROGRAMS = Path(__file__).parent / "programs"


def example_packages(name):
    """The folder in which the packages that `examples/<name>` asks for are installed."""
    description = json.loads((ROOT / "examples" / name / "package.json").read_text())
    return node_environment(description["dependencies"])


class WebGraph:
    def __init__(self, process, bundle, name):
        self.process = process
        self.info = bundle.manifest.graphs[name]
        self.path = bundle.path(self.info.file)

    def run(self, /, **arrays):
        inputs = {name: pack(array) for name, array in prepare_inputs(self.info, arrays).items()}
        request = json.dumps({"path": str(self.path), "inputs": inputs})
        print(request, file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return {name: unpack(**tensor) for name, tensor in reply["outputs"].items()}


def pack(array):
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.name, "shape": array.shape, "data": data}


def unpack(dtype, shape, data):
    return np.frombuffer(bytearray(base64.b64decode(data)), dtype).reshape(shape)


@contextmanager
def load_on_web(folder):
    """As `speechzoo.load`, but the graphs run in WebAssembly. Also gives the opened graphs."""
    bundle, opened = Bundle.open(folder), set()
    command = [program("node"), PROGRAMS / "onnxruntime_web.mjs"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=example_packages("web"), **pipes) as process:

        def backend(name):
            opened.add(name)
            return WebGraph(process, bundle, name)

        yield task_class(bundle.manifest.task)(bundle, backend), opened
