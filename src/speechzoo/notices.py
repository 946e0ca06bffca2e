"""Warnings about one input, which travel with its result when a batch run collects them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from speechzoo.errors import SpeechZooWarning
from speechzoo.messages import Message

_collected: ContextVar[list[Message] | None] = ContextVar("collected", default=None)


def warn(text: str, /, **fields: object) -> None:
    """Issue a `Message` as a `SpeechZooWarning`, unless this thread is collecting them."""
    message = Message(text, **fields)
    messages = _collected.get()
    if messages is None:
        warnings.warn(message, SpeechZooWarning, stacklevel=2)
    else:
        messages.append(message)


@contextmanager
def collect_warnings() -> Iterator[list[Message]]:
    """Gather this thread's messages in a list. Other threads and `warnings` are not touched."""
    messages: list[Message] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)
