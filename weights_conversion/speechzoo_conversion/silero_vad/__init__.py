"""Silero VAD's TorchScript file, of version 5 or 6."""
