"""Silero's greedy decoder. It is not standard CTC, and its quirks are kept on purpose.

- Blanks go before repeats merge, so `l _ l` is one "l".
- The label `2` doubles the whole label before it, once for each frame that it lasts. After a
  space it doubles the space, and its frame still counts as part of a word.
- Words are paired with their frames by position, even where the two lists differ in length.

The one departure: the original lets the last word end after the clip does.
"""

from collections.abc import Iterable, Sequence

from speechzoo.tasks.transcription.transcript import Transcript, Word, mean_confidence, word_time

BLANK, SPACE, REPEAT = "_", " ", "2"
_GROWTH = 1.5  # frames that a word may gain at each end


def decode(
    labels: Sequence[str],
    best: Sequence[int],
    seconds: float,
    *,
    offset: float = 0.0,
    limit: float | None = None,
    probabilities: Sequence[float] | None = None,
) -> Transcript:
    """Turn each frame's best label into text and words.

    Args:
        seconds: How long the frames last together, padding included.
        offset: When the first frame starts.
        limit: When the audio ends, if before the frames do.
        probabilities: Of each frame's best label, for the words' confidence.
    """
    text, spans = _read(labels[index] for index in best)
    limit = offset + seconds if limit is None else limit

    def time(frame: float) -> float:
        return word_time(offset + frame * (seconds / len(best)), limit)

    def confidence(first: int, last: int) -> float | None:
        if probabilities is None:
            return None
        letters = [frame for frame in range(first, last + 1) if labels[best[frame]] != BLANK]
        return mean_confidence(probabilities[frame] for frame in letters)

    timed = zip(text.split(), spans, _grow(spans, len(best)), strict=False)
    words = [
        Word(word, time(start), time(end), confidence(*span)) for word, span, (start, end) in timed
    ]
    return Transcript(text, words)


def _read(frames: Iterable[str]) -> tuple[str, list[list[int]]]:
    """The text, and the first and last frame of each run of labels between spaces."""
    parts: list[str] = []
    spans: list[list[int]] = []
    in_word = False
    for frame, label in enumerate(frames):
        if label == BLANK:
            continue
        if label == REPEAT and not parts:
            label = SPACE  # nothing to repeat
        if label == REPEAT:
            parts.append(parts[-1])
        elif parts[-1:] != [label]:
            parts.append(label)
        if label == SPACE:
            in_word = False
        elif in_word:
            spans[-1][1] = frame
        else:
            spans.append([frame, frame])
            in_word = True
    return "".join(parts).replace("$", "").strip(), spans  # the original reserves "$"


def _grow(spans: list[list[int]], frames: int) -> list[tuple[float, float]]:
    grown = []
    before = min(_GROWTH, spans[0][0]) if spans else 0.0
    for index, (first, last) in enumerate(spans):
        # For the last word the original counts from the word's index, not from its frame.
        room = (spans[index + 1][0] - last) / 2 if index + 1 < len(spans) else frames - index
        after = min(_GROWTH, room)
        grown.append((first - before, last + after))
        before = after
    return grown
