"""Speech to text with Silero STT."""
