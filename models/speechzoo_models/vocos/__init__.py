"""Vocos. `model` is the network, `fast` its quicker block, and `graphs` what is exported."""
