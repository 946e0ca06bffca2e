"""Vocos: mel features or EnCodec codes to audio, whole or as a stream."""
