"""`speechzoo run-predict`: the flags and the result file of NISQA's `run_predict.py`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from speechzoo.bundle.blueprint import Blueprint
from speechzoo.bundle.folder import Bundle
from speechzoo.cli import common
from speechzoo.cli import corpus_options as shared
from speechzoo.cli.console import say
from speechzoo.cli.runs import Run
from speechzoo.errors import BundleError, InputError, UsageError
from speechzoo.files import expand_home, hash_file
from speechzoo.tables.delimited import find_column
from speechzoo.tables.formats import AlignedTable, Column
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.items import Item, Row
from speechzoo.tables.lists import ListOptions
from speechzoo.tables.paths import has_audio_suffix
from speechzoo.tasks.nisqa.rows import PredictRows
from speechzoo.tasks.nisqa.task import Nisqa
from speechzoo.tasks.quality.panel import PanelLoader
from speechzoo.tasks.ready import prepare
from speechzoo.tasks.resolver import EXPORTS, ModelLoader, local_bundles, resolve

RESULTS = "NISQA_results.csv"
_NEEDED = {
    "predict_file": ["--deg"],
    "predict_dir": ["--data_dir"],
    "predict_csv": ["--csv_file", "--csv_deg"],
}
_RECIPES = {"nisqa.tar": "nisqa", "nisqa_mos_only.tar": "nisqa_mos", "nisqa_tts.tar": "nisqa_tts"}


def _option(flag: str, metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, **more)


def command(
    mode: Annotated[str, _option("--mode", "MODE", f"{', '.join(_NEEDED)}.")],
    pretrained_model: Annotated[
        str,
        _option(
            "--pretrained_model",
            "SOURCE",
            "A bundle, or a checkpoint that has been exported to ./onnx_exports.",
        ),
    ],
    deg: Annotated[str | None, _option("--deg", "FILE", "The one file to score.")] = None,
    data_dir: Annotated[
        str | None,
        _option("--data_dir", "FOLDER", "The .wav files, or where the CSV and its paths start."),
    ] = None,
    output_dir: Annotated[
        str | None, _option("--output_dir", "FOLDER", f"Where {RESULTS} goes.")
    ] = None,
    csv_file: Annotated[str | None, _option("--csv_file", "FILE", "The list of files.")] = None,
    csv_deg: Annotated[str | None, _option("--csv_deg", "NAME", "Its column of paths.")] = None,
    num_workers: Annotated[
        int, _option("--num_workers", "N", "Cores to use; 0 for all.", min=0)
    ] = 0,
    bs: Annotated[int, _option("--bs", "N", "Accepted, and has no effect.", min=1)] = 1,
    channel: Annotated[
        int | None, _option("--ms_channel", "N", "The channel to use, in files that have several.")
    ] = None,
    resume: shared.ResumeOption = False,
    overwrite: common.OverwriteOption = False,
    encoding: shared.EncodingOption = None,
    quiet: shared.QuietOption = False,
) -> None:
    """Run as NISQA's run_predict.py does, with its flags and its NISQA_results.csv."""
    if mode not in _NEEDED:
        raise UsageError(f"Unknown --mode {mode!r}. Choose {', '.join(_NEEDED)}.")
    flags = {"--deg": deg, "--data_dir": data_dir, "--csv_file": csv_file, "--csv_deg": csv_deg}
    if missing := [flag for flag in _NEEDED[mode] if flags[flag] is None]:
        raise UsageError(f"--mode {mode} needs {' and '.join(missing)}.")
    if resume and not output_dir:
        raise UsageError("--resume needs the earlier results. Name their folder with --output_dir.")
    run = Run(
        output=str(expand_home(output_dir) / RESULTS) if output_dir else None,
        format="csv" if output_dir else "table",
        resume=resume,
        overwrite=overwrite,
        jobs=num_workers or None,
        quiet=quiet,
    )
    folder = expand_home(data_dir or ".")
    with Inputs() as inputs:
        if mode == "predict_csv":
            options = ListOptions(csv_deg, folder, encoding, segments=False, channel_column=False)
            inputs.add_list(str(folder / expand_home(str(csv_file))), options, keep_column=True)
        else:
            for path in [expand_home(str(deg))] if mode == "predict_file" else _wav_files(folder):
                inputs.add(Item(str(path), {"deg": path.name}))
        model = resolve(_find_model(pretrained_model))
        rows = PredictRows(PanelLoader([ModelLoader(Nisqa, model)]), channel)
        path_column = csv_deg if mode == "predict_csv" and csv_deg else "deg"
        layout = _OriginalLayout(rows, inputs, path_column, names_model=bool(output_dir))
        echo = _Echo(layout.columns) if output_dir else None
        summary = run.process(rows, inputs, layout=layout, observe=echo)
    raise typer.Exit(1 if summary.failed else 0)


class _OriginalLayout:
    """The input's columns, the predictions and the model. Errors go to standard error alone."""

    def __init__(
        self, rows: PredictRows, inputs: Inputs, path_column: str, *, names_model: bool
    ) -> None:
        path_column = find_column(inputs.columns, path_column, "The list") or path_column
        self._no_scores = dict.fromkeys(column.name for column in rows.columns)
        self._model = {"model": rows.model_name} if names_model else {}
        columns = [Column(n, width, path=n == path_column) for n, width in inputs.columns.items()]
        columns += [*rows.columns, *(Column(n, len(text)) for n, text in self._model.items())]
        # As in the original, a column that the list has already is replaced where it stands.
        self.columns = list({column.name: column for column in columns}.values())

    def row(self, item: Item, values: Row, error: str | None) -> Row:
        return item.cells | self._no_scores | values | self._model | {"error": error}


class _Echo:
    """Shows each row as well as writing it, as the original does."""

    def __init__(self, columns: list[Column]) -> None:
        self._table = AlignedTable(columns)
        self._header = self._table.header()

    def __call__(self, row: Row) -> None:
        print(self._header + self._table.render([row]), end="", flush=True)
        self._header = ""


def _wav_files(folder: Path) -> list[Path]:
    """The files that the original would take: `*.wav`, in lower case, without subfolders."""
    if not folder.is_dir():
        raise InputError("--data_dir {path} is not a folder. Check the path.", path=folder)
    audio = sorted(p for p in folder.iterdir() if has_audio_suffix(p.name) and p.name[0] != ".")
    files = [path for path in audio if path.suffix == ".wav"]
    advice = "`speechzoo score` takes every audio format, and subfolders."
    if not files:
        raise InputError("{path} holds no .wav files. {advice}", path=folder, advice=advice)
    if skipped := len(audio) - len(files):
        say(f"warning: skipped {skipped:,} of the audio files, for not being *.wav. {advice}")
    return files


def _find_model(source: str) -> str:
    """The bundle that was named, or the one that was exported from the checkpoint that was."""
    path = expand_home(source)
    if path.is_dir() or not (path.is_file() or path.suffix == ".tar"):
        return source
    if path.is_file():
        return _bundle_made_from(path)
    if path.name not in _RECIPES:
        raise BundleError("{path} does not exist. Name a checkpoint or a bundle.", path=source)
    say(f"{source} is not here; using the model {_RECIPES[path.name]}.")
    return _RECIPES[path.name]


def _bundle_made_from(path: Path) -> str:
    """The user's export of this checkpoint or, if it is a released one, its ready model."""
    checksum = hash_file(path)
    for folder in local_bundles():
        try:
            bundle = Bundle.open(folder)
        except BundleError:
            continue
        if bundle.manifest.task == "nisqa" and checksum in bundle.manifest.source.checksums:
            return str(folder)
    for blueprint in map(Blueprint.named, _RECIPES.values()):
        if blueprint.original.checksum == checksum:
            return str(prepare(blueprint).folder)
    raise BundleError(
        "No bundle in ./{exports} was made from {path}. Give a bundle instead, or export this "
        "once: speechzoo-export model=nisqa_custom {override}",
        exports=EXPORTS,
        path=path,
        override=shlex.quote(f"checkpoint={path}"),
    )
