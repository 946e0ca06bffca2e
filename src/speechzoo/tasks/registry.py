"""The task classes. A manifest picks one by name from this fixed table, and can name no other."""

import importlib
from typing import Any

from speechzoo.errors import BundleError

# Each is imported when first needed, so that one model does not pay for the others' start-up.
TASKS = {
    "distill_mos": "DistillMos",
    "dnsmos": "Dnsmos",
    "generic": "Generic",
    "nisqa": "Nisqa",
    "silero_stt": "SileroStt",
    "silero_vad": "SileroVad",
    "stanza": "Stanza",
    "vocos": "Vocos",
    "wav2vec2": "Wav2Vec2",
    "whisper": "Whisper",
}


def task_class(name: str) -> type[Any]:
    """A subclass of `Task`, which cannot be named here because it imports this table."""
    if name not in TASKS:
        raise BundleError(
            f"Unknown task {name!r}: this speechzoo has {', '.join(TASKS)}. "
            "If the bundle is newer, upgrade speechzoo."
        )
    module = importlib.import_module(f"speechzoo.tasks.{name}.task")
    task: type[Any] = getattr(module, TASKS[name])
    return task
