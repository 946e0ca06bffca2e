"""Sounds that are no speech."""

import numpy as np

RATE = 16000


def hiss(seconds, level=1e-3):
    return np.random.default_rng(0).normal(0, level, round(seconds * RATE))


def music(seconds):
    time = np.arange(RATE * 2 // 5) / RATE
    pitches = 220 * 2 ** (np.random.default_rng(0).integers(0, 13, 50) / 12)
    notes = [
        sum(np.sin(2 * np.pi * k * pitch * time) / k for k in range(1, 6)) for pitch in pitches
    ]
    return np.ravel(0.2 * np.array(notes) * np.exp(-3 * time))[: round(seconds * RATE)]
