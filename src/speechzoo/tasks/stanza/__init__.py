"""Tokens, part-of-speech tags, features and lemmas from Stanza's models."""
