"""Progress on standard error: a bar on a terminal, an occasional line in a log."""

import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from speechzoo.cli.console import say, with_flags
from speechzoo.messages import Message
from speechzoo.tables.formats import encode

if TYPE_CHECKING:
    import rich.progress

_LOG_SECONDS = 30.0


class Progress:
    """Counts files. Text that shares the terminal goes through here, to land above the bar."""

    def __init__(self, *, quiet: bool) -> None:
        self._quiet = quiet
        self._shares_terminal = sys.stdout.isatty()
        self._bar: rich.progress.Progress | None = None
        self._total = self._done = self._done_before = 0
        self._began = self._logged = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def start(self, total: int, done: int) -> None:
        self._total, self._done, self._done_before = total, done, done
        self._began = self._logged = time.monotonic()
        if not self._quiet and total > done and sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.BarColumn(bar_width=24),
                progress.TextColumn("{task.description}"),
                console=Console(stderr=True, soft_wrap=True),
                transient=True,
                redirect_stdout=self._shares_terminal,
                redirect_stderr=True,
            )
            self._task = self._bar.add_task(
                self._status(),
                total=total if total > 1 else None,
                completed=done,  # One pulses.
            )
            self._bar.start()

    def advance(self) -> None:
        self._done += 1
        if self._bar is not None:
            self._bar.update(self._task, completed=self._done, description=self._status())
        elif time.monotonic() - self._logged >= _LOG_SECONDS:
            self._logged = time.monotonic()
            if not self._quiet and self._done < self._total:
                say(self._status())

    def _status(self) -> str:
        status = f"{self._done:,}/{self._total:,} files"
        if self._done == self._done_before:
            return status
        rate = (self._done - self._done_before) / max(time.monotonic() - self._began, 1e-3)
        left = timedelta(seconds=round((self._total - self._done) / rate))
        speed = f"{rate:,.1f} files/s" if rate >= 1 else f"{1 / rate:,.1f} s/file"
        return f"{status}, {speed}, {left} left"

    def word(self, message: Message) -> str:
        return with_flags(message)

    def emit(self, text: str) -> None:
        """Write results to standard output, in UTF-8 whatever the locale."""
        if not text:
            return
        if self._bar is not None and self._shares_terminal:
            self._bar.console.out(encode(text).decode(), highlight=False, end="")
        else:
            sys.stdout.buffer.write(encode(text))
            sys.stdout.buffer.flush()
