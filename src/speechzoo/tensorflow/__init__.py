"""The models inside TensorFlow, with no PyTorch.

`as_function` and `MeanNisqa` call onnxruntime from a TensorFlow graph. `as_module` and `save`
translate a bundle into TensorFlow's own operations, which gives gradients and a SavedModel.
"""

from speechzoo.errors import require

require("tensorflow", "tensorflow")
require("onnx", "tensorflow")

from speechzoo.tensorflow.metric import MeanNisqa  # noqa: E402
from speechzoo.tensorflow.native import as_module, save  # noqa: E402
from speechzoo.tensorflow.wrapper import as_function  # noqa: E402

__all__ = ["MeanNisqa", "as_function", "as_module", "save"]
