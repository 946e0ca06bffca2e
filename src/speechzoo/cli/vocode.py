"""`speechzoo vocode`: features, codes or audio to WAV, in constant memory."""

from typing import Annotated

import typer

from speechzoo.cli.runs import AudioRun, Summary, batch_command
from speechzoo.tables.paths import AUDIO_SUFFIXES
from speechzoo.tasks.vocos.rows import ARRAY_SUFFIXES, WaveformRows
from speechzoo.tasks.vocos.task import Vocos

_HELP = {
    "inputs": "Audio (- for standard input), .npy files of [channels, frames] features or "
    "[codebooks, frames] codes, or folders or lists of those.",
    "output": "A .wav file, or a folder. Standard output by default.",
    "format": "Only wav.",
}


@batch_command(model="vocos", help=_HELP)
def command(
    run: AudioRun,
    bandwidth: Annotated[
        float | None,
        typer.Option(help="For codes, in kbps; by default the one with that many codebooks."),
    ] = None,
    as_float: Annotated[
        bool, typer.Option("--float", help="Write 32-bit floats, which never clip, not 16-bit PCM.")
    ] = False,
    any_scale: Annotated[
        bool, typer.Option("--any-scale", help="Decode features that are plainly not ln(mel).")
    ] = False,
) -> Summary:
    """Turn mel features or EnCodec codes into a WAV, or resynthesise audio."""
    with run.listed((*AUDIO_SUFFIXES, *ARRAY_SUFFIXES), skip=run.destination.path) as inputs:
        rows = WaveformRows(run.loader(Vocos), run.channel, bandwidth, as_float, any_scale or None)
        return run.process(rows, inputs)
