"""Score audio files in a tf.data pipeline, and keep those that sound good enough.

python examples/tensorflow/score_dataset.py --model nisqa --least 3.5 recordings/*.wav
"""

import argparse

import tensorflow as tf

from speechzoo.tensorflow import as_function

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("files", nargs="+")
parser.add_argument("--model", default="nisqa", help="a NISQA bundle")
parser.add_argument("--least", type=float, default=0.0, help="the lowest MOS to keep")
arguments = parser.parse_args()

# The map runs several files at once, so each needs only one thread.
score = as_function(arguments.model, "score", threads=1)
dataset = (
    tf.data.Dataset.from_tensor_slices(arguments.files)
    .map(lambda path: (path, score(path)), num_parallel_calls=tf.data.AUTOTUNE)
    .filter(lambda path, scores: scores["mos"] >= arguments.least)
)
for path, scores in dataset.as_numpy_iterator():
    print(f"{scores['mos']:.4f}\t{path.decode()}")
