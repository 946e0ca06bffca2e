"""Checkpoints of transformers' `WhisperForConditionalGeneration`."""
