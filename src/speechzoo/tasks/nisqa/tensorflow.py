"""What NISQA offers to TensorFlow."""

import dataclasses

from speechzoo.tasks.nisqa.task import Nisqa
from speechzoo.tasks.offers import Offer, RecordMethod, Spec


def offer(model: Nisqa) -> Offer:
    scores = dict.fromkeys(model.outputs, Spec("float32"))
    return Offer({"score": RecordMethod(model.score, dataclasses.asdict, scores)})
