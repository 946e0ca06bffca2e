"""Finding the recordings in a folder, so that none is passed over in silence."""

import os
from collections.abc import Hashable, Iterator
from pathlib import Path

from speechzoo.audio.signatures import HEAD_BYTES, MEDIA, SOUND
from speechzoo.files import identity
from speechzoo.messages import Message
from speechzoo.notices import warn
from speechzoo.tables.items import Item
from speechzoo.tables.paths import Stems, below, is_file

_CLUTTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
_NEVER_AUDIO = (
    *(".txt", ".json", ".jsonl", ".csv", ".tsv", ".lab", ".textgrid", ".phn", ".wrd", ".srt"),
    *(".vtt", ".xml", ".md", ".npy", ".npz", ".pt", ".png", ".jpg", ".heic", ".avif", ".cr3"),
)
_UNFINISHED = ("~", ".bak", ".orig", ".old", ".tmp", ".part", ".partial", ".crdownload")
_UNREADABLE = (".raw", ".pcm", ".ul", ".al", ".gsm", ".vox", ".g722", ".dss", ".ra", ".rm", ".dsf")


class FolderScan:
    """The files with one of `suffixes`, in order of name, depth first.

    Where those are audio's, a file with another extension is judged by its content. Links are
    followed, but never in a circle, nor into `skip`.
    """

    def __init__(self, folder: Path, suffixes: tuple[str, ...], skip: Path | None) -> None:
        self._folder = folder
        self._suffixes = suffixes
        self._wants_audio = ".wav" in suffixes
        self._skipped = {identity(skip)} - {identity(folder)} if skip and skip.is_dir() else set()
        self._left_out: dict[str, tuple[int, str]] = {}
        self._stems = Stems()

    def __iter__(self) -> Iterator[Item]:
        yield from self._walk(str(self._folder), self._skipped)
        for reason, (count, example) in self._left_out.items():
            others = f" and {count - 1:,} more" if count > 1 else ""
            warn("Left out {path}{others}: {reason}.", path=example, others=others, reason=reason)

    def _walk(self, folder: str, closed: set[Hashable]) -> Iterator[Item]:
        try:
            this = identity(Path(folder))
            if this in closed:
                return
            with os.scandir(folder) as entries:
                names = sorted((entry.name, _is_folder(entry)) for entry in entries)
        except OSError as error:
            problem = Message(
                "The folder {path} cannot be listed: {why}.", path=folder, why=error.strerror
            )
            yield Item(folder, error=problem)
            return
        for name, is_folder in names:
            path = name if folder == "." else folder.rstrip(os.sep) + os.sep + name
            if not is_folder:
                if self._takes(path, name.lower()):
                    yield Item(path, relative=below(self._folder, path))
                elif self._is_unreadable(path):
                    problem = Message(
                        "{path} is audio that we cannot read. Put a WAV copy beside it.",
                        path=path,
                    )
                    yield Item(path, error=problem)
            elif not name.startswith(".") and name not in _CLUTTER:
                yield from self._walk(path, closed | {this})

    def _takes(self, path: str, name: str) -> bool:
        if name.startswith("."):
            if name.endswith(self._suffixes) and not name.startswith(("._", ".partial-")):
                self._leave_out(path, "a hidden file is read only if you name it")
            return False
        if name.endswith(self._suffixes):
            return True
        if not self._wants_audio or name.endswith(_NEVER_AUDIO):
            return False
        if not holds_audio(path, or_media=True):
            return False
        if name.endswith(_UNFINISHED):
            self._leave_out(path, "a backup or an unfinished download is read only if you name it")
            return False
        return True

    def _is_unreadable(self, path: str) -> bool:
        """Whether it is audio in a format that we cannot read, with no converted copy beside it."""
        file = Path(path)
        is_audio = file.suffix.lower() in _UNREADABLE and not file.name.startswith(".")
        return self._wants_audio and is_audio and not self._stems.files(file.parent, file.stem)

    def _leave_out(self, path: str, reason: str) -> None:
        count, example = self._left_out.get(reason, (0, path))
        self._left_out[reason] = (count + 1, example)


def holds_audio(path: str | Path, *, or_media: bool = False) -> bool:
    """Whether a file starts as a sound file does or, with `or_media`, as a video may."""
    if not is_file(path):  # Opening a pipe would wait.
        return False
    try:
        with Path(path).open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError:
        return False
    return bool(SOUND.match(head) or (or_media and MEDIA.match(head) and not head.isascii()))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself must not cost us its neighbours.
        return False
