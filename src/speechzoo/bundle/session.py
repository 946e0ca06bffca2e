"""Running a bundle's graphs on onnxruntime."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import GraphInfo, Port
from speechzoo.bundle.providers import CPU, Providers, how_to_start, prepare_providers
from speechzoo.errors import BundleError, InputError, ProviderError, SpeechZooError, first_line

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
        self.has_run = False
        self._info = info
        self._outputs = [port.name for port in info.outputs]

    def run(self, /, **arrays: ArrayLike) -> dict[str, Array]:
        feed = prepare_inputs(self._info, arrays)
        try:
            results = self.session.run(self._outputs, feed)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise self._failure(feed, error) from error
        self.has_run = True
        return dict(zip(self._outputs, results, strict=True))

    def bind(self, /, **arrays: Array) -> Callable[[], None] | None:
        """A run that reads these inputs and fills these outputs in place, for many tiny calls.

        It is for one thread at a time. None on an accelerator, which would copy the inputs now.
        """
        from onnxruntime import OrtValue

        if self.session.get_providers() != [CPU]:
            return None
        binding = self.session.io_binding()
        for name, array in arrays.items():
            bind = (
                binding.bind_ortvalue_output
                if name in self._outputs
                else binding.bind_ortvalue_input
            )
            bind(name, OrtValue.ortvalue_from_numpy(array))

        def run() -> None:
            try:
                self.session.run_with_iobinding(binding)
            except Exception as error:
                raise self._failure(arrays, error) from error  # This also keeps the arrays alive.

        return run

    def _failure(self, feed: Mapping[str, Array], error: Exception) -> SpeechZooError:
        shapes = ", ".join(f"{name} {list(array.shape)}" for name, array in feed.items())
        text = f"{self._info.file} could not run on {shapes}: {first_line(error)}."
        provider = self.session.get_providers()[0]
        if provider == CPU or type(error).__name__ == "InvalidArgument":
            return InputError(text)
        return ProviderError(f"{text} That was on {provider}. Try it on the CPU.")


class OnnxBackend:
    """Opens graphs on exactly the requested providers: there is no silent fall back to the CPU."""

    def __init__(
        self,
        bundle: Bundle,
        threads: int | None = None,
        providers: Providers = None,
        tune: Callable[[SessionOptions, str], None] | None = None,
    ) -> None:
        if threads is not None and (not isinstance(threads, Integral) or threads < 1):
            raise InputError(f"threads must be 1 or more, or None for all cores; got {threads!r}.")
        self._bundle, self._tune = bundle, tune
        self.threads = threads
        self.providers = prepare_providers(providers)
        self.names = [name for name, _ in self.providers]

    @property
    def title(self) -> str:
        import onnxruntime

        return f"onnxruntime {onnxruntime.__version__} ({', '.join(self.names)})"

    def open_all(self) -> dict[str, OnnxGraph]:
        return {name: self(name) for name in self._bundle.manifest.graphs}

    def __call__(self, name: str) -> OnnxGraph:
        import onnxruntime

        info = self._bundle.manifest.graphs[name]
        path = self._bundle.path(info.file)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(self.threads or 0)
        options.log_severity_level = 4  # failures arrive as exceptions; do not print them too
        if self._tune:
            self._tune(options, name)
        try:
            session = onnxruntime.InferenceSession(
                str(path), options, providers=self.providers, enable_fallback=False
            )
        except Exception as error:
            cause = f"{self.title} cannot load {path}: {first_line(error)}."
            if self.names == [CPU]:
                raise BundleError(f"{cause} Upgrade onnxruntime, or export again.") from error
            raise ProviderError(f"{cause} {how_to_start(self.names)}") from error
        if missing := [each for each in self.names if each not in session.get_providers()]:
            cause = f"onnxruntime could not start {', '.join(missing)}."
            raise ProviderError(f"{cause} {how_to_start(missing)}")
        session.disable_fallback()
        return OnnxGraph(session, info)
