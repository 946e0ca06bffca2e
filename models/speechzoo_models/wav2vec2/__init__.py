"""wav2vec 2.0 with a CTC head. Start with `model.py`."""
