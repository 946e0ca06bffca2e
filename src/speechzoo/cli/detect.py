"""`speechzoo detect`: where there is speech, by Silero VAD."""

from typing import Annotated

import typer

from speechzoo.cli.runs import LiveRun, Summary, batch_command
from speechzoo.tasks.silero_vad.options import DetectOptions
from speechzoo.tasks.silero_vad.rows import LiveSegmentRows, SegmentRows
from speechzoo.tasks.silero_vad.task import SileroVad


@batch_command(model="silero_vad")
def command(
    run: LiveRun,
    threshold: Annotated[
        float, typer.Option(metavar="P", help="Speech starts at this probability.")
    ] = DetectOptions.threshold,
    silence_threshold: Annotated[
        float | None, typer.Option(metavar="P", help="It ends below this; 0.15 less by default.")
    ] = DetectOptions.silence_threshold,
    min_speech: Annotated[
        float, typer.Option(metavar="SECONDS", help="Drop speech that is no longer.")
    ] = DetectOptions.min_speech,
    max_speech: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Split longer speech at a pause.")
    ] = DetectOptions.max_speech,
    min_silence: Annotated[
        float, typer.Option(metavar="SECONDS", help="A shorter pause ends no segment.")
    ] = DetectOptions.min_silence,
    padding: Annotated[
        float, typer.Option(metavar="SECONDS", help="Add this at both ends of a segment.")
    ] = DetectOptions.padding,
) -> Summary:
    """Find speech with Silero VAD: one row for each segment, with its start and end in seconds."""
    options = DetectOptions(
        threshold=threshold,
        silence_threshold=silence_threshold,
        min_speech=min_speech,
        max_speech=max_speech,
        min_silence=min_silence,
        padding=padding,
    )
    if pcm := run.pcm:
        return run.process(LiveSegmentRows(run.loader(SileroVad), run.channel, options, pcm))
    return run.process(SegmentRows(run.loader(SileroVad), run.channel, options))
