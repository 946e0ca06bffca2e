"""NISQA. Start with `model`; `fast` has its quicker stages, and `graphs` what is exported."""

from speechzoo_models.nisqa.graphs import Nisqa

__all__ = ["Nisqa"]
