"""Opening TorchScript files, and replaying their graphs so that they can be exported.

This package knows no family. References import it too, so the interpreter in `replay`, which
needs our layers, is not imported here.
"""

from speechzoo_conversion.torchscript.files import as_written, load_script

__all__ = ["as_written", "load_script"]
