"""Checkpoints of transformers' `Wav2Vec2ForCTC`."""
