"""``speechzoo check``: replay the original's stored outputs on this machine's runtime."""

import shlex
from typing import Annotated

import typer

from speechzoo.bundle.describe import EVIDENCE, RESULT_COLUMNS, UNCOMPARED, columns, result_row
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.location import LocalBundle
from speechzoo.bundle.manifest import CARD, to_json
from speechzoo.bundle.providers import is_accelerated
from speechzoo.bundle.session import OnnxBackend
from speechzoo.cli.common import (
    LangOption,
    PackageOption,
    ProcessorsOption,
    ProviderOption,
    RevisionOption,
    SourceArgument,
    ThreadsOption,
)
from speechzoo.cli.console import say
from speechzoo.errors import VerificationError
from speechzoo.tasks.registry import task_class
from speechzoo.tasks.resolver import resolve


def command(
    source: SourceArgument,
    revision: RevisionOption = None,
    lang: LangOption = None,
    package: PackageOption = None,
    processors: ProcessorsOption = None,
    provider: ProviderOption = None,
    threads: ThreadsOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every deviation as JSON.")] = False,
) -> None:
    """Check that a bundle gives the original's answers on your runtime and provider."""
    import onnxruntime

    from speechzoo.bundle.parity import replay, worst

    location = resolve(source, revision, lang=lang, package=package, processors=processors)
    step = "Try it without --provider" if is_accelerated(provider) else "Upgrade onnxruntime"
    bundle = location.bundle()
    bundle.check(name for name in bundle.manifest.files if name != CARD)
    evidence = bundle.report().evidence
    task = task_class(bundle.manifest.task)
    # Not by `load`, which refuses a provider that misses, and so would show no table.
    backend = OnnxBackend(bundle, threads, provider, task.tune_session)
    deviations = replay(task(bundle, backend.open_all().__getitem__))
    passed = all(deviation.passed for deviation in deviations)

    if as_json:
        runtime = {"onnxruntime": onnxruntime.__version__, "providers": backend.names}
        result = {"passed": passed, "evidence": evidence, **runtime, "deviations": deviations}
        print(to_json(result), end="")
    else:
        print(columns([RESULT_COLUMNS, *map(result_row, worst(deviations))]), flush=True)

    where = backend.title
    if not passed:
        raise VerificationError(
            f"{source} does not give its stored answers on {where}. {step}, or export it again."
        )
    count = len({deviation.probe for deviation in deviations})
    if evidence in UNCOMPARED:
        say(f"{source} passed {count} probes on {where}, against its own answers at first use.")
        say(f"warning: this bundle stores no outputs of the original. {UNCOMPARED[evidence]}")
        return
    say(f"{source} passed {count} probes on {where}, against {EVIDENCE[evidence]}.")
    if isinstance(location, LocalBundle):
        say(f"To compare it with the original itself again: {_verify_command(bundle)}")
    if evidence == "network":
        say("warning: this bundle stores no outputs of the original, so it remains unproven.")


def _verify_command(bundle: Bundle) -> str:
    """By the recipe's name. The targets in the stored recipe may have moved, and are never run."""
    keys = [
        f"model={bundle.manifest.recipe.name}",
        f"output_dir={bundle.folder.parent}",
        f"name={bundle.folder.name}",
    ]
    command = shlex.join(["speechzoo-verify", *keys])
    is_released = bundle.manifest.source.released
    return command if is_released else f"{command}, with the checkpoint= and keys of its export"
