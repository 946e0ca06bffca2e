"""The untouched originals, run on the same raw input as our tasks. They are the judges."""
