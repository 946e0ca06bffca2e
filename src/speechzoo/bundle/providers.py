"""onnxruntime's execution providers: from what a user asks for to what a session is given."""

import contextlib
import functools
import os
import re
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import cast

from speechzoo.errors import OptionError, ProviderError

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
TENSORRT = "TensorrtExecutionProvider"
_INSTALL_CUDA = (  # Both packages own the same folder, so neither survives the other's removal.
    'run `pip uninstall -y onnxruntime onnxruntime-gpu`, then `pip install "onnxruntime-gpu'
    '[cuda,cudnn]"`'
)

Provider = str | tuple[str, Mapping[str, object]]
Providers = Provider | Sequence[Provider] | None
"""Short or full names, `NAME:KEY=VALUE,...` or `(name, options)` pairs. None is the CPU."""

Pairs = list[tuple[str, dict[str, object]]]

_SHORTCUTS = ("use_tf32", "trt_fp16_enable", "trt_bf16_enable", "trt_int8_enable")
_NEXT_OPTION = re.compile(r",\s*(?=\w+=)")  # A value may hold commas.
_FIRST_WITH_USE_TF32 = (1, 18)
_preloading = threading.Lock()


def is_accelerated(providers: Providers) -> bool:
    """Whether any is not the CPU's. This machine need not have them."""
    return any(_short(name) != "cpu" for name, _ in _as_pairs(providers))


def shortcuts(providers: Providers) -> list[str]:
    """The options by which the user asked for less precise arithmetic."""
    stated = [item for _, options in _as_pairs(providers) for item in options.items()]
    return [key for key, value in stated if key in _SHORTCUTS and _is_on(value)]


def without_shortcuts(providers: Providers) -> Pairs:
    return [
        (name, {key: value for key, value in options.items() if key not in _SHORTCUTS})
        for name, options in _as_pairs(providers)
    ]


def prepare_providers(providers: Providers) -> Pairs:
    """What a session takes: full names, with TF32 off. Their libraries are loaded on the way."""
    chosen = [(_full_name(name), options) for name, options in _as_pairs(providers)]
    for name, options in chosen:
        if name in (CUDA, TENSORRT):
            _turn_tf32_off(name, options)
            with _preloading:
                _preload_cuda()
    return chosen


def how_to_start(names: Sequence[str]) -> str:
    """The next step, when providers that onnxruntime offers do not start."""
    step = "Check the provider's options, driver and libraries, or leave it out to run on the CPU."
    if CUDA not in names:
        return step
    return f"{step} `nvidia-smi -L` must list a card. For CUDA and cuDNN, {_INSTALL_CUDA}."


def _as_pairs(providers: Providers) -> Pairs:
    providers = providers or CPU
    is_one = isinstance(providers, str) or isinstance(providers[-1], Mapping)
    listed = cast(Sequence[Provider], [providers] if is_one else providers)
    pairs = [_parse(item) if isinstance(item, str) else (item[0], dict(item[1])) for item in listed]
    if len({_short(name) for name, _ in pairs}) < len(pairs):
        raise OptionError("A provider is named twice. For several devices, start a run on each.")
    return pairs


def _parse(text: str) -> tuple[str, dict[str, object]]:
    name, _, stated = text.partition(":")
    if stated.isdecimal():  # `cuda:1`, as in PyTorch
        return name, {"device_id": stated}
    options = [item.partition("=") for item in _NEXT_OPTION.split(stated) if item]
    if not name.isalnum() or not all(key.isidentifier() and value for key, _, value in options):
        raise OptionError(
            f"{text!r} is not a provider. Write NAME, NAME:DEVICE or NAME:KEY=VALUE,KEY=VALUE, "
            "such as cuda:device_id=1,use_tf32=1."
        )
    return name, {key: value for key, _, value in options}


def _short(name: str) -> str:
    return name.lower().removesuffix("executionprovider")


def _is_on(value: object) -> bool:
    return str(value).lower() not in ("0", "false")


def _full_name(name: str) -> str:
    import onnxruntime

    offered: dict[str, str] = {_short(each): each for each in onnxruntime.get_available_providers()}
    if _short(name) in offered:
        return offered[_short(name)]
    is_nvidia = _short(name) in (_short(CUDA), _short(TENSORRT))
    step = f"To get it, {_INSTALL_CUDA}" if is_nvidia else "Or install a build that has it"
    raise ProviderError(f"This onnxruntime has no {name}. Choose {' or '.join(offered)}. {step}.")


def _turn_tf32_off(name: str, options: dict[str, object]) -> None:
    """Unless told not to, NVIDIA's cards round what they multiply to 10 bits."""
    import onnxruntime

    version = tuple(map(int, onnxruntime.__version__.split(".")[:2]))
    if name == CUDA and version >= _FIRST_WITH_USE_TF32:
        options.setdefault("use_tf32", 0)
    else:  # There is only NVIDIA's own switch, which holds for the whole process.
        os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")


@functools.cache
def _preload_cuda() -> None:
    """The system does not search where pip puts CUDA and cuDNN."""
    import onnxruntime

    if hasattr(onnxruntime, "preload_dlls"):  # from 1.21
        with contextlib.redirect_stdout(sys.stderr):  # It prints what it does not find.
            onnxruntime.preload_dlls()
