"""`--lang`, for the commands that transcribe."""

from typing import Annotated

import typer

from speechzoo.bundle.location import READY
from speechzoo.tasks.resolver import resolve

LanguageOption = Annotated[
    str | None,
    typer.Option(
        "--lang", metavar="CODE", help="The spoken language, such as de. Whisper detects it."
    ),
]


def choose_recogniser(model: str, language: str | None) -> tuple[str, str | None]:
    """The model, and the language to tell it. Silero has a model for each, which needs none."""
    is_silero = model == "silero_stt" or model.startswith(f"{READY}silero_stt/")
    if is_silero and language is not None:
        return resolve(model, lang=language).source, None
    return model, language
