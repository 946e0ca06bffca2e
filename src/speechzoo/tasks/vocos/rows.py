"""A WAV file for each input: features or codes are decoded, and audio is resynthesised."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from speechzoo.audio import WavWriter
from speechzoo.audio.sources import Channel
from speechzoo.batch.rows import Column, Request, Row, Rows
from speechzoo.errors import InputError, first_line
from speechzoo.tables.formats import Format
from speechzoo.tasks.resolver import ModelLoader
from speechzoo.tasks.vocos.framing import Floats
from speechzoo.tasks.vocos.options import DecodeOptions
from speechzoo.tasks.vocos.settings import VocosSettings
from speechzoo.tasks.vocos.task import Vocos

ARRAY_SUFFIXES = (".npy", ".npz")

_LONGEST_CLIP = 1024  # frames. Up to here an input is decoded whole, which is cheaper and batches.


class Wav(Format):
    name = "wav"
    appendable = False
    lists_failures = False
    written_by_model = True

    def render(self, rows: list[Row]) -> str:
        return ""


@dataclass(frozen=True)
class WaveformRows(Rows[Vocos]):
    """Writes as it decodes, in constant memory."""

    command = "vocode"
    columns = (Column("duration", number=True),)
    tables: ClassVar[Mapping[str, type[Format]]] = {}
    documents: ClassVar[Mapping[str, type[Format]]] = {"wav": Wav}

    loader: ModelLoader[Vocos]
    channel: Channel = None
    bandwidth: float | None = None
    as_float: bool = False
    any_scale: Literal[True] | None = None

    def __post_init__(self) -> None:
        DecodeOptions(self.bandwidth).check(self.loader.settings(VocosSettings))

    def compute(self, model: Vocos, request: Request) -> Iterator[Row]:
        assert request.output is not None
        source = request.audio.source
        if isinstance(source, str) and _is_array_file(Path(source)):
            pieces = self._decode(model, _read_array(source, request.name))
        else:
            features = model.stream_features(request.audio, channel=self.channel)
            pieces = _resynthesize(model, features)
        first = next(pieces)  # Most faults show here, before a header reaches a pipe.
        subtype: Literal["PCM_16", "FLOAT"] = "FLOAT" if self.as_float else "PCM_16"
        with WavWriter(request.output, model.sample_rate, subtype) as wav:
            for piece in itertools.chain([first], pieces):
                wav.write(piece)
        request.totals["milliseconds"] += round(1000 * wav.frames / model.sample_rate)
        yield {"duration": wav.frames / model.sample_rate}

    def summarize(self, totals: Mapping[str, float]) -> str | None:
        return f"Wrote {totals['milliseconds'] / 1000:,.2f} s of audio." if totals else None

    def _decode(self, model: Vocos, array: NDArray[Any]) -> Iterator[Floats]:
        if array.shape[1] > _LONGEST_CLIP:
            yield from model.stream(array, self.bandwidth, any_scale=bool(self.any_scale))
        elif model.bandwidths:
            yield model.decode_codes(array, self.bandwidth)
        else:
            yield model.decode(array, any_scale=bool(self.any_scale))


def _resynthesize(model: Vocos, features: Iterator[Floats]) -> Iterator[Floats]:
    head = []
    for piece in features:
        head.append(piece)
        if sum(each.shape[1] for each in head) > _LONGEST_CLIP:
            yield from model.stream(itertools.chain(head, features), any_scale=True)
            return
    yield model.decode(np.concatenate(head, axis=1), any_scale=True)


def _read_array(file: str, name: str) -> NDArray[Any]:
    try:
        array = np.load(file, mmap_mode="r", allow_pickle=False)
    except OSError as error:
        text = "{path} cannot be read: {why}. Check the path."
        raise InputError(text, path=name, why=error.strerror) from error
    except Exception as error:  # A damaged header fails in every way that a parser can.
        text = "{path} is not a whole .npy file of numbers ({why}). Write one with numpy.save."
        raise InputError(text, path=name, why=first_line(error).split(". ")[0]) from error
    if not isinstance(array, np.ndarray):
        array.close()
        text = "{path} is an archive, not one array. Write one array with numpy.save."
        raise InputError(text, path=name)
    if array.ndim < 2 or np.prod(array.shape[:-2]) != 1:
        text = "{path} has shape {shape}, not [channels, frames]. Save one clip per file."
        raise InputError(text, path=name, shape=list(array.shape))
    return array.reshape(array.shape[-2:])


def _is_array_file(path: Path) -> bool:
    """By name or by content. A pipe is not looked into, as that would use up its start."""
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return True
    try:
        if path.is_file():
            with path.open("rb") as file:
                return file.read(6) == np.lib.format.MAGIC_PREFIX
    except OSError:
        pass  # The audio reader reports it.
    return False
