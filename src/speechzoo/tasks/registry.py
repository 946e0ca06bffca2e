"""The task classes. A manifest picks one by name from this fixed table, and can name no other."""

import importlib
from typing import TYPE_CHECKING

from speechzoo.errors import BundleError

if TYPE_CHECKING:
    from speechzoo.tasks.base import Task

# Each is imported when first needed, so that one model does not pay for the others' start-up.
TASKS = {
    "generic": "Generic",
    "nisqa": "Nisqa",
    "silero_stt": "SileroStt",
    "silero_vad": "SileroVad",
    "stanza": "Stanza",
    "vocos": "Vocos",
    "wav2vec2": "Wav2Vec2",
}


def task_class(name: str) -> "type[Task]":
    if name not in TASKS:
        raise BundleError(
            f"Unknown task {name!r}: this speechzoo has {', '.join(TASKS)}. "
            "If the bundle is newer, upgrade speechzoo."
        )
    task: type[Task] = getattr(importlib.import_module(f"speechzoo.tasks.{name}"), TASKS[name])
    return task
