"""Silero VAD. Start with `model`; `fast` has its quicker encoder, and `graphs` what is exported."""
