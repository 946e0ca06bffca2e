"""Reading text files as people save them: any byte-order mark, UTF-16 without one, any newline."""

import codecs
import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import IO, Any, TextIO

from speechzoo.errors import InputError
from speechzoo.files import expand_home

__all__ = ["open_text"]

_HEAD_BYTES = 4096
_MARKS = (  # UTF-32's little-endian mark starts with UTF-16's, so it comes first.
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a ZIP archive or an Office document",
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"%PDF-": "a PDF document",
    b"{\\rtf": "an RTF document",
    b"\x1f\x8b": "compressed with gzip",
}


@contextlib.contextmanager
def open_text(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[TextIO]:
    """Open a file, or standard input for `-`, as a stream of text with `\\n` newlines.

    UTF-8 and UTF-16 are recognised, as is anything with a byte-order mark, which is dropped and
    overrules `encoding`. Other encodings are never guessed.

    Raises:
        InputError: The file is missing or is not text. While reading: a byte that does not fit the
            encoding, with its line and the likely encoding.
    """
    name = os.fspath(path)
    with contextlib.ExitStack() as stack:
        if name == "-":
            name, file = "standard input", sys.stdin.buffer
        else:
            try:
                file = stack.enter_context(expand_home(name).open("rb"))
            except FileNotFoundError:
                raise InputError(f"{name} does not exist. Check the path.") from None
            except OSError as error:
                raise InputError(f"{name} cannot be opened: {error.strerror}.") from error
        utf8 = io.BufferedReader(_Transcoder(file, name, encoding))
        yield stack.enter_context(io.TextIOWrapper(utf8, encoding="utf-8", newline=None))


class _Transcoder(io.RawIOBase):
    """Recodes a byte stream to valid UTF-8, counting lines so that an error can name one."""

    def __init__(self, file: IO[bytes], name: str, encoding: str | None) -> None:
        self.name = name
        self._read_some = getattr(file, "read1", file.read)  # Does not wait for a pipe to fill.
        head = b""
        while len(head) < 4 and (more := self._read_some(_HEAD_BYTES)):
            head += more
        self._encoding, mark = _detect(head, name, encoding)
        self._decoder = codecs.getincrementaldecoder(self._encoding)()
        self._line = 1
        self._ready = memoryview(self._recode(head[mark:], final=not head))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready:
            data = self._read_some(1 << 16)
            self._ready = memoryview(self._recode(data, final=not data))
            if not data:
                break
        count = min(len(buffer), len(self._ready))
        buffer[:count] = self._ready[:count]
        self._ready = self._ready[count:]
        return count

    def _recode(self, data: bytes, *, final: bool) -> bytes:
        try:
            text = self._decoder.decode(data, final)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(self._encoding, "replace")
            line = self._line + before.count("\n")
            raise InputError(
                f"{self.name} is not valid {self._encoding.upper()}: line {line} has the byte "
                f"0x{error.object[error.start]:02X}. {_advice(error, self._encoding)}"
            ) from None
        except UnicodeError as error:  # Such as `utf-16` for a file without a byte-order mark.
            raise InputError(f"{self.name}: {error}. Name another --encoding.") from None
        self._line += text.count("\n")
        return text.encode()


def _detect(head: bytes, name: str, encoding: str | None) -> tuple[str, int]:
    """The encoding, and the length of the byte-order mark."""
    if encoding is not None:
        try:
            "a".encode(encoding)
        except LookupError:
            raise InputError(
                f"Unknown encoding {encoding!r}. Use a name such as utf-8, cp1252 or shift_jis."
            ) from None
        encoding = codecs.lookup(encoding).name
    for mark, marked in _MARKS:
        if head.startswith(mark):
            return marked, len(mark)
    for magic, kind in _NOT_TEXT.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {kind}, not plain text. Save it as UTF-8 text or CSV.")
    if encoding == "utf-16":
        return _unmarked_utf16(head) or "utf-16-le", 0
    if encoding is None and b"\0" in head:
        encoding = _unmarked_utf16(head)
        if encoding is None and sum(byte < 9 for byte in head) > max(2, len(head) // 100):
            raise InputError(
                f"{name} is not text in UTF-8 or UTF-16. If it is text, name its --encoding."
            )
    return encoding or "utf-8", 0


def _unmarked_utf16(head: bytes) -> str | None:
    """The byte order in which this is text with the most white space, then the most ASCII."""
    if b"\0" not in head:
        return None
    candidates = []
    for encoding in ("utf-16-le", "utf-16-be"):
        with contextlib.suppress(UnicodeDecodeError):
            text = codecs.getincrementaldecoder(encoding)().decode(head)
            plain = len(text.encode("ascii", "ignore"))
            spaces = sum(map(text.count, " \r\n"))
            # 8-bit text with a stray NUL also decodes, but its own spaces and newlines vanish.
            lost = sum(map(head.count, b" \r\n")) - spaces
            if text and min(text) >= "\t" and (plain > len(text) / 2 or spaces > lost / 4):
                candidates.append((spaces, plain, encoding))
    return max(candidates)[2] if candidates else None


def _advice(error: UnicodeDecodeError, encoding: str) -> str:
    if error.reason in ("unexpected end of data", "truncated data"):
        return "It ends in mid-character, so it is cut short or needs another --encoding."
    nearby = error.object[error.start : error.start + 200]
    if encoding == "utf-8" and sum(byte > 127 for byte in nearby) <= max(3, len(nearby) // 3):
        return "It looks like Windows-1252: pass --encoding cp1252, or save it as UTF-8."
    return "Name its encoding with --encoding (such as cp1251 or shift_jis), or save it as UTF-8."
