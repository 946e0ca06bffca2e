"""The errors about a recording that more than one reader raises."""

from speechzoo.errors import AudioError


def unusable(name: str, problem: str) -> AudioError:
    """The error for one input. `problem` continues a sentence that starts with its name."""
    return AudioError("{path} {problem}", path=name, problem=problem)


def truncated(name: str, detail: str) -> AudioError:
    return unusable(name, f"is truncated or damaged: {detail}. Copy or download it again.")


def cut_short(name: str) -> AudioError:
    return truncated(name, "it is cut short")


def cut_in_header(name: str) -> AudioError:
    return truncated(name, "it ends inside its header")


def no_samples(name: str) -> AudioError:
    return unusable(name, "is empty: it holds no samples. Check the step that produced it.")


def no_such_track(name: str, track: object, tracks: int) -> AudioError:
    return AudioError(
        "{path} has no sound track {wanted!r}: it has {tracks}, and `track` counts from 0.",
        path=name,
        wanted=track,
        tracks=tracks,
        option="track",
    )


def no_such_channel(name: str, channel: object, channels: int) -> AudioError:
    return AudioError(
        "{path} has no channel {wanted!r}: it has {choices}. Give `channel` one of those, or mix.",
        path=name,
        wanted=channel,
        choices=f"channels 0 to {channels - 1}" if channels > 1 else "only channel 0",
        option="channel",
    )


def several_talkers(name: str) -> AudioError:
    return AudioError(
        "{path} has different talkers on its channels. Set `channel` to one of them, counted "
        "from 0, or to mix for their mean.",
        path=name,
        option="channel",
    )


def joined(name: str) -> AudioError:
    return unusable(
        name,
        "is several recordings joined end to end. Use its parts, or join them with an audio "
        "editor or ffmpeg's concat filter.",
    )


def not_audio(name: str) -> AudioError:
    return AudioError(
        "{path} is not audio in a known format. Use WAV, AIFF, SPHERE, FLAC, Ogg, Opus, MP3 or "
        "M4A. Samples with no header need a WAV header, or `sample_rate` where raw PCM is taken.",
        path=name,
    )
