"""The converter that the Stanza recipe names. An export runs it, and so does a ready model."""

from collections.abc import Mapping, Sequence
from typing import get_args

from speechzoo.tasks.stanza.settings import IDENTITY, Column, StanzaSettings
from speechzoo_conversion.base import Conversion
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.stanza.assembly import Assembly
from speechzoo_conversion.stanza.checkpoints import reading
from speechzoo_conversion.stanza.lemmatizer import add_lemmatizer
from speechzoo_conversion.stanza.package import find_package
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
    catalogue: str | None,
    version: str,
    paths: Mapping[str, str | None] | None = None,
) -> Conversion:
    """Convert the processors of one package.

    Args:
        processors: Which ones; by default all that the package has.
        catalogue: The address of the catalogue, if no folder has the package. By default Stanza's.
        version: Of the catalogue, and so of the files on the Hub.
        paths: The user's own files, under the original's names, such as `pos_model_path`.
    """
    found = find_package(
        sources,
        lang=str(lang),
        name=str(package),
        processors=processors,
        address=catalogue,
        version=str(version),
        paths=paths or {},
    )
    assembly = Assembly(found)
    for processor, model in found.models.items():
        if (processor, model) == ("lemma", IDENTITY):
            assembly.columns.add("lemma")
            continue
        with reading(found.file(processor), processor) as checkpoint:
            _CONVERTERS[processor](assembly, checkpoint)

    settings = StanzaSettings(
        lang=found.lang,
        package=found.name,
        processors=found.models,
        columns=[column for column in get_args(Column) if column in assembly.columns],
        lemmas_need_upos=assembly.lemmas_need_upos,
        samples=assembly.samples,
    )
    notes = {"language": found.lang, "package": found.name}
    notes.update(found.models.items())
    return Conversion(
        original=found.original,
        hyperparameters={"parts": assembly.parts},
        state_dict=assembly.state,
        settings=settings,
        assets=assembly.assets,
        notes=notes,
        part_files=assembly.files,
        released=found.released,
    )
