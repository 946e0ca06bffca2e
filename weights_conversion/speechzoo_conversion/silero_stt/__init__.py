"""Converts Silero's STT releases, which exist only as TorchScript."""
