"""Computing several inputs in turns, so that the steps of their model can run as batches.

Each input has a thread, which serves as a coroutine: only one runs at a time. It runs until it
calls `steps.together`, and waits there. Once enough are waiting, their calls are answered.
"""

import functools
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from typing import Any

from speechzoo.batch.outcomes import Outcome, compute_whole
from speechzoo.batch.rows import Model, Request, Rows
from speechzoo.batch.steps import ON_A_PROVIDER, Answer, Call, answer_calls, waiting_room
from speechzoo.bundle.providers import is_accelerated

HELD_SECONDS = 240.0
"""No further input is begun while this much audio is waiting."""

_INPUTS_ON_A_PROVIDER = 32

_idle_lanes: list["_Lane"] = []
"""They are kept, since a new thread for each input costs 0.1 ms."""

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
        yield from (compute_whole(rows, model, request) for request in requests)
        return

    batching = ON_A_PROVIDER if is_accelerated(rows.loader.providers) else None
    answer = host or functools.partial(answer_calls, batching=batching)
    to_begin = deque(requests)
    begun: deque[_Lane] = deque()
    try:
        while to_begin or begun:
            held = sum(lane.call.seconds for lane in begun if lane.call)
            while to_begin and len(begun) < most and held < HELD_SECONDS:
                begun.append(newest := _idle_lanes.pop() if _idle_lanes else _Lane())
                newest.advance(functools.partial(compute_whole, rows, model, to_begin.popleft()))
                held += newest.call.seconds if newest.call else 0
            _take_a_step(begun, answer)
            while begun and begun[0].call is None:
                outcome = begun[0].take_outcome()
                _idle_lanes.append(begun.popleft())
                yield outcome
    finally:
        for lane in begun:
            lane.abandon()


def _take_a_step(lanes: Sequence["_Lane"], answer: Answerer) -> None:
    """Answer all that are waiting, and let each run on to its next call or its end."""
    calls = {lane: lane.call for lane in lanes if lane.call}
    if calls:
        for lane, its_answer in zip(calls, answer(list(calls.values())), strict=True):
            lane.advance(its_answer)


class _Abandoned(BaseException):
    """Unwinds an input's thread when the run ends early, so that its files are closed."""


class _Lane:
    """A thread for one input after another. `call` is what it waits for, until that input ends.

    It is a daemon: Ctrl-C can come at any line, and must not leave one that the exit waits for.
    """

    def __init__(self) -> None:
        self.call: Call | None = None
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._calls: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._ends: list[Outcome | BaseException] = []
        self._thread = threading.Thread(target=self._serve, name="speechzoo-input", daemon=True)
        self._thread.start()

    def advance(self, work_or_answer: Callable[[], Outcome] | Answer) -> None:
        """Let it run to its next call, or to the end of its input."""
        self._inbox.put(work_or_answer)
        self.call = self._calls.get()

    def take_outcome(self) -> Outcome:
        """Or the error that ends the run, raised only now that the inputs before it are stored."""
        end = self._ends.pop()
        if isinstance(end, BaseException):
            raise end
        return end

    def abandon(self) -> None:
        for _ in ("input", "thread"):  # Each ends on receiving this.
            self._inbox.put(Answer(error=_Abandoned()))
        self._thread.join()

    def _serve(self) -> None:
        waiting_room.set(self._ask)
        while callable(work := self._inbox.get()):
            try:
                self._ends.append(work())
            except BaseException as error:
                self._ends.append(error)
            del work  # It holds the model.
            self._calls.put(None)

    def _ask(self, call: Call) -> Answer:
        self._calls.put(call)
        answer: Answer = self._inbox.get()
        return answer
