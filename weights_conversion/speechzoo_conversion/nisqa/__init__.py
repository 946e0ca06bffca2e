"""NISQA checkpoints, released or written by the original's trainer."""
