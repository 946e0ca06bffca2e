"""One folder for each family: its methods, settings, options and rows."""

from speechzoo.tasks.base import Task

__all__ = ["Task"]
