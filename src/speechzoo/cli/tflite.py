"""``speechzoo tflite``: a bundle as a LiteRT file, for a phone."""

from pathlib import Path
from typing import Annotated

import typer

from speechzoo.cli.common import OverwriteOption, RevisionOption, SourceArgument
from speechzoo.cli.console import say
from speechzoo.cli.savedmodel import silence_tensorflow
from speechzoo.tasks.resolver import resolve

_SECONDS_HELP = "The audio in one call: 10 for NISQA and 0.032 for the VAD by default."


def command(
    source: SourceArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")
    ],
    seconds: Annotated[float | None, typer.Option("--seconds", help=_SECONDS_HELP)] = None,
    sample_rate: Annotated[
        int | None, typer.Option("--sample-rate", help="Its rate in hertz; 16000 by default.")
    ] = None,
    revision: RevisionOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a LiteRT file for one length and rate, and check it against the bundle."""
    bundle = resolve(source, revision).bundle()  # before TensorFlow, which takes seconds to import
    silence_tensorflow()
    from speechzoo.tensorflow import save_tflite

    written = save_tflite(
        bundle.folder, output, seconds=seconds, sample_rate=sample_rate, overwrite=overwrite
    )
    for deviation in written.deviations:
        say(f"checked {deviation}")
    say(f"wrote {output}, for {written.samples:,} samples at {written.sample_rate:,} Hz")
