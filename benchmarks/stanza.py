"""Raw text to CoNLL-U, against ``stanza.Pipeline``.

With ``$SPEECHZOO_CHECKPOINTS`` and ``$SPEECHZOO_TEST_DATA``, the small models are trained ones and
the text is the English treebank's. Without them, both are made up.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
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
options = dict(download_method=None, use_gpu=False, verbose=False, **{paths!r})
format(stanza.Pipeline("en", {folder!r}, **options)({text!r}), "C")
"""
EXPORTED = "an exported bundle"
FIRST_USE = """
import os
os.environ.update(SPEECHZOO_CACHE={cache!r}, SPEECHZOO_CHECKPOINTS={root!r})
import speechzoo
speechzoo.load("stanza", lang="en", threads=1).annotate({text!r})
"""
NOTES = {
    "fp32": "The weights are random. Four fifths of our time is in the two language models: matrix "
    "products that the original needs too, and 17 MB of weights to read for each step of the "
    "longest sentence.",
    "int8": "The language models' recurrent products are in integers, and the rest in float32. "
    "A random tagger is always near a tie, so this export may change 10 % of tags, not 3 %.",
}


@dataclass(frozen=True)
class Case:
    """`targets` are speed-ups by precision. `paths` are files that replace the folder's."""

    name: str
    folder: Path
    characters: int
    targets: Mapping[str, float]
    paths: Mapping[str, str] = field(default_factory=dict)

    def export(self, bench: Bench, precision: str = "fp32") -> Path:
        paths = [f"model.{key}={path}" for key, path in self.paths.items()]
        options = [f"checkpoint={self.folder}", f"precision={precision}", *paths]
        if precision == "int8":
            # A random tagger's 24 classifiers are all near a tie, so 6 % of its words change,
            # against 0.2 % of a trained one's. The limit on its scores still applies.
            options.append("model.tolerances_int8.tags.limit=0.1")
        return bench.export("model=stanza", *options)


def run(bench: Bench) -> Iterator[Result]:
    data = os.environ.get("SPEECHZOO_TEST_DATA")
    text = Path(data, "text", "en.txt").read_text("utf-8") if data else corpus.prose(2000)
    small, official, with_charlms = _cases(bench, text)
    for case in (small, official, with_charlms):
        yield from _speed(bench, case, text, threads=1)
    for case in (small, official):
        yield from _speed(bench, case, text, threads=2)
    for case in (small, with_charlms):
        ours = OURS.format(bundle=str(case.export(bench)), text=SENTENCE)
        theirs = THEIRS.format(folder=str(case.folder), paths=case.paths, text=SENTENCE)
        work = f"{case.name}, one sentence"
        yield from bench.cold_start(work, PEER, ours, theirs, rounds=1, faster=5)
    yield from _tenfold(bench, small.export(bench), text)
    yield from ready(bench, text)


def _cases(bench: Bench, text: str) -> list[Case]:
    folder = bench.scratch / "stanza"
    root = os.environ.get("SPEECHZOO_CHECKPOINTS")
    small = Path(root, "stanza") if root else builders.resources(folder / "small")
    official = builders.resources(folder / "official", official_size=True, text=text)
    only_tagger = {"tokenize": None, "mwt": None, "pos": {"charlm": True}, "lemma": None}
    tagger = builders.resources(folder / "tagger", official_size=True, text=text, **only_tagger)
    paths = {
        f"pos_{'model' if path.parent.name == 'pos' else path.parent.name}_path": str(path)
        for path in sorted(tagger.glob("en/*/*.pt"))
    }
    with_charlms = "Stanza, official size, with language models"
    return [
        Case("Stanza, small", small, 60_000, {"fp32": 5}),
        Case("Stanza, official size", official, 25_000, {"fp32": 2}),
        Case(with_charlms, official, 12_000, {"fp32": 2, "int8": 3}, paths),
    ]


def _speed(bench: Bench, case: Case, text: str, threads: int) -> Iterator[Result]:
    text = text[: case.characters]
    pipeline = Reference(case.folder, lang="en", paths=case.paths).pipeline
    # Stanza remembers lemmas between calls, which would make every round but the first unreal.
    remembered = getattr(pipeline.processors["lemma"], "_results", {})

    def theirs(text: str) -> str:
        remembered.clear()
        return format(pipeline(text), "C")

    def ours(model: speechzoo.Stanza, text: str) -> str:
        return model.annotate(text).to_conllu()

    annotators = {
        precision: partial(ours, speechzoo.load(case.export(bench, precision), threads=threads))
        for precision in case.targets
    } | {PEER: theirs}
    with bench.threads(threads):
        for annotate in annotators.values():
            annotate(SENTENCE)
        contestants = {name: partial(annotate, text) for name, annotate in annotators.items()}
        timings = bench.interleave(contestants, rounds=3, warmup=0, pause=0.05 * (threads > 1))
    for precision, target in case.targets.items():
        name = case.name if precision == "fp32" else f"{case.name}, `precision={precision}`"
        yield timings.speed(
            f"{name}, {len(text):,} characters",
            PEER,
            ours=precision,
            threads=threads,
            at_least=target if threads == 1 else None,
            note=NOTES[precision] if case.paths else "",
        )


def ready(bench: Bench, text: str) -> Iterator[Result]:
    """The largest kind of default package: language models, and word vectors of 300."""
    root, work = bench.scratch / "checkpoints", "Stanza as a ready model, official size"
    options = {"official_size": True, "text": text, "vector_size": 300, "pos": {"charlm": True}}
    folder = builders.resources(root / "stanza", **options)
    cache = bench.scratch / "stanza_cache"
    first = bench.process("-c", FIRST_USE.format(cache=str(cache), root=str(root), text=SENTENCE))
    note = "With language models, and 250,000 word vectors of 300."
    for what, figure, unit, most in (
        ("first use, with the files on disk", first.seconds, "s", 30),
        ("peak memory of that first use", first.megabytes, "MB", 2000),
    ):
        yield Result(
            section="other", work=f"{work}: {what}", ours=figure, unit=unit, at_most=most, note=note
        )

    [filled] = (cache / "ready").iterdir()
    bundles = {"ours": filled, EXPORTED: bench.export("model=stanza", f"checkpoint={folder}")}
    contestants = {
        name: partial(speechzoo.load(bundle, threads=1).annotate, text[:6000])
        for name, bundle in bundles.items()
    }
    timings = bench.interleave(contestants, rounds=7, warmup=1)
    yield timings.speed(f"{work}, 6,000 characters", EXPORTED, at_least=0.95)


def _tenfold(bench: Bench, bundle: Path, text: str) -> Iterator[Result]:
    """The command on a file of several passages, and on one ten times as long."""
    runs = []
    for copies in (3, 30):
        path = bench.scratch / f"text_{copies}.txt"
        path.write_text(text * copies, "utf-8")
        arguments = ["annotate", str(path), "--model", str(bundle), "--threads", "1"]
        runs.append(bench.process("-m", "speechzoo", *arguments))
    short, long = runs
    sizes = f"{30 * len(text):,} characters"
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
