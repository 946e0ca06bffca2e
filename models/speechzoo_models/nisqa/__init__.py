"""NISQA. Start with `model`; `fast` has its quicker stages, and `graphs` what is exported."""
