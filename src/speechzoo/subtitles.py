"""The public path of `speechzoo.tasks.transcription.subtitles`."""

from speechzoo.tasks.transcription.subtitles import to_srt, to_vtt

__all__ = ["to_srt", "to_vtt"]
