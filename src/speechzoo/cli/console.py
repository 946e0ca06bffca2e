"""How every command reports: messages on standard error, and no traceback for bad input."""

import io
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from speechzoo.errors import SpeechZooError, SpeechZooWarning, UsageError
from speechzoo.messages import Message

INTERRUPTED = 130
_PACKAGES = ("speechzoo", "speechzoo_conversion", "speechzoo_pipeline")
_flags: ContextVar[Mapping[str, str]] = ContextVar("flags")


def say(message: str) -> None:
    print(with_flags(message), file=sys.stderr, flush=True)


def with_flags(message: str) -> str:
    """A `Message` with its options as the running command's flags. Other text is left alone."""
    return Message(message).worded(_flags.get({}))


def run_command(command: Callable[[], object], flags: Mapping[str, str] | None = None) -> None:
    """Run a command, and turn its errors into one message and an exit status.

    ``SPEECHZOO_DEBUG=1`` shows the traceback instead. `flags` are the command's, by option name.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # Redirected, it has a code page on Windows.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    token = _flags.set(flags or {})
    try:
        with _shown_logs(), _plain_warnings(), _terminate_as_interrupt():
            command()
    except KeyboardInterrupt:
        say("Interrupted.")
        sys.exit(INTERRUPTED)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (SpeechZooError, OSError) as error:
        if os.environ.get("SPEECHZOO_DEBUG"):
            raise
        say(f"error: {_describe(error)}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        _flags.reset(token)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return with_flags(error.message) if isinstance(error, SpeechZooError) else str(error)


class _LogPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        is_labelled = record.levelno >= logging.WARNING and not hasattr(record, "notice")
        prefix = f"{record.levelname.lower()}: " if is_labelled else ""
        say(prefix + with_flags(record.getMessage() if record.args else record.msg))


@contextmanager
def _shown_logs() -> Iterator[None]:
    """The library only logs. A command shows what it logs, from the level INFO on."""
    printer = _LogPrinter()
    loggers = {logger: logger.level for logger in map(logging.getLogger, _PACKAGES)}
    for logger in loggers:
        logger.addHandler(printer)
        logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        for logger, level in loggers.items():
            logger.removeHandler(printer)
            logger.setLevel(level)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        default = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
            if isinstance(message, SpeechZooWarning):
                say(f"warning: {with_flags(message.args[0])}")
            else:
                default(message, category, *rest, **more)

        warnings.showwarning = show
        yield


@contextmanager
def deferred_interrupt() -> Iterator[None]:
    """Put off the first Ctrl-C until the block is over.

    Ctrl-C also ends the program that feeds a pipe, so the input is about to end by itself.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    was_pressed = False

    def defer(*_: object) -> None:
        nonlocal was_pressed
        was_pressed = True
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # Not `say`: a signal may come in the middle of another write to the same buffer.
        os.write(2, b"Finishing the input. Press Ctrl-C again to stop at once.\n")

    signal.signal(signal.SIGINT, defer)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if was_pressed:
        raise KeyboardInterrupt


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """Let SIGTERM unwind as Ctrl-C does, so that temporary files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
