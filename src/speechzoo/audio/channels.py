"""What a recording's channels hold: one sound, or different talkers."""

import numpy as np

from speechzoo.audio.decoder import Decoder


def survey(decoder: Decoder) -> list[int | None]:
    """The channels to read, one after the other. None stands for their mean."""
    if decoder.channels == 1:
        return [None]
    products = np.zeros((decoder.channels, decoder.channels))
    size = decoder.sample_rate // 10
    leads = np.zeros(decoder.channels)
    for chunk in decoder.chunks(size):
        wide = np.nan_to_num(chunk.astype(np.float64), posinf=0, neginf=0)
        products += wide.T @ wide
        energy = np.sort((wide**2).sum(axis=0))
        if energy[-1] > max(30 * energy[-2], 1e-5 * size):
            leads[(wide**2).sum(axis=0).argmax()] += 1
    if products.sum() < 0.2 * products.trace():
        return [int(products.diagonal().argmax())]
    talkers: list[int | None] = [int(each) for each in np.flatnonzero(leads >= 2)]
    return talkers if len(talkers) > 1 else [None]
