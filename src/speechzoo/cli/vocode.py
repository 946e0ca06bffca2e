"""``speechzoo vocode``: features, codes or audio to WAV, in constant memory."""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from speechzoo.audio import WavWriter
from speechzoo.cli.common import (
    ChannelOption,
    ModelOption,
    OverwriteOption,
    ProviderOption,
    RevisionOption,
    ThreadsOption,
    bundle_for,
)
from speechzoo.cli.console import say
from speechzoo.errors import AudioError, InputError, UsageError, first_line
from speechzoo.files import expand_home
from speechzoo.loading import load
from speechzoo.tasks.vocos import Vocos

_STANDARD = Path("-")


def command(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="Audio files (- for standard input), or .npy files of [channels, frames] features "
            "or [codebooks, frames] codes.",
        ),
    ],
    model: ModelOption = "vocos",
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A .wav file, or a folder. Standard output by default.",
        ),
    ] = None,
    bandwidth: Annotated[
        float | None,
        typer.Option(help="For codes, in kbps; by default the one with that many codebooks."),
    ] = None,
    as_float: Annotated[
        bool, typer.Option("--float", help="Write 32-bit floats, which never clip, not 16-bit PCM.")
    ] = False,
    channel: ChannelOption = None,
    overwrite: OverwriteOption = False,
    revision: RevisionOption = None,
    threads: ThreadsOption = None,
    provider: ProviderOption = None,
) -> None:
    """Turn mel features or EnCodec codes into a WAV, or resynthesise audio."""
    inputs = [expand_home(path) for path in inputs]
    targets = _targets(inputs, output, overwrite)
    vocos = load(bundle_for("vocos", model, revision).folder, threads=threads, providers=provider)
    failed = False
    for source, target in zip(inputs, targets, strict=True):
        try:
            pieces = vocos.stream(_frames(vocos, source, channel), bandwidth)
            first = next(pieces)  # most faults show here, before a header reaches a pipe
            with WavWriter(target, vocos.sample_rate, "FLOAT" if as_float else "PCM_16") as wav:
                for piece in itertools.chain([first], pieces):
                    wav.write(piece)
        except InputError as error:
            say(f"error: {error}" if isinstance(error, AudioError) else f"error: {source}: {error}")
            failed = True
        else:
            if target != _STANDARD:
                say(f"Wrote {target} ({wav.frames / vocos.sample_rate:,.2f} s).")
    raise typer.Exit(int(failed))


def _targets(inputs: list[Path], output: str | None, overwrite: bool) -> list[Path]:
    """Where each result goes. Every conflict is found before anything is written."""
    if output in (None, "-"):
        if len(inputs) > 1:
            raise UsageError("Several inputs need a folder for their results. Add -o FOLDER.")
        if sys.stdout.isatty():
            raise UsageError("A WAV cannot be shown on a terminal. Add -o FILE.wav, or pipe it.")
        return [_STANDARD]

    path = expand_home(output)
    new_folder = output.endswith(("/", "\\")) or not (path.suffix or path.exists())
    if path.is_dir() or new_folder or len(inputs) > 1:
        if not path.is_dir() and (path.exists() or path.suffix.lower() == ".wav"):
            raise UsageError(f"{path} names a file, but a folder is needed here. Give -o FOLDER.")
        targets = [path / f"{source.stem}.wav" for source in inputs]
    elif path.suffix.lower() not in (".wav", ""):
        raise UsageError(f"The result is a WAV file, but -o is {path}. End the name with .wav.")
    else:
        targets = [path]

    sources = {source.resolve() for source in inputs}
    taken: dict[str, Path] = {}
    for source, target in zip(inputs, targets, strict=True):
        name = target.name.casefold()
        if name in taken:
            raise UsageError(f"{taken[name]} and {source} would both be {target}. Run them apart.")
        taken[name] = source
        if target.resolve() in sources:
            raise UsageError(f"{target} is also an input. Choose another output.")
        if target.is_file() and not overwrite:
            raise UsageError(f"{target} exists. Choose another name, or pass --overwrite.")
    return targets


def _frames(vocos: Vocos, source: Path, channel: int | None) -> Iterator[NDArray[Any]]:
    if not _is_npy(source):
        return vocos.stream_features(source, channel=channel)
    try:
        array = np.load(source, mmap_mode="r", allow_pickle=False)
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}. Check the path.") from error
    except Exception as error:  # a damaged header fails in every way that a parser can
        raise InputError(
            f"It is not a whole .npy file of numbers ({first_line(error).split('. ')[0]}). "
            "Write one array with numpy.save."
        ) from error
    if not isinstance(array, np.ndarray):
        array.close()
        raise InputError("It is an archive, not one array. Write one array with numpy.save.")
    if array.ndim < 2 or np.prod(array.shape[:-2]) != 1:
        raise InputError(
            f"It has shape {list(array.shape)}, not [channels, frames]. Save one clip per file."
        )
    return iter([array.reshape(array.shape[-2:])])


def _is_npy(path: Path) -> bool:
    """By name or by content. A pipe is not looked into, as that would use up its start."""
    if path.suffix.lower() in (".npy", ".npz"):
        return True
    try:
        if path.is_file():
            with path.open("rb") as file:
                return file.read(6) == np.lib.format.MAGIC_PREFIX
    except OSError:
        pass  # the audio reader reports it
    return False
