"""Vocos checkpoints: a published folder, or a Lightning checkpoint with its training YAML."""
