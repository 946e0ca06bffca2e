"""Original checkpoints to our networks: one converter, reference and set of probes per family."""
