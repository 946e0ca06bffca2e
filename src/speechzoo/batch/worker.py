"""A child process that holds one model, and computes one batch of inputs at a time.

A process, not a thread, so that a file that crashes a decoder or exhausts memory costs only its
own row. `concurrent.futures` cannot say which file that was, and its workers outlive a killed
parent; `multiprocessing` cannot start a child from a Dask worker, which is a daemon.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import IO, Any, Generic

from speechzoo.batch.hosting import Host, is_guest
from speechzoo.batch.outcomes import Outcome
from speechzoo.batch.rows import Model, Request, Rows
from speechzoo.batch.steps import Answer, Call, waiting_room
from speechzoo.batch.turns import compute_in_turns
from speechzoo.bundle.providers import is_accelerated
from speechzoo.errors import SpeechZooError, first_line
from speechzoo.messages import Message

# Ctrl-C is for the parent, but a terminal sends it to every process.
_PROGRAM = f"""
import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)
from {__name__} import serve; serve()
"""
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_ATTEMPTS = 2  # The first death may not be the file's fault.


class Worker(Generic[Model]):
    """Starts its process when first needed, and again if it dies. For one thread at a time.

    Args:
        host: Holds the model in the process's place, if it runs on a provider.
    """

    def __init__(self, rows: Rows[Model], threads: int, host: Host) -> None:
        self._rows = rows
        self._threads = threads
        self._host = host
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._lock = threading.Lock()

    def compute(self, batch: list[Request]) -> list[Outcome]:
        """Raises `SpeechZooError` only for what is no input's fault, such as a damaged model."""
        if len(batch) > 1 and (outcomes := self._attempt(batch)):
            return outcomes
        return [self._compute_alone(request) for request in batch]

    def close(self) -> None:
        """End the process for good. Any thread may call this."""
        self._closed = True
        self._stop()

    def _compute_alone(self, request: Request) -> Outcome:
        for _ in range(_ATTEMPTS):
            if outcomes := self._attempt([request]):
                return outcomes[0]
        verdict = "{path} ended each worker that tried it. It is damaged, or needs more memory."
        return Outcome(error=Message(verdict, path=request.name))

    def _attempt(self, batch: list[Request]) -> list[Outcome] | None:
        """None if the process died."""
        outcomes: list[Outcome] | None = self._ask(self._process or self._start(), batch)
        return outcomes

    def _start(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise SpeechZooError("The run has ended.")
            process = self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**_ONE_THREAD, **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Except on Windows, this covers Python's start-up too.
            )
        if self._ask(process, (self._rows, self._threads)) is None:
            raise SpeechZooError(
                "A worker ended with status {status} while loading the model. "
                "If memory is short, lower `jobs`.",
                status=process.returncode,
                option="jobs",
            )
        return process

    def _ask(self, process: subprocess.Popen[bytes], message: object) -> Any:
        """The process's answer, or None if it has died. It may first have calls for the host."""
        try:
            while isinstance(answer := self._exchange(process, message), bytes):
                message = self._host.answer(answer)
            if isinstance(answer, SpeechZooError):
                raise answer
        except BaseException:
            self._stop()  # It has ended, or would take the next batch for the host's answer.
            raise
        return answer

    def _exchange(self, process: subprocess.Popen[bytes], message: object) -> Any:
        assert process.stdin is not None and process.stdout is not None
        try:
            _send(process.stdin, pickle.dumps(message))  # Bytes, for `_listen` to pass on unread.
            return pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self._stop()
            return None

    def _stop(self) -> None:
        with self._lock:
            process, self._process = self._process, None
            if process is not None:
                with contextlib.suppress(OSError), process:  # Closes the pipes, and waits.
                    process.kill()


def serve() -> None:
    """The child's life: load the model, then answer each batch."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not reach the parent as an answer.
    # On Windows, loading a library hangs while a thread waits on standard input. So move the pipe.
    parent = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(parent, messages), daemon=True).start()

    def ask_host(calls: Sequence[Call]) -> list[Answer]:
        _send(answers, pickle.dumps(calls))
        answered: list[Answer] = pickle.loads(pickle.loads(messages.get()))
        return answered

    with contextlib.suppress(BrokenPipeError):
        try:
            rows, threads = pickle.loads(messages.get())
            host = ask_host if is_accelerated(rows.loader.providers) else None
            if host:
                is_guest.set(True)
                waiting_room.set(lambda call: ask_host([call])[0])
            model = rows.loader.load(threads)
            _send(answers, "loaded")
            while True:
                batch = pickle.loads(messages.get())
                _send(answers, list(compute_in_turns(rows, model, batch, host)))
        except SpeechZooError as error:
            _send(answers, error)
        except (OSError, ImportError, MemoryError) as error:
            _send(answers, SpeechZooError(f"A worker cannot go on: {first_line(error)}."))


def _listen(parent: IO[bytes], messages: queue.SimpleQueue[bytes]) -> None:
    """Read apart from the work, so that a killed parent ends the child even in mid-file."""
    with contextlib.suppress(EOFError, pickle.PickleError):
        while True:
            messages.put(pickle.load(parent))
    os._exit(0)


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()
