"""Stanza's packages: a catalogue, and one file for each processor and for what they share."""
