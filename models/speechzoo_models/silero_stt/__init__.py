"""Silero STT, rebuilt from its layers or replayed from its TorchScript."""
