"""A bundle on onnxruntime, callable from `tf.data` and `tf.function`."""

import inspect

import tensorflow as tf

from speechzoo.bundle.location import Source
from speechzoo.bundle.manifest import MAIN_GRAPH, Port
from speechzoo.bundle.providers import Providers
from speechzoo.bundle.session import Array
from speechzoo.errors import InputError
from speechzoo.tasks import Task
from speechzoo.tasks.offers import Values
from speechzoo.tensorflow.callback import Tensors, call
from speechzoo.tensorflow.methods import Function, method_function

_OPTIONAL = ("lengths", "state")


def as_function(
    source: Source,
    method: str | None = None,
    *,
    graph: str | None = None,
    revision: str | None = None,
    threads: int | None = None,
    providers: Providers = None,
) -> Function:
    """Wrap a bundle as a function of tensors, whose results have their static shapes.

    By default it runs the main graph on a batch: the graph's inputs, by position or by name, to a
    dictionary of its outputs. Without `lengths` every item is whole; without `state` it is zeros.
    A bundle that has no main graph runs its first method.

    The function calls back into Python, so it has no gradient and can be neither compiled by XLA
    nor saved. `as_module` and `save` give the first and the last.

    Args:
        method: Run this method of the task instead, such as `"score"` or `"transcribe"`, on one
            path, one file's contents, or one waveform and its rate.
        graph: Run this graph of the bundle instead.

    The other arguments are those of `speechzoo.load`.
    """
    if method is not None and graph is not None:
        raise InputError("Give `method` or `graph`, not both.", option="method")
    model = Task.load(source, revision, threads, providers)
    manifest = model.bundle.manifest
    methods = model.offer().methods
    if method is None and graph is None and MAIN_GRAPH not in manifest.graphs:
        method = next(iter(methods), None)
    if method is None:
        return graph_function(model, graph or MAIN_GRAPH)
    if method not in methods:
        raise InputError(
            f"A {manifest.task} bundle has no method {method!r} in TensorFlow, only "
            f"{', '.join(methods) or 'its graph'}. Leave it out to run the graph."
        )
    return method_function(methods[method])


def graph_function(model: Task, name: str = MAIN_GRAPH) -> Function:
    """One of a loaded model's graphs as a function of tensors."""
    graph, info = model.graph(name), model.bundle.manifest.graphs[name]
    names = [port.name for port in info.inputs]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind, default=None) for name in names])
    usage = f"This graph takes {'; '.join(map(str, info.inputs))}"

    def run(*arrays: Array) -> Values:
        return graph.run(**dict(zip(names, arrays, strict=True)))

    def function(*args: tf.Tensor, **kwargs: tf.Tensor) -> Tensors:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise InputError(f"{usage}. The call does not fit: {error}.") from error
        inputs: list[tf.Tensor] = []
        sizes: dict[str | int, int] = {}  # of the named axes, where the inputs fix them
        for port in info.inputs:
            if given.get(port.name) is not None:
                inputs.append(_convert(port, given[port.name]))
            elif inputs and port.name in _OPTIONAL and port.axes[:1] == ["batch"]:
                inputs.append(_default(port, inputs[0]))
            else:
                raise InputError(f"{usage}. Pass {port.name}= too.")
            pairs = zip(port.axes, inputs[-1].shape, strict=True)
            sizes |= {axis: size for axis, size in pairs if size is not None}
        specs = {port.name: _spec(port, sizes) for port in info.outputs}
        return call(run, inputs, specs)

    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _spec(port: Port, sizes: dict[str | int, int]) -> tf.TensorSpec:
    shape = [axis if isinstance(axis, int) else sizes.get(axis) for axis in port.axes]
    return tf.TensorSpec(shape, port.dtype)


def _convert(port: Port, value: tf.Tensor) -> tf.Tensor:
    """Cast to another width, but not from integer samples, whose scale is not the graph's."""
    spec = _spec(port, {})
    tensor = tf.convert_to_tensor(value)
    kinds = [(dtype.is_floating, dtype.is_integer) for dtype in (tensor.dtype, spec.dtype)]
    if kinds[0] != kinds[1] or not spec.shape.is_compatible_with(tensor.shape):
        raise InputError(
            f"Expected {port}, but got {tensor.dtype.name} of shape {tensor.shape}. Convert it, "
            "or for one file or clip choose a method: as_function(source, method)."
        )
    return tf.ensure_shape(tf.cast(tensor, spec.dtype), spec.shape)


def _default(port: Port, first: tf.Tensor) -> tf.Tensor:
    shape = tf.shape(first, tf.int64)
    if port.name == "lengths":
        return tf.fill(shape[:1], tf.cast(shape[-1], port.dtype))
    return tf.zeros([shape[0], *port.axes[1:]], port.dtype)
