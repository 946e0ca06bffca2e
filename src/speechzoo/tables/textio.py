"""Reading text files as people save them. chardet names the encoding; Python decodes the stream."""

import codecs
import contextlib
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, TextIO, cast

from speechzoo.errors import InputError
from speechzoo.files import expand_home
from speechzoo.notices import warn

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_HEAD_BYTES = 200_000
_UNMISTAKABLE = ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# One page for each script. Offered a second Latin one, chardet misreads a third of short Western
# lists: it turns niño into nińo.
_CODE_PAGES = ("cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030")
_GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)


class DamagedFileError(InputError):
    """A compressed file that cannot be read to its end. What came before may be sound."""


@contextlib.contextmanager
def open_text(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[TextIO]:
    """Open a file, or standard input for `-`, as a stream of text with `\\n` newlines.

    The encoding is judged by the start of the file. A byte-order mark overrules `encoding`. A
    Windows code page can only be guessed, so it comes with a warning. A `.gz` file is decompressed.

    Raises:
        InputError: The file is missing or is not text. While reading: it is damaged, or a byte does
            not fit the encoding.
    """
    name = "standard input" if path == "-" else os.fspath(path)
    with contextlib.ExitStack() as stack:
        try:
            file = _open_bytes(os.fspath(path), stack)
            encoding = _encoding_of(file.peek(_HEAD_BYTES), name, encoding)
            text = io.TextIOWrapper(file, encoding)
        except FileNotFoundError:
            raise InputError("{path} does not exist. Check the path.", path=name) from None
        except _GZIP_ERRORS as error:
            raise _damaged(name, error) from error
        except OSError as error:
            raise InputError(
                "{path} cannot be opened: {why}.", path=name, why=error.strerror
            ) from error
        except LookupError:
            raise InputError(
                f"Unknown encoding {encoding!r}. Use a name such as utf-8, cp1252 or shift_jis."
            ) from None
        stack.callback(text.detach)
        try:
            yield text
        except UnicodeDecodeError as error:
            before = error.object[max(0, error.start - 30) : error.start].decode(encoding, "ignore")
            raise InputError(
                "{path} is not valid {encoding}: it has the byte "
                "0x{byte:02X} after {before!r}. Unless it is damaged there "
                "or cut short, name its `encoding` (such as cp1252), or save it as UTF-8.",
                path=name,
                encoding=encoding.upper(),
                byte=error.object[error.start],
                before=before,
                option="encoding",
            ) from None
        except UnicodeError as error:  # UTF-16 or UTF-32 was named, and there is no mark
            raise InputError(
                "{path} cannot be read: {why}. Put the byte order in its `encoding`, as in "
                "utf-16-le.",
                path=name,
                why=str(error),
                option="encoding",
            ) from None
        except _GZIP_ERRORS as error:
            raise _damaged(name, error) from error


def _open_bytes(path: str, stack: contextlib.ExitStack) -> "io.BufferedReader[io.RawIOBase]":
    """A stream whose start can be seen without consuming it, or waiting for a pipe to fill."""
    source: IO[bytes]
    if path == "-":
        source = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    else:
        source = stack.enter_context(expand_home(path).open("rb", buffering=0))
    if path.lower().endswith(".gz"):
        source = cast("IO[bytes]", _Gunzip(fileobj=source))
    file = io.BufferedReader(cast("io.RawIOBase", source), _HEAD_BYTES)
    stack.callback(file.detach)  # Standard input stays open.
    return file


class _Gunzip(gzip.GzipFile):
    def readinto(self, buffer: "WriteableBuffer") -> int:
        """Hand over what there is, so that the lines before any damage are not lost with it."""
        return self.readinto1(buffer)


def _encoding_of(head: bytes, name: str, stated: str | None) -> str:
    import chardet

    candidates = ("ascii", "utf-8", *_UNMISTAKABLE, *_CODE_PAGES)
    found = chardet.detect(
        head, include_encodings=candidates, no_match_encoding="utf-8", compat_names=False
    )
    encoding, kind = found["encoding"], found["mime_type"]
    if encoding is None and kind != "application/octet-stream":
        raise InputError(
            "{path} is not plain text, but {kind}. Save it as UTF-8 text or CSV.",
            path=name,
            kind=kind,
        )
    if encoding in _UNMISTAKABLE:
        return encoding
    if stated is None and encoding in _CODE_PAGES and not _is_mostly_utf_8(head):
        warn(
            "{path} is not UTF-8, so it is read as {encoding}. If wrong, name its `encoding`.",
            path=name,
            encoding=encoding,
            option="encoding",
        )
        return encoding
    return stated or "utf-8"


def _is_mostly_utf_8(head: bytes) -> bool:
    """One bad byte rules UTF-8 out for chardet. Such a file is damaged, which reading will show."""
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(head)
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return 2 * text.count("\ufffd") <= beyond_ascii


def _damaged(name: str, error: Exception) -> DamagedFileError:
    return DamagedFileError(
        "{path} is truncated or damaged ({why}). Copy or download it again.",
        path=name,
        why=str(error),
    )
