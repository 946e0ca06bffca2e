"""Export one layer and run it on onnxruntime."""

import onnxruntime
import torch

from speechzoo_models.graph import GraphSpec, Input, Output
from speechzoo_pipeline.graphs import export_graph


def exported(module, path, inputs, outputs):
    """`inputs` maps names to (example, axes), `outputs` to axes. Gives tensors -> [tensors]."""
    spec = GraphSpec(
        "model",
        module.eval(),
        [Input(name, example, axes) for name, (example, axes) in inputs.items()],
        [Output(name, axes) for name, axes in outputs.items()],
    )
    export_graph(spec, path)
    session = onnxruntime.InferenceSession(path)

    def run(*tensors):
        feed = {name: tensor.numpy() for name, tensor in zip(inputs, tensors, strict=True)}
        return [torch.from_numpy(result) for result in session.run(None, feed)]

    return run
