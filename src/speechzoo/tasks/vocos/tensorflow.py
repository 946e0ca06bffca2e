"""What Vocos offers to TensorFlow."""

from speechzoo.bundle import MAIN_GRAPH
from speechzoo.tasks.offers import ArrayMethod, Offer
from speechzoo.tasks.vocos.task import Vocos


def offer(model: Vocos) -> Offer:
    features, *_ = model.bundle.manifest.graphs[MAIN_GRAPH].inputs
    _, channels, _ = features.axes
    shape = (channels if isinstance(channels, int) else None, None)
    return Offer(
        {
            "features": ArrayMethod(model.features, shape),
            "resynthesize": ArrayMethod(model.resynthesize, (None,)),
        }
    )
