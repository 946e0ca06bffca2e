"""The model card, which an export, a publication and a copy of a ready model all get."""
