"""The steps of a model that several inputs can take at once.

A family writes its methods for one input. Where its graph takes a batch, it writes that step for a
list, and calls it through `together`. A corpus run then fills the list from several inputs.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from speechzoo.messages import Message
from speechzoo.notices import collect_warnings, warn

_Result = TypeVar("_Result")


class Batching(NamedTuple):
    """How much one run of a step takes, in seconds of audio.

    Attributes:
        seconds: The most, padding included. A longer item runs alone.
        padding: The most padding in all, which is about what a run of its own would cost.
    """

    seconds: float
    padding: float

    def split(self, lengths: Sequence[float]) -> Iterator[list[int]]:
        """The indices of the items that share each run, from the shortest item to the longest."""
        batch: list[int] = []
        unpadded = 0.0
        for index in sorted(range(len(lengths)), key=lengths.__getitem__):
            length = lengths[index]
            padding = length * len(batch) - unpadded
            if batch and (padding > self.padding or length * (len(batch) + 1) > self.seconds):
                yield batch
                batch, unpadded = [], 0.0
            batch.append(index)
            unpadded += length
        if batch:
            yield batch


ALONE = Batching(seconds=0, padding=0)
"""For a step that is no faster in a batch, on a CPU."""

ON_A_PROVIDER = Batching(seconds=240, padding=60)
"""For every step, on any provider but the CPU's."""


@dataclass(frozen=True)
class Call:
    """One input's wish to take a step. The fields are the arguments of `together`."""

    step: Callable[..., Sequence[Any]]
    item: object
    seconds: float
    batching: Batching
    shared: tuple[object, ...]


@dataclass(frozen=True)
class Answer:
    """What the step made of one item."""

    result: Any = None
    error: BaseException | None = None
    warnings: list[Message] = field(default_factory=list)


waiting_room: ContextVar[Callable[[Call], Answer] | None] = ContextVar("room", default=None)
"""Where this thread's calls wait for those of other inputs, if it computes one of a batch."""


@contextlib.contextmanager
def without_waiting() -> Iterator[None]:
    """This thread's steps run at once, as they must under a lock that other inputs may need."""
    token = waiting_room.set(None)
    try:
        yield
    finally:
        waiting_room.reset(token)


def together(
    step: Callable[..., Sequence[_Result]],
    item: object,
    seconds: float,
    batching: Batching,
    *shared: object,
) -> _Result:
    """`step([item], *shared)[0]`, though a corpus run adds other inputs' items to the list.

    Args:
        step: Gives each item the result that it would get alone, and changes none of them. It may
            run in another process, so all of this must pickle.
        seconds: The item's length.
        batching: What pays on a CPU.
        shared: The step's other arguments. They must hash: items share a run if these are equal.
    """
    wait = waiting_room.get()
    if wait is None:
        return step([item], *shared)[0]
    answer = wait(Call(step, item, seconds, batching, shared))
    for message in answer.warnings:
        warn(message)
    if answer.error is not None:
        raise answer.error
    result: _Result = answer.result
    return result


def answer_calls(calls: Sequence[Call], batching: Batching | None = None) -> list[Answer]:
    """Run the calls in batches: as large as each asks for, unless `batching` is given."""
    alike: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, call in enumerate(calls):
        alike[call.step, call.shared].append(index)
    answers: dict[int, Answer] = {}
    for indices in alike.values():
        limits = batching or calls[indices[0]].batching
        for batch in limits.split([calls[index].seconds for index in indices]):
            chosen = [indices[place] for place in batch]
            answers.update(zip(chosen, _run([calls[index] for index in chosen]), strict=True))
    return [answers[index] for index in range(len(calls))]


def padded(clips: Sequence[NDArray[np.float32]]) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """A graph's `waveform` and `lengths`."""
    lengths = np.array([len(samples) for samples in clips], np.int64)
    if len(clips) == 1:
        return clips[0][None], lengths
    waveform = np.zeros((len(clips), lengths.max()), np.float32)
    for row, samples in zip(waveform, clips, strict=True):
        row[: len(samples)] = samples
    return waveform, lengths


def _run(calls: Sequence[Call]) -> list[Answer]:
    """A batch that fails or warns is halved, until it is plain whose error or warning that is."""
    step, shared = calls[0].step, calls[0].shared
    with collect_warnings() as warnings:
        try:
            results = step([call.item for call in calls], *shared)
            answers = [Answer(result, warnings=warnings) for result in results]
        except Exception as error:
            answers = [Answer(error=error, warnings=warnings)]
    if len(calls) == 1 or not (warnings or answers[0].error):
        return answers
    del answers  # The error holds the batch's arrays, and may be for want of memory.
    half = len(calls) // 2
    return _run(calls[:half]) + _run(calls[half:])
