"""The models inside TensorFlow, with no PyTorch.

`as_function` and `MeanQuality` call onnxruntime from a TensorFlow graph. The rest translate a
bundle into TensorFlow's own operations, which gives gradients (`as_module`, `QualityLoss`), a
SavedModel (`save`) and a LiteRT file (`save_tflite`).
"""

from speechzoo.errors import require

require("tensorflow", "tensorflow")
require("onnx", "tensorflow")

from speechzoo.tensorflow.litert import LiteRtFile, save_tflite  # noqa: E402
from speechzoo.tensorflow.named import MeanNisqa, MeanQuality, NisqaLoss, QualityLoss  # noqa: E402
from speechzoo.tensorflow.native import as_module, save  # noqa: E402
from speechzoo.tensorflow.wrapper import as_function  # noqa: E402

__all__ = [
    "LiteRtFile",
    "MeanNisqa",
    "MeanQuality",
    "NisqaLoss",
    "QualityLoss",
    "as_function",
    "as_module",
    "save",
    "save_tflite",
]
