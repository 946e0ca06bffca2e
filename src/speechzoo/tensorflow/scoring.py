"""What a Keras metric and a Keras loss need of a model that scores clips."""

import os

from speechzoo.bundle.location import Source
from speechzoo.errors import InputError
from speechzoo.tasks import Task
from speechzoo.tasks.resolver import ModelLoader, resolve


class ScoringModel:
    """A loaded model of a `family` that offers a `Scorer`, for audio at one rate."""

    def __init__(
        self,
        family: str,
        source: Source,
        sample_rate: int,
        revision: str | None,
        threads: int | None,
    ) -> None:
        location = resolve(source, revision)
        _check_family(source, location.outline.task, family)
        self.task = ModelLoader(Task, location).load(threads)  # type: ignore[type-abstract]
        scorer = self.task.offer().scorer
        assert scorer is not None
        self.scorer = scorer
        self.fewest_samples = scorer.fewest_samples(sample_rate)
        self.sample_rate = int(sample_rate)
        self.threads = threads
        self.config = {
            "source": os.fspath(source),
            "sample_rate": self.sample_rate,
            "revision": revision,
        }
        """What a saved Keras model holds in place of the weights."""


def _check_family(source: Source, found: str, needed: str) -> None:
    if found != needed:
        raise InputError(
            '{source} is a {found} bundle, and this needs a {needed} one. Give "{needed}" for the '
            "released model.",
            source=source,
            found=found,
            needed=needed,
        )
