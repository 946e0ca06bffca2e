"""A model that is found once, and loaded by each worker that needs it."""

from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from speechzoo.bundle.blueprint import Blueprint
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import MANIFEST
from speechzoo.errors import BundleError, SpeechZooError, UsageError
from speechzoo.tasks.base import Task
from speechzoo.tasks.finding import locate, open_bundle
from speechzoo.tasks.ready import blueprint_of, prepare_same
from speechzoo.tasks.registry import TASKS, task_class

Model = TypeVar("Model", bound=Task)


@dataclass(frozen=True)
class ModelLoader(Generic[Model]):
    """Names a bundle, and insists that every worker gets that very one."""

    task: type[Model]
    bundle: Bundle
    source: str
    revision: str | None = None
    providers: tuple[str, ...] = ()
    ready_key: str | None = None
    """A ready model is known by this: the last bits of its weights depend on the processor."""

    @classmethod
    def find(
        cls,
        task: type[Model],
        source: str,
        revision: str | None = None,
        providers: tuple[str, ...] = (),
    ) -> Self:
        """Find or prepare the bundle, which must be one for `task`."""
        if isinstance(found := locate(source, revision), Blueprint):  # before any download
            _check_task(source, found.recipe.task, task)
        bundle = open_bundle(source, revision)
        _check_task(source, bundle.manifest.task, task)
        absolute = Bundle(bundle.folder.absolute(), bundle.manifest)
        blueprint = blueprint_of(bundle)
        return cls(
            task, absolute, source, revision, providers, blueprint.key if blueprint else None
        )

    @property
    def fingerprint(self) -> str:
        return self.bundle.manifest.fingerprint

    def load(self, threads: int) -> Model:
        bundle = self.bundle if (self.bundle.folder / MANIFEST).is_file() else self._find_again()
        model = self.task.load(bundle.folder, threads=threads, providers=self.providers or None)
        if self.ready_key is None and model.bundle.manifest.fingerprint != self.fingerprint:
            raise BundleError(
                f"{bundle.folder} is not the bundle that this run began with. Put one bundle on a "
                "file system that all workers share, and name that with `model`."
            )
        return model

    def _find_again(self) -> Bundle:
        """On a machine that does not see the folder: a ready model or a Hub id can be fetched."""
        try:
            if self.ready_key is not None:
                return prepare_same(self.bundle.manifest.name, self.ready_key)
            return open_bundle(self.source, self.revision)
        except SpeechZooError as error:
            raise BundleError(
                f"It does not see {self.bundle.folder}, and cannot prepare {self.source} itself: "
                f"{error} Or put the bundle on a file system that all workers share."
            ) from error


def _check_task(source: str, found: str, needed: type[Task]) -> None:
    if not issubclass(task_class(found), needed):
        fitting = " or ".join(name for name in TASKS if issubclass(task_class(name), needed))
        raise UsageError(
            f"{source} is a {found} bundle, and this command needs a {fitting} one. "
            "Name another model."
        )
