"""Texts for any language: fixed awkward cases, and sentences drawn from the model's own words."""

import random
from pathlib import Path

from speechzoo.errors import RecipeError
from speechzoo.files import expand_home
from speechzoo.probes import Probe
from speechzoo.records import Json, read_record
from speechzoo.tables.textio import open_text
from speechzoo.tasks.stanza.conllu import COLUMNS, read_conllu
from speechzoo.tasks.stanza.settings import StanzaSettings

__all__ = ["probes"]

_TEXT = """\
The ferry didn't leave until 7:45, so we walked along the harbour and counted the boats. She's \
never seen so many; he's certain there were more last year. I gave her the zoologist's notes, and \
her brother lost them. They cannot have cost $1,250.50, can they?!?!

Subject Line: meeting on March 3, 2021 (or 3/4/21)
Call (555) 010-4477, write to ada.l@example.org or see https://example.org/a?b=1, then rest.

  Les enfants du village vont au marché, près des arènes. Qu'est-ce qu'il y a ? Rien du tout.
Im Frühjahr fährt sie zum Bahnhof. Vi åkte över sjön i går. Dámelo al salir del café.

Мы читали новую книгу. 今天天气很好，我们去公园。これは\nペンです。 ذهب الولد إلى المدرسة.

SHE'S HERE... why？？ The cãts 🙂 ate\tthe   naïve\xa0mice\x97 and
walked off
\t
ok"""
_UPOS = ("NOUN", "VERB", "ADJ", "PROPN", "AUX", "PRON", "ADV")
_UNSEEN = "ŧǯ𝔷"


def probes(settings: Json, treebank: str | None = None) -> list[Probe]:
    """With `treebank`, the path of a CoNLL-U file, accuracy on its words is compared too."""
    package = read_record(settings, StanzaSettings)
    processors, chance = package.processors, random.Random(0)
    samples = dict(package.samples)
    letters = samples.pop("tokenize", [])
    known: list[str] = [word for words in samples.values() for word in words]
    known = known or ["".join(chance.choices(letters or "abc", k=n % 7 + 1)) for n in range(80)]

    def word() -> str:
        """Mostly a known word; else one that no dictionary has, which the networks must handle."""
        first, second = chance.choices(known, k=2)
        novel = (first + second[-3:], first.title(), first[:2] + chance.choice(_UNSEEN) + second)
        return chance.choice((first, first, first, first, *novel))

    def sentences(count: int) -> list[list[str]]:
        return [[word() for _ in range(chance.randint(1, 24))] for _ in range(count)]

    def prose(count: int) -> str:
        return " ".join(f"{' '.join(words).capitalize()}." for words in sentences(count))

    found = []
    if "tokenize" in processors:
        # Every paragraph is under 1,000 characters: the original's answer for a longer one
        # depends on the others in its batch, so that one is a probe of its own.
        paragraphs = "\n\n".join([_TEXT, *(prose(3)[:900] for _ in range(8))])
        found.append(Probe("paragraphs", "annotate", {"text": paragraphs}))
        found.append(Probe("one long paragraph", "annotate", {"text": prose(40)}))
    if "pos" in processors:
        found.append(Probe("split sentences", "tag", {"sentences": sentences(40)}))
        found.append(Probe("one sentence", "score", {"words": [word() for _ in range(30)]}))
    if "lemma" in processors:
        inputs: Json = {"words": [word() for _ in range(400)], "upos": chance.choices(_UPOS, k=400)}
        found.append(Probe("tagged words", "lemmatize", inputs))
    if "tokenize" in processors:
        inputs = {"text": f"{prose(3)[:900]}\n\n{_TEXT}", "tokenize_no_ssplit": True}
        found.append(Probe("unsplit paragraphs", "annotate", inputs))
    if treebank is not None:
        found.append(_treebank_probe(expand_home(str(treebank)), package))
    return found


def _treebank_probe(path: Path, package: StanzaSettings) -> Probe:
    if "pos" not in package.processors:
        raise RecipeError("model.treebank measures a tagger, and none is exported. Leave it out.")
    with open_text(path) as file:
        sentences = list(read_conllu(file, str(path)))
    gold = {}
    for column in package.columns:
        values = [word[COLUMNS.index(column)] for each in sentences for word in each.words]
        if set(values) - {"_"}:
            gold[column] = values
    if not gold:
        raise RecipeError(
            "{path} has no tags to measure accuracy on. Give an annotated treebank.", path=path
        )
    inputs = {"sentences": [sentence.forms for sentence in sentences], "gold": gold}
    return Probe("treebank", "accuracy", inputs)
