"""ONNX's own node tests, for every operator in the table.

Each case that is valid at our opset gives ONNX's expected result, or is refused for a reason that
is listed here. None may give another result, or fail once it runs.
"""

import importlib
import pkgutil
import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case import node as node_cases

from speechzoo import ExportError
from speechzoo.tensorflow.operators import OPERATORS
from speechzoo.tensorflow.translation import OPSET, Translator

REFUSALS = [
    "BatchNormalization with training_mode",
    "Cast with to='bfloat16'",
    "Conv with auto_pad",
    "GatherND with batch_dims",
    "LSTM with (peepholes|direction='reverse')|the attribute layout of LSTM",
    "MaxPool with (2 outputs|auto_pad|ceil_mode|dilations|dimensions=3)",
    "Pad with (axes|mode='edge'|mode='wrap')",
    "Scatter(Elements|ND) with reduction",
]


def collect():
    """Importing a module of cases records them. To import all would take ten times as long."""
    wanted = {name.lower() for name in OPERATORS} | {"batchnorm", "instancenorm", "rangeop"}
    for module in pkgutil.iter_modules(node_cases.__path__):
        if module.name.replace("_", "") in wanted:
            importlib.import_module(f"{node_cases.__name__}.{module.name}")
    cases = {name: [] for name in OPERATORS}
    for case in node_cases._NodeTestCases:
        operator = case.model.graph.node[0].op_type
        if operator in cases and "_expanded" not in case.name and move_to_our_opset(case.model):
            cases[operator].append(case)
    return cases


def move_to_our_opset(model):
    """False for a case of types or attributes that our opset does not have, or of no tensors."""
    [opset] = model.opset_import
    opset.version = OPSET
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return all(value.type.HasField("tensor_type") for value in model.graph.input)


def arrays(values):
    return [
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
        for value in values
    ]


def run(case):
    [(inputs, _)] = case.data_sets
    feed = dict(zip((value.name for value in case.model.graph.input), arrays(inputs), strict=True))
    # The cases feed their axes, which an exporter writes as constants.
    axes = {name: feed.pop(name) for name in list(feed) if name == "axes"}
    results = Translator().translate(case.model, case.name, constants=axes)(**feed)
    return [results[value.name].numpy() for value in case.model.graph.output]


with np.errstate(all="ignore"):
    CASES = collect()


@pytest.mark.parametrize("operator", OPERATORS)
def test_onnxs_own_cases(operator):
    passed = 0
    for case in CASES[operator]:
        try:
            results = run(case)
        except ExportError as error:
            assert any(re.search(reason, str(error)) for reason in REFUSALS), error
            continue
        [(_, expected)] = case.data_sets
        for result, array in zip(results, arrays(expected), strict=True):
            assert (result.dtype, result.shape) == (array.dtype, array.shape), case.name
            np.testing.assert_allclose(result, array, case.rtol, case.atol, err_msg=case.name)
        passed += 1
    assert passed, f"none of {len(CASES[operator])} cases ran"
