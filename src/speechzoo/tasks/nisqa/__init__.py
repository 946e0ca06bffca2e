"""Speech quality scores from NISQA."""

from speechzoo.tasks.nisqa.live import LiveNisqa
from speechzoo.tasks.nisqa.scores import Scores, WindowScores
from speechzoo.tasks.nisqa.task import Nisqa

__all__ = ["LiveNisqa", "Nisqa", "Scores", "WindowScores"]
