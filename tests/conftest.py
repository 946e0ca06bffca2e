import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from tests.guard import sitecustomize as guard

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

OUTSIDE_DATA = {"checkpoints", "test_data", "released", "cases"}
NOT_SET = "is not set"
REFUSALS = pytest.StashKey()
GUARD = str(Path(guard.__file__).parent)
sys.path.append(GUARD)  # a worker of ours gets its `PYTHONPATH` from this


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Only an integration test may reach another host than loopback and the package index."""
    if item.get_closest_marker("integration"):
        return (yield)
    path = [GUARD, os.environ.get("PYTHONPATH")]
    with (
        tempfile.TemporaryDirectory() as folder,
        Path(folder, "refusals").open("w+", encoding="utf-8") as refusals,
        pytest.MonkeyPatch.context() as patch,
    ):
        item.stash[REFUSALS] = refusals
        patch.setenv(guard.VARIABLE, refusals.name)
        patch.setenv("PYTHONPATH", os.pathsep.join(filter(None, path)))
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A refused host fails a test. So does a skip, unless a run with outside data makes it up."""
    report = yield
    if REFUSALS in item.stash and (hosts := set(item.stash[REFUSALS].read().split())):
        report.outcome, report.longrepr = "failed", f"It tried to reach {', '.join(hosts)}."
    runs_later = item.get_closest_marker("outside_data") or item.get_closest_marker("integration")
    if report.skipped and not (runs_later and NOT_SET in str(report.longrepr)):
        report.outcome, report.longrepr = "failed", f"No test may be skipped: {report.longrepr}"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark what reads outside data. Keep an area on one worker, to build its fixtures once."""
    for item in items:
        if OUTSIDE_DATA & set(item.fixturenames):
            item.add_marker(pytest.mark.outside_data)
        area = item.path.parent.name
        group = item.path.stem if area in ("tests", "integration") else area
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """No test sees the user's cache or bundles. The workers of one run share their ready models."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPEECHZOO_CACHE", str(root / "speechzoo-cache"))
        patch.setenv("STANZA_RESOURCES_DIR", str(root / "stanza-resources"))
        patch.delenv("SPEECHZOO_BUNDLES", raising=False)
        yield


def _folder_from(variable):
    """A test on outside data skips only if it was never asked for."""
    if not os.environ.get(variable):
        pytest.skip(f"${variable} {NOT_SET}")
    folder = Path(os.environ[variable]).expanduser().resolve()
    assert folder.is_dir(), f"${variable} is {folder}, which is not a folder"
    return folder


@pytest.fixture(scope="session")
def checkpoints():
    """Released weights, one folder per family."""
    return _folder_from("SPEECHZOO_CHECKPOINTS")


@pytest.fixture(scope="session")
def test_data():
    """Recorded speech, text, and the originals' outputs for them."""
    return _folder_from("SPEECHZOO_TEST_DATA")


@pytest.fixture(scope="session")
def released():
    """The bundles and result files of each released version."""
    return _folder_from("SPEECHZOO_RELEASES")


@pytest.fixture(scope="session")
def cases():
    """Small inputs that are easy to get wrong."""
    return _folder_from("SPEECHZOO_TEST_CASES")


@pytest.fixture(scope="session")
def export(tmp_path_factory):
    """`export("model=nisqa")` gives the verified bundle, made once per run. Do not change it."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def run(*overrides, config_dir=None):
        from speechzoo_pipeline.export import export
        from speechzoo_pipeline.recipes import compose_jobs

        key = hashlib.sha256(repr((sorted(overrides), config_dir)).encode()).hexdigest()[:12]
        output = root / f"bundle-{key}"
        [job] = compose_jobs([*overrides, f"output_dir={output}"], config_dir=config_dir)
        with FileLock(f"{output}.lock"):
            return job.folder if job.folder.exists() else export(job)

    return run


@pytest.fixture
def gpu(monkeypatch):
    """Lets this process use the provider `cuda`: see `FakeGpu`."""
    from tests.fake_gpu import FakeGpu

    return FakeGpu(monkeypatch)


@pytest.fixture(scope="session")
def cli():
    """`cli("score", path, "--model", bundle)` runs the command in a process of its own."""

    def run(*arguments, **options):
        defaults = {"capture_output": True, "timeout": 300}
        if not isinstance(options.get("input"), bytes):
            defaults["encoding"] = "utf-8"
        command = [sys.executable, "-m", "speechzoo", *map(str, arguments)]
        result = subprocess.run(command, **defaults | options)
        assert "Traceback" not in str(result.stderr), result.stderr
        return result

    return run
