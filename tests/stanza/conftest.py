import shutil

import pytest
import torch

import speechzoo
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import FileInfo, GraphInfo, Manifest, Port
from speechzoo.cli import main
from speechzoo.records import plain
from speechzoo_conversion.stanza.reference import Reference
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.eager import eager_task
from speechzoo_pipeline.recipes import compose_jobs
from tests.stanza import builders


@pytest.fixture(scope="session")
def random_models(tmp_path_factory):
    """A resources folder with all four processors. Do not change it."""
    return builders.resources(tmp_path_factory.mktemp("random"))


@pytest.fixture
def copy(random_models, tmp_path):
    return shutil.copytree(random_models, tmp_path / "copy")


@pytest.fixture(scope="session")
def bundle(export, random_models):
    return export("model=stanza", f"checkpoint={random_models}")


@pytest.fixture(scope="session")
def model(bundle):
    return speechzoo.load(bundle, threads=1)


@pytest.fixture(scope="session")
def original(random_models):
    return Reference(random_models, lang="en")


@pytest.fixture(scope="session")
def eager(tmp_path_factory):
    """`eager(*overrides)` gives the task on the PyTorch networks, which saves an export."""

    def build(*overrides):
        [job] = compose_jobs(["model=stanza", *overrides])
        converted = convert(job, job.precision)
        folder, specs = tmp_path_factory.mktemp("eager"), converted.network.graphs()
        for name, content in converted.conversion.assets.items():
            (folder / name).write_bytes(content)
        for spec in specs:  # the manifest must list a file for each
            (folder / spec.name).touch()
        dtypes = {torch.int64: "int64", torch.float32: "float32"}
        graphs = {
            spec.name: GraphInfo(
                spec.name, [Port(i.name, dtypes[i.example.dtype], i.axes) for i in spec.inputs], []
            )
            for spec in specs
        }
        manifest = Manifest(
            **dict.fromkeys(("speechzoo_version", "name", "task", "precision"), "stanza"),
            **{key: {} for key in ("source", "license", "notes", "recipe")},
            settings=plain(converted.conversion.settings),
            graphs=graphs,
            files={path.name: FileInfo.of(path) for path in folder.iterdir()},
        )
        return eager_task(Bundle(folder, manifest), specs)

    return build


@pytest.fixture
def annotate(bundle, capsysbinary, tmp_path, monkeypatch):
    """Runs the command in this process and folder: (exit status, output, messages)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with pytest.raises(SystemExit) as stop:
            main(["annotate", *files, "--model", str(bundle), "--threads", "1", *arguments])
        return stop.value.code, *(stream.decode() for stream in capsysbinary.readouterr())

    return run
