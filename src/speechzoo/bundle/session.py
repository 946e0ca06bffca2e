"""Running a bundle's graphs on onnxruntime."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import GraphInfo, Port
from speechzoo.errors import BundleError, InputError, ProviderError, first_line

CPU = "CPUExecutionProvider"
Provider = str | tuple[str, Mapping[str, object]]
Providers = Provider | Sequence[Provider] | None
"""onnxruntime execution providers, as names or `(name, options)` pairs. None is the CPU."""

Array = NDArray[Any]
"""What a graph takes or gives. Its type is stated by the manifest, and unknown to a checker."""

SessionOptions = Any
"""`onnxruntime.SessionOptions`, which is untyped."""


class Graph(Protocol):
    """Named arrays in, named arrays out."""

    def run(self, /, **arrays: ArrayLike) -> dict[str, Array]: ...


Backend = Callable[[str], Graph]
"""Opens a bundle's graph by name. A task runs the same on onnxruntime, PyTorch or TensorFlow."""


def keep_layer_norms_unfused(options: SessionOptions) -> None:
    """onnxruntime fuses a sum and a layer norm into an operator that is slower than the two."""
    key = "optimization.disable_specified_optimizers"
    options.add_session_config_entry(key, "SkipLayerNormFusion")


def prepare_inputs(info: GraphInfo, arrays: Mapping[str, ArrayLike]) -> dict[str, Array]:
    """The arrays in the graph's order and types."""
    if arrays.keys() != {port.name for port in info.inputs}:
        raise InputError(
            f"{info.file} takes {'; '.join(map(str, info.inputs))}, "
            f"but was given {', '.join(arrays) or 'nothing'}."
        )
    return {port.name: _cast(port, arrays[port.name]) for port in info.inputs}


def _cast(port: Port, value: ArrayLike) -> Array:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"Expected {port}, but got rows of unequal length. Pad them.") from error
    if array.ndim != len(port.axes):
        raise InputError(f"Expected {port}, but got shape {list(array.shape)}.")
    if array.dtype == port.dtype:
        return array
    if not np.can_cast(array.dtype, port.dtype, "same_kind"):
        raise InputError(f"Expected {port}, but got {array.dtype}. Convert it first.")
    return array.astype(port.dtype)


class OnnxGraph:
    """One onnxruntime session. ``run`` may be called from several threads at once."""

    def __init__(self, session: Any, info: GraphInfo) -> None:
        self.session = session
        self._info = info
        self._outputs = [port.name for port in info.outputs]

    def run(self, /, **arrays: ArrayLike) -> dict[str, Array]:
        feed = prepare_inputs(self._info, arrays)
        try:
            results = self.session.run(self._outputs, feed)
        except Exception as error:  # onnxruntime's errors share no narrower base
            shapes = ", ".join(f"{name} {list(array.shape)}" for name, array in feed.items())
            raise InputError(
                f"{self._info.file} could not run on {shapes}: {first_line(error)}."
            ) from error
        return dict(zip(self._outputs, results, strict=True))


class OnnxBackend:
    """Opens graphs on exactly the requested providers: there is no silent fall back to the CPU."""

    def __init__(
        self,
        bundle: Bundle,
        threads: int | None = None,
        providers: Providers = None,
        tune: Callable[[SessionOptions, str], None] | None = None,
    ) -> None:
        import onnxruntime

        if threads is not None and (not isinstance(threads, Integral) or threads < 1):
            raise InputError(f"threads must be 1 or more, or None for all cores; got {threads!r}.")
        self._bundle, self._tune = bundle, tune
        self.threads = threads
        self.providers = _as_pairs(providers or CPU)
        available = onnxruntime.get_available_providers()
        for name, _ in self.providers:
            if name not in available:
                raise ProviderError(
                    f"This onnxruntime has no {name}; it offers {', '.join(available)}. Choose "
                    "one of those, or install a build that has it (onnxruntime-gpu for CUDA)."
                )

    def __call__(self, name: str) -> OnnxGraph:
        import onnxruntime

        info = self._bundle.manifest.graphs[name]
        path = self._bundle.path(info.file)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(self.threads or 0)
        options.log_severity_level = 4  # failures arrive as exceptions; do not print them too
        if self._tune:
            self._tune(options, name)
        wanted = [provider for provider, _ in self.providers]
        try:
            session = onnxruntime.InferenceSession(
                str(path), options, providers=self.providers, enable_fallback=False
            )
        except Exception as error:
            kind = BundleError if wanted == [CPU] else ProviderError
            raise kind(
                f"onnxruntime {onnxruntime.__version__} cannot load {path} on "
                f"{', '.join(wanted)}: {first_line(error)}. Upgrade onnxruntime, or export again."
            ) from error
        if missing := [provider for provider in wanted if provider not in session.get_providers()]:
            raise ProviderError(
                f"onnxruntime could not start {', '.join(missing)}. Check its drivers and "
                "libraries, or leave out the providers to run on the CPU."
            )
        session.disable_fallback()
        return OnnxGraph(session, info)


def _as_pairs(providers: Provider | Sequence[Provider]) -> list[tuple[str, dict[str, object]]]:
    is_one = isinstance(providers, str) or isinstance(providers[-1], Mapping)
    listed = cast(Sequence[Provider], [providers] if is_one else providers)
    return [(item, {}) if isinstance(item, str) else (item[0], dict(item[1])) for item in listed]
