"""One folder for each family: its verbs, settings, options and rows."""

from speechzoo.tasks.base import Task

__all__ = ["Task"]
