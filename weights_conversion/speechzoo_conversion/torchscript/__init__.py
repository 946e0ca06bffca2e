"""Opening TorchScript files, and replaying their graphs so that they can be exported.

This package knows no family.

- `files` opens a file.
- `program` copies its frozen graph into plain records.
- `replay` runs those as PyTorch calls, through `operators` and `layers`.

References import the package too, so `replay`, which needs our networks' layers, is not
imported here.
"""

from speechzoo_conversion.torchscript.errors import InputDependentError, UnsupportedError
from speechzoo_conversion.torchscript.files import Script, as_written, load_script

__all__ = ["InputDependentError", "Script", "UnsupportedError", "as_written", "load_script"]
