"""``speechzoo check``: replay the original's stored outputs on this machine's runtime."""

from dataclasses import asdict
from typing import Annotated

import typer

from speechzoo.bundle import CARD, to_json
from speechzoo.cli.common import ProviderOption, RevisionOption, SourceArgument, ThreadsOption
from speechzoo.console import say
from speechzoo.describe import EVIDENCE, RESULT_COLUMNS, columns, reading, result_row
from speechzoo.errors import VerificationError
from speechzoo.loading import load, open_bundle
from speechzoo.session import CPU


def command(
    source: SourceArgument,
    revision: RevisionOption = None,
    provider: ProviderOption = None,
    threads: ThreadsOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every deviation as JSON.")] = False,
) -> None:
    """Check that a bundle gives the original's answers on your runtime and provider."""
    import onnxruntime

    from speechzoo.parity import replay, worst

    bundle = open_bundle(source, revision)
    bundle.check(name for name in bundle.manifest.files if name != CARD)
    with reading(source):
        evidence = bundle.report()["evidence"]
        against = EVIDENCE[evidence]
    deviations = replay(load(bundle.folder, threads=threads, providers=provider))
    passed = all(deviation.passed for deviation in deviations)

    providers = provider or [CPU]
    shown = deviations if as_json else worst(deviations)
    rows = [asdict(deviation) | {"passed": deviation.passed} for deviation in shown]
    if as_json:
        runtime = {"onnxruntime": onnxruntime.__version__, "providers": providers}
        result = {"passed": passed, "evidence": evidence, **runtime, "deviations": rows}
        print(to_json(result), end="")
    else:
        print(columns([RESULT_COLUMNS, *map(result_row, rows)]), flush=True)

    where = f"onnxruntime {onnxruntime.__version__} ({', '.join(providers)})"
    if not passed:
        step = "Upgrade onnxruntime" if providers == [CPU] else "Try it without --provider"
        raise VerificationError(
            f"{source} does not give its stored answers on {where}. {step}, or export it again."
        )
    count = len({deviation.probe for deviation in deviations})
    say(f"{source} passed {count} probes on {where}, against {against}.")
    if evidence == "network":
        say("warning: this bundle stores no outputs of the original, so it remains unproven.")
