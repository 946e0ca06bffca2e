"""What the speech-to-text families share."""
