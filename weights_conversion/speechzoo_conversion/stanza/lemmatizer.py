"""Lemmatizers, their dictionaries in all three formats, and their contextual classifiers."""

import gzip
import io
import json
import pickle
import zlib
from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import asdict

from speechzoo.records import Json
from speechzoo.tasks.stanza.lemmatizer import ANY_TAG
from speechzoo.tasks.stanza.lookups import PAD, UNKNOWN
from speechzoo.tasks.stanza.settings import ContextualSettings, LemmatizerSettings
from speechzoo_conversion.mapping import Rename, remap
from speechzoo_conversion.stanza.assembly import Assembly
from speechzoo_conversion.stanza.checkpoints import Checkpoint, Seq2SeqConfig
from speechzoo_conversion.stanza.seq2seq import add_seq2seq

_PAIR, _PICKLE, _JSON = 1, 2, 3  # the values of dicts_version
_RESERVED = ["<PAD>", "<UNK>", "<EMPTY>", "<ROOT>"]
_CONTEXTUAL_RULES = [Rename(r"(delta_embedding|upos_emb|lstm|mlp)\..*")]
_BOTH_WAYS = ("forward", "backward")


def add_lemmatizer(assembly: Assembly, checkpoint: Checkpoint) -> None:
    config, vocabularies = checkpoint.config(Seq2SeqConfig), checkpoint.data["vocab"]
    dictionary = _dictionary(checkpoint)
    is_consulted = config.dict_only or config.ensemble_dict
    assembly.add_lookup("lemma_dictionary", dictionary if is_consulted else {})
    assembly.add_samples("lemma", dictionary)
    assembly.columns.add("lemma")
    assembly.lemmas_need_upos = bool(config.pos)
    caseless = bool(config.caseless)
    if config.dict_only:
        settings = LemmatizerSettings("dictionary", caseless=caseless, contextual=[])
        assembly.add_settings("lemma", settings)
        return

    charlms = assembly.charlms("lemma", _charlm_directions(assembly, config))
    network = add_seq2seq(assembly, checkpoint, "lemma", vocabularies["char"], charlms)
    contextual = [
        _add_contextual(assembly, checkpoint, f"lemma_contextual_{number}", saved)
        for number, saved in enumerate(checkpoint.data.get("contextual", []), 1)
    ]
    tags = vocabularies["pos"]["_unit2id"] if config.pos or charlms else None
    settings = LemmatizerSettings(
        **asdict(network), caseless=caseless, tags=tags, contextual=contextual
    )
    assembly.add_settings("lemma", settings)


def _charlm_directions(assembly: Assembly, config: Seq2SeqConfig) -> list[str]:
    """A lemmatizer may read either language model alone. The file names those it trained with."""
    if not config.charlm:
        return []
    trained_with = [way for way in _BOTH_WAYS if getattr(config, f"charlm_{way}_file")]
    given = [way for way in _BOTH_WAYS if assembly.package.has_dependency("lemma", f"{way}_charlm")]
    return trained_with or given


def _dictionary(checkpoint: Checkpoint) -> dict[str, dict[str, str]]:
    """For each word, its lemma by UPOS, with `ANY_TAG` for the rest."""
    stored, version = checkpoint.data["dicts"], checkpoint.data.get("dicts_version", _PAIR)
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    if version == _PAIR:
        by_word, by_pair = stored
        triples = [(word, ANY_TAG, lemma) for word, lemma in by_word.items()]
        triples += [
            (*pair, lemma) for pair, lemma in by_pair.items() if by_word.get(pair[0]) != lemma
        ]
    elif version in (_PICKLE, _JSON):
        try:
            raw = gzip.decompress(stored)
            by_tag = json.loads(raw) if version == _JSON else _PlainData(io.BytesIO(raw)).load()
        except (OSError, EOFError, zlib.error, pickle.UnpicklingError) as error:
            raise ValueError(f"its dictionary cannot be read ({error})") from error
        triples = [
            (word, tag, lemma) for tag, words in by_tag.items() for word, lemma in words.items()
        ]
    else:
        checkpoint.refuse(f"dictionary format {version}")
    for word, tag, lemma in triples:
        if lemma is not None:
            entries[word][tag] = lemma
    return entries


class _PlainData(pickle.Unpickler):
    """Reads nested dictionaries of strings, and imports nothing."""

    def find_class(self, module: str, name: str) -> Callable[..., object]:
        if (module, name) == ("collections", "defaultdict"):
            return lambda *_: {}
        if (module, name) == ("builtins", "dict"):
            return dict
        raise pickle.UnpicklingError(f"it names {module}.{name}, and only plain data is read")


def _add_contextual(
    assembly: Assembly, checkpoint: Checkpoint, name: str, saved: Json
) -> ContextualSettings:
    arguments = saved["args"]
    words = list(saved["known_words"])
    tags = saved["upos_to_id"] or {}
    if saved["model_type"] != "LSTM":
        assembly.package.refuse_transformer("lemma")
    if arguments["num_heads"] > 0:
        checkpoint.refuse("a contextual classifier with attention")
    vectors = assembly.vectors("lemma")
    charlms = assembly.charlms("lemma", _BOTH_WAYS if arguments["use_charlm"] else ())
    lemmas = sorted(saved["label_decoder"], key=saved["label_decoder"].get)
    assembly.add_part(
        name,
        checkpoint,
        remap(saved["params"], _CONTEXTUAL_RULES, str(checkpoint.path)),
        "contextual_classifier",
        vector_size=vectors.size,
        words=len(words) + 1,
        tags=len(tags),
        tag_size=arguments["upos_emb_dim"],
        context_size=sum(charlm.size for charlm in charlms),
        hidden_size=arguments["hidden_dim"],
        lemmas=len(lemmas),
    )
    assembly.add_lookup(name, {word: index for index, word in enumerate(words)})
    assembly.add_samples(name, sorted(saved["target_words"]))
    # Older classifiers number their words and tags from 0, without reserved ids.
    has_reserved_ids = words[: len(_RESERVED)] == _RESERVED
    return ContextualSettings(
        name=name,
        target_words=sorted(saved["target_words"]),
        target_upos=sorted(saved["target_upos"]),
        lemmas=lemmas,
        vectors=vectors.name,
        charlms=[charlm.name for charlm in charlms],
        tags=tags,
        unknown_word=UNKNOWN if has_reserved_ids else PAD,
        unknown_tag=tags.get("<UNK>", PAD),
    )
