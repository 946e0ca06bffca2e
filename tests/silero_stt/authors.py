"""A small model with the interface of Silero's own ONNX files, and Silero's way to run one."""

import json
import string
import warnings

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

from speechzoo_conversion.silero_stt.reference import _import_utilities

LABELS = ["_", "th", "sch", *string.ascii_lowercase, "ü", "ї", "2", " "]
LABELS_FILE = json.dumps(LABELS, ensure_ascii=False).encode()


def authors_model(seed=0, *, axes=("batch", "samples"), output="output", last="Softmax", opset=12):
    """Log magnitudes at 25 frames a second, less their mean over the clip, to `LABELS`."""
    random = np.random.default_rng(seed)
    bias = np.zeros(len(LABELS))
    bias[[0, -2, -1]] = 9, 3, 9  # blanks, repeats and spaces must all occur
    weights = {
        "shape": np.int64([0, 1, -1]),
        "filters": random.normal(size=(16, 1, 320)).astype("float32"),
        "floor": np.float32(0.01),
        "letters": random.normal(size=(len(LABELS), 16, 1)).astype("float32"),
        "bias": bias.astype("float32"),
    }
    node = helper.make_node
    nodes = [
        node("Reshape", ["input", "shape"], ["mono"]),
        node("Conv", ["mono", "filters"], ["bands"], strides=[640]),
        node("Abs", ["bands"], ["magnitudes"]),
        node("Add", ["magnitudes", "floor"], ["raised"]),
        node("Log", ["raised"], ["logs"]),
        node("ReduceMean", ["logs"], ["mean"], axes=[2]),
        node("Sub", ["logs", "mean"], ["features"]),
        node("Conv", ["features", "letters", "bias"], ["scores"]),
        node("Transpose", ["scores"], ["frames"], perm=[0, 2, 1]),
        node(last, ["frames"], [output], axis=2),
    ]
    graph = helper.make_graph(
        nodes,
        "stt",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, axes)],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, [None, None, len(LABELS)])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()],
    )
    return helper.make_model(graph, ir_version=6, opset_imports=[helper.make_opsetid("", opset)])


def sileros_answer(model, clip):
    """The probabilities, text and timed words that Silero's ONNX example gives."""
    utils = _import_utilities()
    batch = utils.prepare_model_input([torch.from_numpy(clip)]).numpy()
    probabilities = onnxruntime.InferenceSession(model).run(None, {"input": batch})[0][0]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", 'Token "2"')
        text, words = utils.Decoder(LABELS)(torch.tensor(probabilities), batch.size / 16000, True)
    return probabilities, text, [(w["word"], w["start_ts"], w["end_ts"]) for w in words]
