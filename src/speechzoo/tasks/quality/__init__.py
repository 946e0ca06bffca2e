"""What quality models share: scoring clips, batches, windows and live audio."""
