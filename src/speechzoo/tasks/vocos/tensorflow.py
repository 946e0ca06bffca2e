"""What Vocos offers to TensorFlow."""

from speechzoo.tasks.offers import ArrayMethod, Offer
from speechzoo.tasks.vocos.task import Vocos


def offer(model: Vocos) -> Offer:
    return Offer(
        {
            "features": ArrayMethod(model.features, (model.settings.input_channels, None)),
            "resynthesize": ArrayMethod(model.resynthesize, (None,)),
        }
    )
