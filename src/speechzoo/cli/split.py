"""`speechzoo split`: long recordings to a corpus of clips, with a manifest."""

from typing import Annotated, Literal

import typer

from speechzoo.cli.recogniser import LanguageOption, choose_recogniser
from speechzoo.cli.runs import AudioRun, Summary, batch_command
from speechzoo.errors import UsageError
from speechzoo.tasks.quality.task import QualityModel
from speechzoo.tasks.silero_vad.task import SileroVad
from speechzoo.tasks.transcription.task import Transcriber
from speechzoo.workflows.split.corpus import ClipLayout, earlier_clips, open_corpus
from speechzoo.workflows.split.options import SplitOptions
from speechzoo.workflows.split.rows import ClipRows, SplitLoader

_HELP = {
    "inputs": "Audio files, folders, lists or datasets.",
    "model": "The Silero VAD that finds the pauses.",
    "output": "The folder for the clips and manifest.jsonl.",
    "format": "Of the clips: wav (the default) or flac.",
}


@batch_command(model="silero_vad", help=_HELP)
def command(
    run: AudioRun,
    min_length: Annotated[
        float, typer.Option(metavar="SECONDS", help="No clip is shorter.")
    ] = SplitOptions.min_length,
    max_length: Annotated[
        float, typer.Option(metavar="SECONDS", help="No clip is longer.")
    ] = SplitOptions.max_length,
    max_pause: Annotated[
        float, typer.Option(metavar="SECONDS", help="A longer pause always ends a clip.")
    ] = SplitOptions.max_pause,
    padding: Annotated[
        float, typer.Option(metavar="SECONDS", help="Keep this much of the pause at each end.")
    ] = SplitOptions.padding,
    threshold: Annotated[
        float, typer.Option(metavar="P", help="Speech starts at this probability.")
    ] = SplitOptions.threshold,
    min_mos: Annotated[
        float | None, typer.Option(metavar="X", help="Score each clip, and drop those under X.")
    ] = None,
    score: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Score each clip with this; nisqa for --min-mos."),
    ] = None,
    transcribe: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Transcribe each clip with this, such as whisper_base."),
    ] = None,
    language: LanguageOption = None,
    min_confidence: Annotated[
        float | None,
        typer.Option(metavar="P", help="Drop clips whose transcript's confidence is under P."),
    ] = None,
    keep_cut: Annotated[
        bool, typer.Option("--keep-cut", help="Transcribe clips that were cut inside speech too.")
    ] = False,
    layout: Annotated[
        Literal["nemo", "ljspeech"],
        typer.Option(help="ljspeech adds metadata.csv, and puts the clips in wavs/."),
    ] = "nemo",
    resample: Annotated[
        int | None, typer.Option(metavar="HZ", help="Write the clips at this sample rate.")
    ] = None,
    loudness: Annotated[
        float | None, typer.Option(metavar="LUFS", help="Bring each clip to this, such as -23.")
    ] = None,
) -> Summary:
    """Cut long recordings at pauses into clips, and list them in manifest.jsonl."""
    if transcribe is not None:
        transcribe, language = choose_recogniser(transcribe, language)
    options = SplitOptions(
        min_length=min_length,
        max_length=max_length,
        max_pause=max_pause,
        padding=padding,
        threshold=threshold,
        min_mos=min_mos,
        language=language,
        min_confidence=min_confidence,
        keep_cut=keep_cut or None,
        format=run.format or SplitOptions.format,
        layout=None if layout == "nemo" else layout,
        resample=resample,
        loudness=loudness,
    )
    if (folder := run.destination.path) is None:
        raise UsageError("Name a folder for the clips with --output.")
    if score is None and min_mos is not None:
        score = "nisqa"
    with run.listed(skip=earlier_clips(folder)) as inputs:
        vad = run.loader(SileroVad)
        quality, transcriber = None, None
        if score is not None:
            quality = run.loader_of(QualityModel, score)
        if transcribe is not None:
            transcriber = run.loader_of(Transcriber, transcribe)  # type: ignore[type-abstract]
        rows = ClipRows(SplitLoader(vad, quality, transcriber), run.channel, options)
        return run.process(rows, inputs, layout=ClipLayout(rows, inputs), opener=open_corpus)
