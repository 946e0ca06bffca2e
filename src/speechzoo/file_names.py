"""Names that Linux takes for a file's, and Windows or macOS for something else."""

import re
import sys

_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|COM\d|LPT\d) *(\.|$)", re.IGNORECASE)
_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f]')  # After a colon comes a hidden stream of the file.


def is_device(name: str) -> bool:
    """Whether Windows takes this for a device, in any folder and with any extension."""
    return _DEVICE.match(name) is not None


def writable(name: str) -> str:
    """A name from inside an archive, as one that this system can give to a file."""
    if sys.platform != "win32":
        return name
    return "_" * is_device(name) + _FORBIDDEN.sub("_", name)


def folded(name: str) -> str:
    """Equal for two names that this system takes for one."""
    return name.lower() if sys.platform in ("win32", "darwin") else name
