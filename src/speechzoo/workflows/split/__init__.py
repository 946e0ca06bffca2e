"""Cutting long recordings at pauses into a corpus of clips, with scores and transcripts."""
