"""Greedy decoding of a batch of windows. Nothing is sampled, so a window has only one text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from speechzoo.bundle.session import Array, Graph
from speechzoo.tasks.whisper.loops import repeated_tokens
from speechzoo.tasks.whisper.settings import WhisperSettings
from speechzoo.tasks.whisper.steps import Encoded, Steps, softmax
from speechzoo.tasks.whisper.timestamps import keep_to_timestamp_rules


@dataclass
class Draft:
    """One window's tokens, as they are written.

    Attributes:
        frames: How many of the window's frames hold audio.
        stops_at_loop: Whether a repetition ends the text.
        tokens: What follows the prompt, without the end token.
        probabilities: Of each token, and of the end token if it came.
        alignment: The alignment heads' scores `[heads, frames]` at each token that was read:
            the prompt's, the text's and the end token.
        is_finished: Whether the model itself ended the text.
    """

    settings: WhisperSettings
    prompt: list[int]
    frames: int
    stops_at_loop: bool = True
    tokens: list[int] = field(default_factory=list)
    probabilities: list[float] = field(default_factory=list)
    alignment: list[Array] = field(default_factory=list)
    is_finished: bool = False

    @property
    def has_timestamps(self) -> bool:
        return self.prompt[-1] != self.settings.tokens.no_timestamps

    @property
    def wanted(self) -> list[int]:
        """The tokens that the rules for timestamps add up, and may force though unlikely."""
        special = self.settings.tokens
        times = range(special.first_timestamp, special.first_timestamp + self.frames + 1)
        return [special.end, *times] if self.has_timestamps else []

    def write(self, logits: Array) -> int:
        """Choose the next token. That is the end token, too, if the text must be cut off."""
        special = self.settings.tokens
        is_full = len(self.prompt) + len(self.tokens) + 1 >= self.settings.max_tokens
        if is_full or (self.stops_at_loop and repeated_tokens(self.tokens)):
            return special.end

        logits[special.suppressed] = -np.inf
        if not self.tokens:
            logits[special.suppressed_first] = -np.inf
        if self.has_timestamps:
            keep_to_timestamp_rules(logits, self.tokens, special, self.frames)
        token = int(logits.argmax())
        self.probabilities.append(float(softmax(logits)[token]))
        if token == special.end:
            self.is_finished = True
        else:
            self.tokens.append(token)
        return token

    def drop_last(self, count: int) -> None:
        """Take back the last tokens. The first of them then stands where the end token would."""
        kept = len(self.tokens) - count
        del self.tokens[kept:], self.alignment[len(self.prompt) + kept + 1 :]

    @cached_property
    def attention(self) -> Array:
        """`[tokens, frames]`: where the alignment heads looked for each token of the whole text."""
        rows = self.alignment[len(self.prompt) - 1 :][: len(self.tokens)]
        return np.array([softmax(row).mean(axis=0) for row in rows]).reshape(-1, self.frames)

    @property
    def mean_log_probability(self) -> float:
        return float(np.log(self.probabilities).mean())


def decode(decoder: Graph, audio: Encoded, drafts: Sequence[Draft]) -> None:
    """Write a draft for each window. Their prompts are of one length.

    A step's time goes into reading the weights, so a batch takes little longer than one window.
    """
    steps = Steps(decoder, audio)
    tokens = [draft.prompt for draft in drafts]
    wanted = np.array(max((draft.wanted for draft in drafts), key=len))
    while drafts:
        logits, alignment = steps.take(tokens, wanted)
        for draft, scores in zip(drafts, alignment, strict=True):
            draft.alignment.extend(scores[:, :, : draft.frames].swapaxes(0, 1).copy())
        going_on = [
            row for row, draft in enumerate(drafts) if tokens[row] != [draft.settings.tokens.end]
        ]
        if len(going_on) < len(drafts):
            steps.keep(going_on)
        tokens = [[drafts[row].write(logits[row])] for row in going_on]
        drafts = [drafts[row] for row in going_on]
