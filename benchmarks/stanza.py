"""Raw text to CoNLL-U, against ``stanza.Pipeline``.

With ``$SPEECHZOO_CHECKPOINTS`` and ``$SPEECHZOO_TEST_DATA``, the small models are trained ones and
the text is the English treebank's. Without them, both are made up.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import speechzoo
from benchmarks.harness import Bench, Result
from speechzoo_conversion.stanza.reference import Reference
from tests.stanza import builders, corpus

PEER = "stanza.Pipeline"
SENTENCE = "The zoologist's cats didn't eat."
OURS = "import speechzoo; speechzoo.load({bundle!r}, threads=1).annotate({text!r}).to_conllu()"
THEIRS = """
import stanza
options = dict(download_method=None, use_gpu=False, verbose=False)
format(stanza.Pipeline("en", {folder!r}, **options)({text!r}), "C")
"""
LM_NOTE = (
    "Four fifths of our time is in the two language models: matrix products that the original "
    "needs too, and a read of 17 MB of weights for each character of the longest sentence. The "
    "ratio varies between runs, from 1.8 to 2.1."
)


@dataclass(frozen=True)
class Case:
    name: str
    folder: Path
    characters: int
    target: float
    note: str = ""


def run(bench: Bench) -> Iterator[Result]:
    data = os.environ.get("SPEECHZOO_TEST_DATA")
    text = Path(data, "text", "en.txt").read_text("utf-8") if data else corpus.prose(2000)
    cases = _cases(bench, text)
    bundles = [bench.export("model=stanza", f"checkpoint={case.folder}") for case in cases]
    for case, bundle in zip(cases, bundles, strict=True):
        yield _speed(bench, case, bundle, text[: case.characters], 1)
    for case, bundle in zip(cases[:2], bundles[:2], strict=True):
        yield _speed(bench, case, bundle, text[: case.characters], 2)
    for case, bundle in ((cases[0], bundles[0]), (cases[-1], bundles[-1])):
        ours = OURS.format(bundle=str(bundle), text=SENTENCE)
        theirs = THEIRS.format(folder=str(case.folder), text=SENTENCE)
        yield from bench.cold_start(f"{case.name}, one sentence", PEER, ours, theirs, faster=5)
    yield from _tenfold(bench, bundles[0], text)


def _cases(bench: Bench, text: str) -> list[Case]:
    folder = bench.scratch / "stanza"
    root = os.environ.get("SPEECHZOO_CHECKPOINTS")
    small = Path(root, "stanza") if root else builders.resources(folder / "small")
    plain, with_charlms = (
        builders.resources(folder / f"full_{lm}", official_size=True, text=text, pos={"charlm": lm})
        for lm in (False, True)
    )
    return [
        Case("Stanza, small", small, 60_000, 5),
        Case("Stanza, official size", plain, 25_000, 2),
        Case("Stanza, official size, with language models", with_charlms, 12_000, 2, LM_NOTE),
    ]


def _speed(bench: Bench, case: Case, bundle: Path, text: str, threads: int) -> Result:
    model = speechzoo.load(bundle, threads=threads)
    pipeline = Reference(case.folder, lang="en").pipeline
    # Stanza remembers lemmas between calls, which would make every round but the first unreal.
    remembered = getattr(pipeline.processors["lemma"], "_results", {})

    def theirs() -> str:
        remembered.clear()
        return format(pipeline(text), "C")

    with bench.threads(threads):
        pipeline(SENTENCE), model.annotate(SENTENCE)
        contestants = {"ours": lambda: model.annotate(text).to_conllu(), PEER: theirs}
        timings = bench.interleave(contestants, rounds=5, warmup=0, pause=0.05 * (threads > 1))
    work, target = f"{case.name}, {len(text):,} characters", case.target if threads == 1 else None
    return timings.speed(work, PEER, threads=threads, at_least=target, note=case.note)


def _tenfold(bench: Bench, bundle: Path, text: str) -> Iterator[Result]:
    """The command on a file of several passages, and on one ten times as long."""
    runs = []
    for copies in (4, 40):
        path = bench.scratch / f"text_{copies}.txt"
        path.write_text(text * copies, "utf-8")
        arguments = ["annotate", str(path), "--model", str(bundle), "--threads", "1"]
        runs.append(bench.process("-m", "speechzoo", *arguments))
    short, long = runs
    sizes = f"{40 * len(text):,} characters"
    for work, unit, ours, tenth, most in (
        (f"Stanza, small, {sizes}", "s", long.seconds, short.seconds, 12),
        (f"Stanza, small, peak memory for {sizes}", "MB", long.megabytes, short.megabytes, 1.25),
    ):
        yield Result(
            section="length",
            work=work,
            ours=ours,
            peer="a tenth of them",
            theirs=tenth,
            unit=unit,
            ratio=ours / tenth,
            at_most=most,
        )
