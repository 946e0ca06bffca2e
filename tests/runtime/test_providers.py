"""A GPU gives the original's answers or none. `FakeGpu` stands for it."""

import json
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

import speechzoo
from speechzoo import BundleError, InputError, ProviderError, SpeechZooWarning, UsageError
from speechzoo.bundle.providers import CPU, CUDA, TENSORRT, is_accelerated, without_shortcuts
from speechzoo.probes import load_cases, save_cases
from tests.corpus.builders import write_corpus
from tests.hub.builders import relist
from tests.pages import ROOT

CLIP = ROOT / "src/speechzoo/data/speech.flac"


@pytest.fixture(scope="module")
def vad():
    """On the CPU. It has two graphs, which are opened as each is first needed."""
    return speechzoo.load("silero_vad", threads=1)


@pytest.fixture
def load(vad, gpu):
    return lambda providers, source="silero_vad": speechzoo.load(source, None, 1, providers)


@pytest.mark.parametrize(
    "providers",
    ["cuda", "CUDA", CUDA, ["cuda", "cpu"], (CUDA, {}), [("cuda", {"use_tf32": False})], "cuda:0"],
)
def test_tf32_is_off_however_cuda_is_named(load, gpu, vad, providers):
    model = load(providers)
    assert {session.providers[CUDA]["use_tf32"] for session in gpu.sessions} == {0}
    assert "NVIDIA_TF32_OVERRIDE" not in os.environ  # which would reach a user's PyTorch too
    gpu.runs.clear()
    np.testing.assert_array_equal(model.probabilities(CLIP), vad.probabilities(CLIP))
    assert gpu.runs and len(gpu.sessions) == 2, "the sessions that passed are those that run"


@pytest.mark.parametrize(("name", "version"), [("tensorrt", "1.32.0"), ("cuda", "1.17.3")])
def test_where_there_is_no_option_nvidias_switch_is_used(load, gpu, monkeypatch, name, version):
    monkeypatch.setattr(onnxruntime, "__version__", version)
    if version < "1.21":
        monkeypatch.delattr(onnxruntime, "preload_dlls")
    load(name)
    assert gpu.sessions[0].providers in ({TENSORRT: {}}, {CUDA: {}})
    assert os.environ["NVIDIA_TF32_OVERRIDE"] == "0"


def test_tf32_that_nobody_asked_speechzoo_for_is_refused(load, monkeypatch):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "1")
    with pytest.raises(ProviderError, match=r"probabilities on .*limit.*run on the CPU"):
        load(["tensorrt", "cuda"])


@pytest.mark.parametrize("providers", ["cuda:use_tf32=1", (CUDA, {"use_tf32": True})])
def test_tf32_is_given_on_request_with_its_cost(load, gpu, vad, providers):
    with pytest.warns(SpeechZooWarning, match=r"use_tf32, as you asked.*max_abs 0\.000\d+ \(limit"):
        model = load(providers)
    assert 1e-4 < np.abs(model.probabilities(CLIP) - vad.probabilities(CLIP)).max() < 1e-2
    gpu.wrong.add("model")
    with pytest.raises(ProviderError, match="stored answers"):
        load(providers)


@pytest.mark.parametrize("graph", ["model", "model_8k"])
def test_a_miss_in_any_graph_refuses_every_load(load, gpu, graph):
    pickled = pickle.dumps(load("cuda"))
    gpu.wrong.add(graph)
    with ThreadPoolExecutor(2) as pool:
        loads = [pool.submit(load, "cuda"), pool.submit(pickle.loads, pickled)]
    assert [type(each.exception()) for each in loads] == [ProviderError] * 2
    assert CUDA in str(loads[0].exception())


def test_a_graph_that_no_probe_reaches_stays_on_the_cpu(load, gpu, vad, tmp_path, caplog):
    folder = shutil.copytree(vad.bundle.folder, tmp_path / "vad")
    cases = load_cases(folder / "probes.npz")
    save_cases(folder / "probes.npz", [c for c in cases if c[0].inputs["sample_rate"] > 8000])
    with pytest.raises(BundleError, match=r"probes\.npz does not have the SHA-256"):
        load("cuda", folder)
    relist(folder, "probes.npz")
    gpu.wrong.add("model_8k")
    model, clip = load("cuda", folder), np.sin(np.arange(8000, dtype=np.float32)) / 4
    assert "'model_8k', which stays on the CPU" in caplog.text
    np.testing.assert_array_equal(model.probabilities(clip, 8000), vad.probabilities(clip, 8000))


def test_a_provider_that_gives_way_to_the_cpu_is_an_error(load, gpu):
    gpu.starts = False
    with pytest.raises(ProviderError, match=rf"could not start {CUDA}.*gpu\[cuda,cudnn\]"):
        load("cuda")


def test_a_failure_on_the_device_is_not_blamed_on_the_input(load, gpu):
    model = load("cuda")
    with pytest.raises(InputError):
        model.graph().run(waveform=np.zeros((1, 512)), lengths=[512], state=np.zeros((1, 3)))
    gpu.fails = lambda feed: True
    with pytest.raises(ProviderError, match=f"out of memory.*{CUDA}"):
        model.probabilities(CLIP)


def test_the_cpu_needs_no_trial_and_no_libraries(load, gpu):
    assert not load("cpu").graph().has_run
    assert gpu.preloads == 0


def test_without_the_gpu_build_the_error_says_how_to_install_it(vad, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU])
    with pytest.raises(ProviderError, match=r"no cuda\. Choose cpu\..*uninstall.*\[cuda,cudnn\]"):
        speechzoo.load("silero_vad", providers="cuda")


@given(st.dictionaries(st.sampled_from(["a", "b_1", "c"]), st.text("C:\\x1, ", min_size=1)))
def test_options_may_hold_paths_and_lists(options):
    text = "openvino:" + ",".join(f"{key}={value}" for key, value in options.items())
    assert without_shortcuts(text) == [("openvino", options)]


@pytest.mark.parametrize(
    "bad", ["cuda:tf32", "cuda,cpu", "cuda:device_id=", ["cuda:0", CUDA], [""]]
)
def test_a_malformed_provider_is_wrong_usage(bad):
    with pytest.raises(UsageError):
        is_accelerated(bad)


def test_a_command_takes_options_and_prints_only_results(command, vad, gpu):
    result = command("detect", CLIP, "--provider", "cuda:device_id=1", "--threads", 1)
    assert (result.status, gpu.preloads) == (0, 1)
    assert gpu.sessions[0].providers == {CUDA: {"device_id": "1", "use_tf32": 0}}
    assert result.out == command("detect", CLIP, "--threads", 1).out
    gpu.wrong.add("model")
    result = command("detect", CLIP, "--provider", "cuda", "--format", "jsonl")
    assert (result.status, result.out) == (1, "") and "stored answers" in result.err


def test_with_workers_a_miss_ends_the_run_and_tf32_is_reported_once(command, vad, gpu):
    write_corpus(Path("in"), 4)
    run = "detect", "in", "-j2", "--format", "jsonl", "--provider"
    result = command(*run, "cuda:use_tf32=1")
    assert (result.status, result.err.count("as you asked")) == (0, 1)
    gpu.wrong.add("model")
    result = command(*run, "cuda")
    assert (result.status, result.out, result.err.count("stored answers")) == (1, "", 1)


def test_approximate_rows_do_not_continue_exact_ones(command, vad, gpu):
    run = "detect", CLIP, "-o", "found.csv", "--threads", 1
    assert command(*run).status == command(*run, "--resume", "--provider", "cuda").status == 0
    result = command(*run, "--resume", "--provider", "cuda:use_tf32=1")
    assert result.status == 1 and "use_tf32" in result.err


def test_check_shows_a_miss_in_its_table(command, vad, gpu):
    shown = json.loads(command("check", "silero_vad", "--provider", "cuda", "--json").out)
    assert (shown["passed"], shown["providers"]) == (True, [CUDA])
    result = command("check", "silero_vad", "--provider", "cuda:use_tf32=1")
    assert result.status == 1 and "FAILED" in result.out
