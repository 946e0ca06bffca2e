"""Distill-MOS checkpoints."""
