"""Tokens, part-of-speech tags, features and lemmas from Stanza's models."""

from speechzoo.tasks.stanza.document import Document, Sentence, Token, Word
from speechzoo.tasks.stanza.task import Stanza

__all__ = ["Document", "Sentence", "Stanza", "Token", "Word"]
