"""Hydra recipes (``model/``), licence texts, and recorded outputs of the originals."""
