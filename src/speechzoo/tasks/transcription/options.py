"""The options of `transcribe`."""

from dataclasses import dataclass
from numbers import Real

from speechzoo.errors import OptionError

SHORTEST_PIECE = 5
LONGEST_PIECE = 120  # attention's memory grows with the square of the length


@dataclass(frozen=True)
class TranscribeOptions:
    """How a recording is transcribed.

    Attributes:
        max_piece: The most seconds that the model hears at once, which sets the peak of memory.
            A longer recording is cut at its pauses.
        language: The code of the language that is spoken. By default, the model finds out.
        translate: Whether to write English, whatever is spoken.
    """

    max_piece: float = 30.0
    language: str | None = None
    translate: bool = False

    def __post_init__(self) -> None:
        seconds = self.max_piece
        if not isinstance(seconds, Real) or not SHORTEST_PIECE <= seconds <= LONGEST_PIECE:
            raise OptionError(
                "`max_piece` must be from {least} to {most} seconds, not {given!r}.",
                least=SHORTEST_PIECE,
                most=LONGEST_PIECE,
                given=seconds,
                option="max_piece",
            )
