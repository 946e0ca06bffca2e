"""torchaudio, for the originals that need it."""

import importlib
import sys
from types import ModuleType

from speechzoo.errors import require

__all__ = ["import_torchaudio"]


def import_torchaudio() -> ModuleType:
    """Import torchaudio, without its compiled part if that does not load.

    The wheels on PyPI link CUDA libraries, which a CPU build of torch lacks. The originals use
    only its Python code, so an empty module in its place changes no arithmetic.
    """
    try:
        return require("torchaudio", "reference")
    except (OSError, RuntimeError):
        for name in [name for name in sys.modules if name.split(".")[0] == "torchaudio"]:
            del sys.modules[name]
    empty = ModuleType("torchaudio._extension")
    vars(empty).update(_IS_TORCHAUDIO_EXT_AVAILABLE=False, fail_if_no_align=lambda item: item)
    sys.modules[empty.__name__] = empty
    return importlib.import_module("torchaudio")
