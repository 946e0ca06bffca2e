"""What a Keras metric and a Keras loss need of a model that scores clips."""

import os

from speechzoo.bundle.location import Source
from speechzoo.errors import InputError
from speechzoo.tasks import Task
from speechzoo.tasks.quality.task import QualityModel
from speechzoo.tasks.registry import task_class
from speechzoo.tasks.resolver import ModelLoader, resolve


class ScoringModel:
    """A loaded model that offers a `Scorer`, for audio at one rate.

    It is one of `family` or, without that, any quality model.
    """

    def __init__(
        self,
        family: str | None,
        source: Source,
        sample_rate: int,
        revision: str | None,
        threads: int | None,
    ) -> None:
        location = resolve(source, revision)
        if family is not None:
            _check_family(source, location.outline.task, family)
        loader = ModelLoader(task_class(family) if family else QualityModel, location)
        self.task: Task = loader.load(threads)
        self.name = loader.name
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
