"""`--model A,B`, for the commands that score."""

from speechzoo.cli.runs import Run
from speechzoo.errors import UsageError
from speechzoo.files import expand_home
from speechzoo.tasks.quality.panel import PanelLoader
from speechzoo.tasks.quality.task import QualityModel

MODEL_HELP = "A quality model (nisqa, dnsmos, distill_mos, a bundle), or several with commas."


def panel_of(run: Run) -> PanelLoader:
    """The models that were asked for. A folder may have a comma in its name."""
    is_folder = expand_home(run.model).is_dir()
    sources = [run.model] if is_folder else [name.strip() for name in run.model.split(",")]
    if not all(sources):
        raise UsageError(f"--model {run.model!r} has an empty name. Write it as A,B.")
    return PanelLoader([run.loader_of(QualityModel, source, run.revision) for source in sources])
