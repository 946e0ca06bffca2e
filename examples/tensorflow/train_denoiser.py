"""Train a small denoiser with NISQA in its loss, and score it on speech that it has not heard.

    python examples/tensorflow/train_denoiser.py [speech.wav]

The network scales each bin of the spectrogram. It needs no GPU.
"""

import argparse

import keras
import numpy as np
import tensorflow as tf

from speechzoo.audio import builtin_speech, read_audio, resample
from speechzoo.tensorflow import NisqaLoss, as_function

RATE, FRAME, HOP = 16000, 512, 128
CLIP = 125 * HOP  # one second, in whole hops
NOISE = 0.01

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("speech", nargs="?", default=builtin_speech(), help="clean, 3 s or more")
parser.add_argument("--model", default="nisqa", help="a NISQA bundle")
parser.add_argument("--steps", type=int, default=100)
arguments = parser.parse_args()
keras.utils.set_random_seed(0)
random = np.random.default_rng(0)


class Denoiser(keras.Model):
    """`[batch, samples]` in and out. A bin's gain follows from the levels around it."""

    def __init__(self):
        super().__init__()
        self.hidden = keras.layers.Conv2D(8, 5, padding="same", activation="relu")
        self.gain = keras.layers.Conv2D(1, 3, padding="same", activation="sigmoid")

    def call(self, audio):
        padded = tf.pad(audio, [[0, 0], [FRAME, FRAME]])
        spectrum = tf.signal.stft(padded, FRAME, HOP)
        levels = tf.math.log(tf.abs(spectrum) + 1e-2) + 1
        gains = self.gain(self.hidden(levels[..., None]))[..., 0]
        window = tf.signal.inverse_stft_window_fn(HOP)
        spectrum *= tf.complex(gains, 0.0)
        return tf.signal.inverse_stft(spectrum, FRAME, HOP, window_fn=window)[:, FRAME:-FRAME]


def add_noise(clean):
    return clean + random.normal(0, NOISE, clean.shape).astype(np.float32)


def loss(clean, output):
    """NISQA alone can be fooled by sounds that no listener likes, so stay near the speech too."""
    error = tf.reduce_mean(tf.square(output - clean)) / NOISE**2
    return nisqa_loss(clean, output) + tf.math.log(error)


def report(name, audio):
    snr = 10 * np.log10(np.sum(np.square(unheard)) / np.sum(np.square(audio - unheard)))
    print(f"{name}: MOS {score(audio, RATE)['mos']:.2f}, SNR {snr:.1f} dB")


nisqa_loss, score = NisqaLoss(arguments.model, RATE), as_function(arguments.model, "score")
recording = read_audio(arguments.speech)
speech = resample(recording.samples, recording.sample_rate, RATE)
unheard, training = speech[: 2 * CLIP], speech[2 * CLIP :]
starts = random.integers(0, len(training) - CLIP + 1, 2 * arguments.steps)
clean = np.stack([training[start : start + CLIP] for start in starts])

model = Denoiser()
model.compile(keras.optimizers.Adam(0.01), loss, jit_compile=False)
model.fit(add_noise(clean), clean, batch_size=2, verbose=0)

noisy = add_noise(unheard)
report("noisy", noisy)
report("denoised", model(noisy[None])[0].numpy())
