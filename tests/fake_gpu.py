"""onnxruntime with NVIDIA's providers, played by the CPU. It holds in this process alone."""

import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime

from speechzoo.bundle import providers
from speechzoo.bundle.providers import CPU, CUDA, TENSORRT


class FakeGpu:
    """Like a real one, it computes in TF32 unless told not to, and gives way to the CPU.

    Attributes:
        sessions: The `graph` and `providers` of each session that was opened on it.
        runs: The `graph` and input `shapes` of each call, those of a load's probes included.
        wrong: The graphs whose answers it spoils.
        starts: If false, its sessions come up on the CPU, as they do without a driver.
        fails: Says, of a call's input arrays, whether the device runs out of memory.
    """

    def __init__(self, monkeypatch):
        self.sessions, self.runs, self.wrong, self.preloads = [], [], set(), 0
        self.starts, self.fails = True, lambda feed: False
        self._real_session = onnxruntime.InferenceSession
        monkeypatch.setattr(onnxruntime, "InferenceSession", self._open)
        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
        monkeypatch.setattr(onnxruntime, "preload_dlls", self._preload, raising=False)
        monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "")  # so that it is restored, whoever sets it
        monkeypatch.delenv("NVIDIA_TF32_OVERRIDE")
        providers._preload_cuda.cache_clear()

    def _preload(self):
        self.preloads += 1
        print("Skip loading CUDA and cuDNN DLLs since torch is imported.")

    def _open(self, model, sess_options=None, providers=None, **options):
        session = self._real_session(model, sess_options, [CPU], **options)
        asked = dict(each if isinstance(each, tuple) else (each, {}) for each in providers or [])
        if not (asked.keys() - {CPU} and self.starts):
            return session
        graph, run = Path(model).stem, session.run
        self.sessions.append(SimpleNamespace(graph=graph, providers=asked))
        is_off = TENSORRT not in asked and str(asked[CUDA].get("use_tf32")) in ("0", "False")
        is_tf32 = not is_off and os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"

        def answer(array):
            if array.dtype == np.float32 and is_tf32:
                array = (array.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)
            return np.zeros_like(array) if graph in self.wrong else array

        def run_on_device(names, feed):
            shapes = {name: array.shape for name, array in feed.items()}
            self.runs.append(SimpleNamespace(graph=graph, shapes=shapes))
            if self.fails(feed):
                raise RuntimeError("CUDA failure 2: out of memory")
            return [answer(array) for array in run(names, feed)]

        session.run, session.get_providers = run_on_device, lambda: [*asked, CPU]
        return session
