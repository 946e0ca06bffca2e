"""Computing several inputs in turns, so that the steps of their model can run as batches.

Each input has a thread, which serves as a coroutine: only one runs at a time. It runs until it
calls `steps.together`, and waits there. Once enough are waiting, their calls are answered.
"""

import functools
import queue
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from speechzoo.batch.outcomes import Outcome, compute_whole
from speechzoo.batch.rows import Model, Request, Rows
from speechzoo.batch.steps import ON_A_PROVIDER, Answer, Call, answer_calls, waiting_room
from speechzoo.bundle.providers import is_accelerated

HELD_SECONDS = 240.0
"""No further input is begun while this much audio is waiting."""

_INPUTS_ON_A_PROVIDER = 32

_threads = ThreadPoolExecutor(1024, "speechzoo-input")
"""They are started as needed, and kept: a new one for each input costs 0.1 ms."""

Answerer = Callable[[Sequence[Call]], list[Answer]]


def batch_size(rows: Rows[Model]) -> int:
    """The most inputs that are under way at once."""
    least = _INPUTS_ON_A_PROVIDER if is_accelerated(rows.loader.providers) else 1
    return max(rows.batch_size, least)


def compute_in_turns(
    rows: Rows[Model], model: Model, requests: Sequence[Request], host: Answerer | None = None
) -> Generator[Outcome, None, None]:
    """Each request's outcome, in order. `host` answers the calls, if this process does not."""
    if len(requests) == 1 or (most := batch_size(rows)) == 1:
        yield from (_compute_alone(rows, model, request, host) for request in requests)
        return

    batching = ON_A_PROVIDER if is_accelerated(rows.loader.providers) else None
    answer = host or functools.partial(answer_calls, batching=batching)
    to_begin = deque(requests)
    begun: deque[_Computation] = deque()
    try:
        while to_begin or begun:
            held = sum(each.call.seconds for each in begun if each.call)
            while to_begin and len(begun) < most and held < HELD_SECONDS:
                work = functools.partial(compute_whole, rows, model, to_begin.popleft())
                begun.append(newest := _Computation(work))
                newest.wait()
                held += newest.call.seconds if newest.call else 0
            _take_a_step(begun, answer)
            while begun and begun[0].call is None:
                yield begun.popleft().outcome()
    finally:
        for computation in begun:
            computation.abandon()


def _compute_alone(
    rows: Rows[Model], model: Model, request: Request, host: Answerer | None
) -> Outcome:
    """On this thread, with no other input to wait for."""
    token = waiting_room.set(None if host is None else lambda call: host([call])[0])
    try:
        return compute_whole(rows, model, request)
    finally:
        waiting_room.reset(token)


def _take_a_step(computations: Sequence["_Computation"], answer: Answerer) -> None:
    """Answer all that are waiting, and let each run on to its next call or its end."""
    calls = {each: each.call for each in computations if each.call}
    if calls:
        for computation, its_answer in zip(calls, answer(list(calls.values())), strict=True):
            computation.resume(its_answer)


class _Abandoned(BaseException):
    """Unwinds an input's thread when the run ends early, so that its files are closed."""


class _Computation:
    """The work on one input. Its `call` is what it waits for, or None once it has ended."""

    def __init__(self, work: Callable[[], Outcome]) -> None:
        self.call: Call | None = None
        self._calls: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        self._end = _threads.submit(self._run, work)

    def wait(self) -> None:
        self.call = self._calls.get()

    def resume(self, answer: Answer) -> None:
        self._answers.put(answer)
        self.wait()

    def outcome(self) -> Outcome:
        """Or the error that ends the run, raised only now that the inputs before it are stored."""
        return self._end.result()

    def abandon(self) -> None:
        self._answers.put(Answer(error=_Abandoned()))
        wait([self._end])

    def _run(self, work: Callable[[], Outcome]) -> Outcome:
        waiting_room.set(self._ask)
        try:
            return work()
        finally:
            self._calls.put(None)

    def _ask(self, call: Call) -> Answer:
        self._calls.put(call)
        return self._answers.get()
