"""Speech to text with wav2vec 2.0."""
