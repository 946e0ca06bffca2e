"""Stanza's packages: a catalogue, and one file for each processor and for what they share."""

from collections.abc import Sequence

from speechzoo_conversion.base import Conversion
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.stanza.assembly import Assembly, reading
from speechzoo_conversion.stanza.catalogue import IDENTITY, find_package
from speechzoo_conversion.stanza.lemmatizer import add_lemmatizer
from speechzoo_conversion.stanza.tagger import add_tagger
from speechzoo_conversion.stanza.tokenizer import add_expander, add_tokenizer

__all__ = ["convert"]

_CONVERTERS = {
    "tokenize": add_tokenizer,
    "mwt": add_expander,
    "pos": add_tagger,
    "lemma": add_lemmatizer,
}


def convert(
    sources: Sources,
    *,
    lang: str,
    package: str,
    processors: str | Sequence[str] | None,
    catalogue: str,
    version: str,
) -> Conversion:
    """Convert the processors of one package.

    Args:
        processors: Which ones; by default all that the package has.
        catalogue: The address of the catalogue, used if there is no local resources folder.
        version: Of the catalogue, and so of the files on the Hub.
    """
    found = find_package(sources, str(lang), str(package), processors, catalogue, str(version))
    assembly = Assembly(found)
    for processor, model in found.models.items():
        if (processor, model) == ("lemma", IDENTITY):
            assembly.columns.add("lemma")
            continue
        with reading(found.file(processor, model)) as checkpoint:
            _CONVERTERS[processor](assembly, checkpoint)
    settings = {
        "lang": found.lang,
        "package": found.name,
        "processors": found.models,
        "columns": [key for key in ("lemma", "upos", "xpos", "feats") if key in assembly.columns],
        "lemmas_need_upos": assembly.lemmas_need_upos,
        "samples": assembly.samples,
    }
    return Conversion(
        original=found.folder,
        hyperparameters={"parts": assembly.parts},
        state_dict=assembly.state,
        settings=settings,
        assets=assembly.assets,
        notes={"language": found.lang, "package": found.name, **found.models},
        released=found.released,
    )
