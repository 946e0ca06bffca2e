"""Noticing that a text has begun to repeat itself.

Whisper cannot count repetitions. Once it has written something twice, it may write it for ever, or
stop early, whatever the audio holds. Text alone cannot tell that from speech that truly repeats,
so a repetition only stops the decoding, and `reading.py` has the window read another way.
"""

from collections.abc import Sequence

_FEWEST_REPEATED = 12  # tokens. "No, no, no" is not yet a loop


def repeated_tokens(tokens: Sequence[int]) -> int:
    """How many tokens at the end are only copies of those just before them, or 0 if few."""
    for period in range(1, len(tokens) // 2 + 1):
        count = 0
        while count + period < len(tokens) and tokens[-1 - count] == tokens[-1 - count - period]:
            count += 1
        if count >= max(period, _FEWEST_REPEATED):
            return count
    return 0
