"""The ONNX operators of the zoo's graphs, as TensorFlow functions, at opset 18.

A function takes the node's inputs by position, with None for an absent one, and its attributes by
keyword. Its signature is thus the list of attributes that it understands; any other is refused.
Tensors keep ONNX's layout throughout.
"""

from speechzoo.tensorflow.operators import arithmetic, convolution, indexing, loops
from speechzoo.tensorflow.operators.common import Operator

OPERATORS: dict[str, Operator] = {
    **arithmetic.OPERATORS,
    **convolution.OPERATORS,
    **indexing.OPERATORS,
    **loops.OPERATORS,
}
