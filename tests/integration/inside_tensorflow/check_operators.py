"""Each translated operator against onnxruntime, with sizes that are unknown when it is traced."""

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from speechzoo import ExportError
from speechzoo.tensorflow.operators import OPERATORS
from speechzoo.tensorflow.translation import Translator

FAR = 2**63 - 1


class Fixed:
    """An initializer. Any other array is an input of the graph."""

    def __init__(self, value):
        self.value = np.asarray(value)


def normal(*shape):
    return np.random.default_rng([len(shape), *shape]).normal(size=shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def scalar(value):
    return np.array(value, np.float32 if isinstance(value, float) else np.int64)


def describe(name, array):
    """Floats have unknown sizes. Integers are often shapes, whose length must be known."""
    axes = [None] * array.ndim if array.dtype.kind == "f" else array.shape
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), axes)


def build(operator, *inputs, outputs=1, opset=18, **attributes):
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    pairs = list(zip(names, inputs, strict=True))
    feed = {name: value for name, value in pairs if isinstance(value, np.ndarray)}
    results = [f"y{index}" for index in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(operator, names, results, **attributes)],
        "one_node",
        [describe(name, array) for name, array in feed.items()],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(v.value, name) for name, v in pairs if isinstance(v, Fixed)],
    )
    return helper.make_model(
        graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)]
    ), feed


def assert_same(operator, *inputs, **attributes):
    model, feed = build(operator, *inputs, **attributes)
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    for value, array in zip(model.graph.output, expected, strict=True):
        value.CopyFrom(describe(value.name, array))
    results = Translator().translate(model, "the graph")(**feed)
    for index, array in enumerate(expected):
        np.testing.assert_allclose(results[f"y{index}"].numpy(), array, 1e-5, 1e-5, strict=True)


def running_sum():
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None]) for name in "sxty"]
    nodes = [
        helper.make_node("Add", ["s", "x"], ["t"]),
        helper.make_node("Constant", [], ["two"], value_float=2.0),
        helper.make_node("Mul", ["t", "two"], ["y"]),
    ]
    return helper.make_graph(nodes, "body", ports[:2], ports[2:])


X, ROW, IMAGE = normal(2, 3, 4), normal(4), normal(2, 4, 7, 6)
SIGNED = ints(-7, -1, 0, 7), ints(2, 3, -5, -2)
UNARY = ["Abs", "Cos", "Erf", "Exp", "Floor", "Identity", "Neg", "Reciprocal", "Relu", "Sigmoid"]
UNARY += ["Sin", "Tanh", "LeakyRelu", "Softmax", "LogSoftmax", "Transpose", "Shape"]
BINARY = ["Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Greater", "GreaterOrEqual", "Less"]
BINARY += ["LessOrEqual"]
REDUCTIONS = ["ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"]
CASES = [
    *((name, [X], {}) for name in UNARY),
    *((name, inputs, {}) for name in BINARY for inputs in ([X, X[0, 0]], SIGNED)),
    *((name, [X > 0, ROW > 0], {}) for name in ("And", "Or")),
    *((name, [X, Fixed([0, -1])], {"keepdims": keep}) for name in REDUCTIONS for keep in (0, 1)),
    *(("ReduceSum", [X], {"noop_with_empty_axes": noop}) for noop in (0, 1)),
    *(("Mod", SIGNED, {"fmod": fmod}) for fmod in (0, 1)),
    *(("MatMul", pair, {}) for pair in ([X, normal(4, 5)], [normal(5, 3), X], [X, ROW])),
    ("MatMul", [normal(3), X], {}),
    ("Not", [X > 0], {}),
    ("Log", [abs(X)], {}),
    ("Sqrt", [np.float32([0, 1e-20, 4, -1, np.nan, np.inf])], {}),
    ("Pow", [X, Fixed(2)], {}),
    ("Pow", [ints(4, 9, 2), np.float32([0.5, 1.5, -1])], {}),
    ("Pow", [ints(3, -1, 2, 1), ints(5, -3, -1, -2)], {}),
    ("Max", [X, ROW, -X], {}),
    ("Cast", [3 * X], {"to": TensorProto.INT64}),
    ("Cast", [ints(0, 2, -1)], {"to": TensorProto.BOOL}),
    ("Clip", [X, scalar(-0.5), scalar(0.2)], {}),
    ("Clip", [SIGNED[0], None, scalar(0)], {}),
    ("LeakyRelu", [X], {"alpha": 0.3}),
    ("Softmax", [X], {"axis": 1}),
    ("Where", [ROW > 0, X, scalar(0.5)], {}),
    ("Gemm", [normal(4, 3), normal(5, 4), normal(5)], {"transA": 1, "transB": 1}),
    ("LayerNormalization", [X, ROW, -ROW], {"epsilon": 0.1}),
    ("LayerNormalization", [X, X[0]], {"axis": 1}),
    ("InstanceNormalization", [IMAGE, ROW, -ROW], {"epsilon": 0.1}),
    ("BatchNormalization", [IMAGE, ROW, -ROW, 2 * ROW, abs(ROW)], {"epsilon": 0.1}),
    ("Shape", [X], {"start": 1, "end": -1}),
    ("ConstantOfShape", [ints(2, 3)], {}),
    ("ConstantOfShape", [ints(2, 0)], {"value": numpy_helper.from_array(ints(7))}),
    *(("Range", [scalar(5), scalar(end), Fixed(step)], {}) for end in (0, 9) for step in (2, -2)),
    *(("Range", [scalar(0.0), scalar(end), scalar(0.1)], {}) for end in (0.3, 0.6, 0.7, 1.0, 1.2)),
    ("Reshape", [X, ints(0, -1, 2, 1)], {}),
    ("Reshape", [X, Fixed([0, 12])], {}),
    ("Reshape", [X[:0], ints(5, 0)], {"allowzero": 1}),
    ("Expand", [X[:, :1], ints(5, 1, 3, 1)], {}),
    ("Squeeze", [X[:1, :, :1], Fixed([-1])], {}),
    ("Squeeze", [ints(3)], {}),
    ("Unsqueeze", [X, Fixed([-1, 0, 2])], {}),
    ("Transpose", [X], {"perm": [1, 2, 0]}),
    ("Concat", [X, -X], {"axis": -2}),
    ("Tile", [X, ints(2, 1, 3)], {}),
    ("Split", [X, ints(1, 3)], {"axis": -1, "outputs": 2}),
    ("Split", [normal(2, 7)], {"axis": 1, "num_outputs": 3, "outputs": 3}),
    ("Slice", [X, ints(1, -2), ints(FAR, -1)], {}),
    ("Pad", [X, ints(0, 2, 1, 0, 0, 3)], {"mode": "reflect"}),
    ("Pad", [X, ints(0, -1, 2, 1, 0, -3), scalar(1.5)], {}),
    ("Pad", [X, ints(0, 0, -1, 0, 0, 2)], {"mode": "reflect"}),
    *(("Gather", [X, np.int64([[-1, 0], [1, -2]])], {"axis": axis}) for axis in (0, 1, -1)),
    ("Gather", [SIGNED[0], scalar(-1)], {}),
    ("GatherElements", [X, np.int64([[[-1, 0], [3, 2]]])], {"axis": -1}),
    ("GatherND", [X, np.int64([[1, -1], [0, 2]])], {}),
    ("PRelu", [X, ROW], {}),
    ("ScatterND", [X, np.int64([[1, -1], [0, 2]]), normal(2, 4)], {}),
    ("ScatterElements", [X[0], np.int64([[-1, 0], [1, 2]]), normal(2, 2)], {"axis": 1}),
    ("Conv", [IMAGE, Fixed(normal(6, 2, 3, 2))], {"group": 2, "strides": [2, 1]}),
    ("Conv", [IMAGE, Fixed(normal(4, 1, 2, 3))], {"group": 4, "pads": [0, 1, 2, 3]}),
    ("MaxPool", [-abs(IMAGE)], {"kernel_shape": [2, 3], "strides": [2, 1], "pads": [0, 1, 1, 2]}),
    ("MaxPool", [X], {"kernel_shape": [2]}),
    ("LSTM", [X, Fixed(normal(1, 8, 4)), Fixed(normal(1, 8, 2))], {"hidden_size": 2}),
    ("Scan", [ROW, X[0]], {"body": running_sum(), "num_scan_inputs": 1, "outputs": 2}),
]


@pytest.mark.parametrize(("name", "inputs", "attributes"), CASES, ids=[case[0] for case in CASES])
def test_an_operator_gives_onnxruntimes_result(name, inputs, attributes):
    assert_same(name, *inputs, **attributes)


def test_every_operator_has_a_case():
    assert {name for name, *_ in CASES} == set(OPERATORS)


@given(
    start=st.integers(-10, 6),
    end=st.integers(-6, 6) | st.just(-FAR),
    step=st.sampled_from([-2, -1, 1, 3]),
    axis=st.sampled_from([2, -1]),
    kind=st.sampled_from([np.asarray, Fixed]),
)
@example(start=-10, end=-FAR, step=-1, axis=2, kind=Fixed)
@example(start=-10, end=-FAR, step=-1, axis=2, kind=np.asarray)
def test_slices(start, end, step, axis, kind):
    assert_same("Slice", X, kind([start]), kind([end]), Fixed([axis]), kind([step]))
    assert_same(
        "Slice", np.int64(9 * X), Fixed([start]), Fixed([end]), Fixed([axis]), Fixed([step])
    )


@given(
    group=st.sampled_from([1, 2, 4]),
    outputs=st.sampled_from([4, 8]),
    taps=st.integers(1, 4),
    stride=st.integers(1, 3),
    dilation=st.integers(1, 3),
    pads=st.lists(st.integers(0, 3), min_size=2, max_size=2),
)
def test_convolutions(group, outputs, taps, stride, dilation, pads):
    weights = Fixed(normal(outputs, 4 // group, taps)), Fixed(normal(outputs))
    options = {"group": group, "strides": [stride], "dilations": [dilation], "pads": pads}
    assert_same("Conv", normal(2, 4, 13), *weights, **options)


@pytest.mark.parametrize(("direction", "sides"), [("forward", 1), ("bidirectional", 2)])
def test_an_lstm_keeps_to_each_items_length(direction, sides):
    weights = [Fixed(normal(sides, *shape)) for shape in ([20, 4], [20, 5], [40])]
    lengths, state = np.int32([6, 1, 4]), normal(sides, 3, 5)
    options = {"direction": direction, "hidden_size": 5, "outputs": 3}
    assert_same("LSTM", normal(6, 3, 4), *weights, lengths, state, -2 * state, **options)


def test_the_square_root_has_a_gradient_at_zero():
    x = tf.constant([0.0, 4.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = OPERATORS["Sqrt"](x)
    assert tape.gradient(y, x).numpy().tolist() == [0, 0.25]


@pytest.mark.parametrize(("group", "stride"), [(1, 1), (2, 2), (4, 1)])
def test_a_dilated_convolution_has_its_gradient(group, stride):
    options = {"group": group, "strides": [stride], "dilations": [3], "pads": [1, 2]}
    model, feed = build("Conv", normal(2, 4, 13), Fixed(normal(4, 4 // group, 3)), **options)
    model.graph.output[0].CopyFrom(describe("y0", X))
    convolve, x = Translator().translate(model, "the graph"), tf.constant(feed["x0"])
    with tf.GradientTape() as tape:
        tape.watch(x)
        total = tf.reduce_sum(convolve(x)["y0"] ** 2) / 2
    direction = normal(2, 13, 4).transpose(0, 2, 1)
    slope = tf.reduce_sum(convolve(x)["y0"] * convolve(direction)["y0"])  # as it is linear
    assert np.sum(tape.gradient(total, x) * direction) == pytest.approx(float(slope), rel=1e-4)


def test_a_layer_norm_in_float16_takes_its_statistics_in_float32():
    x = np.float16([[-900, -300, 300, 900]])  # whose squares float16 cannot hold
    model, feed = build("LayerNormalization", x, Fixed(np.ones(4, np.float16)), stash_type=1)
    model.graph.output[0].CopyFrom(describe("y0", x))
    result = Translator().translate(model, "the graph")(**feed)["y0"].numpy()
    np.testing.assert_allclose(result, np.float16([[-3, -1, 1, 3] / np.sqrt(5)]), 1e-3, strict=True)


def test_gathernd_with_a_dynamic_last_axis_is_refused():
    model, _ = build("GatherND", X, np.int64([[1], [-1]]))
    model.graph.input[1].type.tensor_type.shape.dim[1].dim_param = "depth"
    with pytest.raises(ExportError, match="GatherND with a dynamic last axis"):
        Translator().translate(model, "the graph")


def looping_over(node):
    body = running_sum()
    body.node[0].CopyFrom(node)
    return {"body": body, "num_scan_inputs": 1, "outputs": 2}


LSTM = [X, Fixed(normal(1, 8, 4)), Fixed(normal(1, 8, 2))]


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "named"),
    [
        ("Einsum", [X], {"equation": "ijk->i"}, "the operator Einsum"),
        ("Relu", [X], {"domain": "com.example"}, "the operator Relu"),
        ("Relu", [X], {"opset": 11}, "opset 11"),
        ("Scan", [ROW, X[0]], looping_over(helper.make_node("Atan", "s", "t")), "operator Atan"),
        ("LSTM", LSTM, {"hidden_size": 2, "clip": 1.0}, "the attribute clip of LSTM"),
        ("LSTM", LSTM, {"hidden_size": 2, "direction": "reverse"}, "LSTM with direction='reverse'"),
        ("LSTM", [*LSTM, *[None] * 4, normal(1, 6)], {"hidden_size": 2}, "LSTM with peepholes"),
        ("Add", [X, ints(1)], {}, "Add as used here"),
        ("Pad", [X, ints(0, 0, 1, 0, 0, 1)], {"mode": "edge"}, "Pad with mode='edge'"),
        ("MaxPool", [X], {"kernel_shape": [2], "ceil_mode": 1}, "MaxPool with ceil_mode=1"),
        ("MaxPool", [X], {"kernel_shape": [2], "outputs": 2}, "MaxPool with 2 outputs"),
        ("Conv", [X, Fixed(normal(1, 3, 2))], {"auto_pad": "SAME_UPPER"}, "auto_pad='SAME_UPPER'"),
        ("ReduceSum", [X, ints(1)], {}, "ReduceSum with axes computed at run time"),
        ("Squeeze", [X[:1]], {}, "Squeeze with no axes"),
    ],
)
def test_anything_else_is_refused_by_name(name, inputs, attributes, named):
    model, _ = build(name, *inputs, **attributes)
    with pytest.raises(ExportError, match=f"^the graph has no .*{named}.*as_function"):
        Translator().translate(model, "the graph")
