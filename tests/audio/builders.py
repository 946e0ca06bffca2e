"""Audio files in the shapes that real programs write."""

import functools
import io
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from speechzoo.audio import builtin_speech, resample


@functools.cache
def speech(rate=16000, seconds=2.0):
    """The start of the built-in speech. Do not modify the result."""
    samples, native = soundfile.read(builtin_speech(), dtype="float32")
    return resample(samples, native, rate)[: round(rate * seconds)]


def stereo(rate=16000, seconds=2.0):
    """One talker, as two microphones hear them."""
    left = speech(rate, seconds)
    return np.stack([left, 0.5 * np.roll(left, rate // 200)], axis=1)


def encoded(samples, rate, format="WAV", subtype=None, **options):
    """A file's bytes, as libsndfile writes them."""
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, format=format, subtype=subtype, **options)
    return buffer.getvalue()


class _Pipe:
    def __init__(self):
        self.data = b""

    def write(self, data):
        self.data += data
        return len(data)


def ffmpeg_encoded(samples, rate, format, codec, *, piped=False, options=None):
    """A file's bytes, as FFmpeg writes them to a file or into a pipe."""
    import av

    layout = "mono" if samples.ndim == 1 else "stereo"
    sink = _Pipe() if piped else io.BytesIO()
    with av.open(sink, "w", format=format, container_options=options or {}) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        if codec == "wmav2":  # It has no default.
            stream.bit_rate = 32000
        pcm = np.rint(samples * 32768).astype(np.int16).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(pcm, format="s16", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return sink.data if piped else sink.getvalue()


def video(samples, rate, format, tracks=1):
    """A tiny film with this sound, whose index comes first where the format has the choice."""
    import av

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "film")
        options = {"movflags": "faststart"} if format == "mp4" else {}
        with av.open(str(path), "w", format=format, container_options=options) as container:
            picture = container.add_stream("flv" if format == "flv" else "mpeg4", rate=10)
            picture.width = picture.height = 16
            sounds = [container.add_stream("aac", rate=rate, layout="mono") for _ in range(tracks)]
            for first in range(0, len(samples), rate // 10):
                black = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), format="rgb24")
                container.mux(picture.encode(black))
                for sound in sounds:
                    piece = samples[None, first : first + rate // 10]
                    frame = av.AudioFrame.from_ndarray(piece, format="flt", layout="mono")
                    frame.sample_rate, frame.pts = rate, first
                    container.mux(sound.encode(frame))
            for stream in (picture, *sounds):
                container.mux(stream.encode(None))
        return path.read_bytes()
