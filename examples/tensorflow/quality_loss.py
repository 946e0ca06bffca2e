"""Train a filter against noise, with NISQA in the loss. Needs TensorFlow and nothing else.

    speechzoo savedmodel nisqa -o nisqa_tf
    python examples/tensorflow/quality_loss.py nisqa_tf speech.wav

The speech, a 16-bit WAV file, gets a high-pitched hiss. A small Keras model learns to remove it.
"""

import argparse

import keras
import tensorflow as tf

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("savedmodel")
parser.add_argument("speech")
parser.add_argument("--steps", type=int, default=40)
arguments = parser.parse_args()

keras.utils.set_random_seed(0)
nisqa = tf.saved_model.load(arguments.savedmodel)
speech, rate = tf.audio.decode_wav(tf.io.read_file(arguments.speech), desired_channels=1)
rate = tf.cast(rate, tf.int64)
clean = speech[None, : 3 * rate]  # [batch, samples, 1]
white = tf.random.normal(tf.shape(clean), stddev=0.01)
noisy = clean + white - tf.roll(white, 1, axis=1)


def mos(audio):
    batch, samples, _ = tf.unstack(tf.shape(audio, tf.int64))
    scores = nisqa(waveform=audio[:, :, 0], lengths=tf.fill([batch], samples), sample_rate=rate)
    return tf.reduce_mean(scores["scores"][:, 0])


def loss(target, output):
    # NISQA alone can be fooled by sounds that no listener likes, so stay near the target too.
    return -mos(output) + 100 * tf.reduce_mean(tf.square(output - target))


passes_all = keras.initializers.Constant(tf.one_hot(7, 15)[:, None, None].numpy())
layer = keras.layers.Conv1D(1, 15, padding="same", use_bias=False, kernel_initializer=passes_all)
model = keras.Sequential([keras.Input((None, 1)), layer])
model.compile(keras.optimizers.Adam(0.01), loss, jit_compile=False)

print(f"MOS before: {mos(model(noisy)):.2f}")
model.fit(noisy, clean, epochs=arguments.steps, verbose=0)
print(f"MOS after: {mos(model(noisy)):.2f}")
