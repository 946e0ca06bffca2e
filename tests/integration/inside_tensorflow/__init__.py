"""Tests that need TensorFlow. `test_tensorflow.py` runs them in an environment without torch."""
