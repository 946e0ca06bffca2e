"""Whisper. Start with `model.py`."""
