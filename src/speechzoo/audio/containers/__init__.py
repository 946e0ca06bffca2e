"""Checks of a container's header against the file's real size, before any decoding.

libsndfile reads whatever is left of a truncated file without a word, stops silently after the first
of two joined files, and reads nothing from some recordings that were piped. FFmpeg is as silent
about a video that is cut short. `tests/audio/test_damage.py` shows each of these.
"""
