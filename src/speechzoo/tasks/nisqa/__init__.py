"""Speech quality scores from NISQA."""

from speechzoo.tasks.nisqa.task import Nisqa, Scores, WindowScores

__all__ = ["Nisqa", "Scores", "WindowScores"]
