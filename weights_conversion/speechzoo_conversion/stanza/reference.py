"""`stanza.Pipeline`, offline, on the same files. Its objects are untyped."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from speechzoo.errors import MissingExtraError, VerificationError, first_line, require
from speechzoo.probes import Observation, Probe
from speechzoo.records import to_builtins
from speechzoo_conversion.stanza.catalogue import (
    CATALOGUE,
    PROCESSORS,
    own_files,
    processor_names,
    read_language,
)
from speechzoo_conversion.stanza.checkpoints import under_todays_names
from speechzoo_conversion.torch_files import read_torch_file

__all__ = ["Reference"]

_LONGEST_TOKEN = 1000  # the checkpoints' own, lower limit replaces real URLs with <UNK>
_LATER_SETTINGS = {"feat_dropout": 0.0, "skip_newline": False, "use_dictionary": False}


class Reference:
    """Holds the original as `pipeline`, with just the chosen processors."""

    packages = ("stanza", "torch")

    def __init__(
        self,
        original: Path,
        *,
        lang: str,
        package: str = "default",
        processors: str | Sequence[str] | None = None,
        paths: Mapping[str, str | None] | None = None,
    ) -> None:
        self._stanza = stanza = require("stanza", "reference")
        lang = str(lang).strip().lower()
        files: dict[str, object] = {}
        if original.is_dir():
            lang, files = self._files_of(original, lang, str(package).strip().lower())
        own = own_files(paths or {})
        if "lemma_model_path" in own:
            files.pop("lemma_use_identity", None)
        files |= {key: str(path) for key, path in own.items()}

        names = {key.partition("_")[0] for key in files}
        if processors is not None:
            wanted = names & processor_names(processors)
            needs_words = "tokenize" in wanted and len(wanted) > 1
            names &= wanted | {"mwt"} if needs_words else wanted
        files = {key: value for key, value in files.items() if key.partition("_")[0] in names}
        try:
            self.pipeline = self._load(lang, names, files)
        except Exception as error:
            if "pickle-based" in str(error):
                raise MissingExtraError(
                    f"Stanza {stanza.__version__} does not read this lemmatizer's dictionary. "
                    "Install the release that wrote it: pip install stanza==1.14.0"
                ) from error
            if "zipfile format" in str(error):
                raise MissingExtraError(
                    f"Stanza {stanza.__version__} cannot read its own files with this PyTorch. "
                    'Run: pip install "torch<2.16"'
                ) from error
            raise VerificationError(
                "Stanza {version} cannot load {path}: {cause}. "
                "Install the release of Stanza that these files were made for.",
                version=stanza.__version__,
                path=original,
                cause=first_line(error),
            ) from error

    def _files_of(self, folder: Path, lang: str, package: str) -> tuple[str, dict[str, object]]:
        """The language's code, and the package's files as Stanza itself resolves them."""
        language = read_language(folder, lang)
        catalogue = {language.code: to_builtins({**language.files, "packages": language.packages})}
        common = self._stanza.resources.common
        listed = common.maintain_processor_list(catalogue, language.code, package, None)
        listed = [item for item in listed if item[0] in PROCESSORS]
        listed = common.add_dependencies(catalogue, language.code, listed)
        resolve = self._stanza.pipeline.core.build_default_config
        return language.code, resolve(catalogue, language.code, str(folder), listed)

    def _load(self, lang: str, names: set[str], files: Mapping[str, object]) -> Any:
        """Every file is given by its path, so the catalogue that Stanza insists on is empty."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, CATALOGUE).write_text(json.dumps({lang: {"packages": {}}}))
            if "tokenize" in names:
                tokenizer = _loadable_tokenizer(Path(str(files["tokenize_model_path"])), folder)
                files = {**files, "tokenize_model_path": str(tokenizer)}
            return self._stanza.Pipeline(
                lang,
                dir=folder,
                package=None,
                # Stanza adds an expander unless it is given a list of them, here empty.
                processors={"tokenize": "default", "mwt": []} | dict.fromkeys(names, "default"),
                download_method=None,
                use_gpu=False,
                verbose=False,
                tokenize_pretokenized="tokenize" not in names,
                tokenize_max_seqlen=_LONGEST_TOKEN,
                lemma_pretagged=True,
                **files,
            )

    def observe(self, probe: Probe) -> Observation:
        given = probe.inputs
        match probe.call:
            case "annotate":
                no_ssplit = bool(given.get("tokenize_no_ssplit"))
                return _columns(self.annotate(given["text"], no_ssplit))
            case "tag":
                return _columns(self._analyse(self._document(given["sentences"])))
            case "accuracy":
                return _accuracies(self._analyse(self._document(given["sentences"])), given["gold"])
            case "score":
                return {"upos_scores": self._scores(given["words"])}
            case "lemmatize":
                document = self._document([given["words"]])
                document.set(["upos"], list(given["upos"]))
                self.pipeline.processors["lemma"].process(document)
                return {"lemmas": [word.lemma or "_" for word in document.sentences[0].words]}
        raise ValueError(f"Stanza has no call {probe.call!r}.")

    def annotate(self, text: str, no_ssplit: bool = False) -> Any:
        tokenizer = self.pipeline.processors["tokenize"]
        with mock.patch.dict(tokenizer.config, no_ssplit=no_ssplit):
            document = tokenizer.process(text)
        if "mwt" in self.pipeline.processors:
            document = self.pipeline.processors["mwt"].process(document)
        return self._analyse(document)

    def _analyse(self, document: Any) -> Any:
        """Tags and lemmas. Like Stanza's own pipeline, never lemmas without the tags they need."""
        tagger, lemmatizer = map(self.pipeline.processors.get, ("pos", "lemma"))
        if tagger:
            document = tagger.process(document)
        if lemmatizer and (tagger or not lemmatizer.config.get("pos")):
            document = lemmatizer.process(document)
        return document

    def _document(self, sentences: Sequence[Sequence[str]]) -> Any:
        tokenizer = self.pipeline.processors["tokenize"]
        text, words = tokenizer.process_pre_tokenized_text([list(row) for row in sentences])
        return self._stanza.Document(words, text)

    def _scores(self, words: Sequence[str]) -> Any:
        tagger, seen = self.pipeline.processors["pos"], []
        classifier = tagger.trainer.model.upos_clf
        with classifier.register_forward_hook(lambda _module, _inputs, out: seen.append(out)):
            tagger.process(self._document([words]))
        return seen[0].numpy()


def _loadable_tokenizer(path: Path, folder: str) -> Path:
    """The file, or if it is from before Stanza 1.3, a copy with the settings that were added since.

    Applications still ship those. Their network is today's, and their weights are not touched.
    """
    checkpoint = read_torch_file(path)
    config = checkpoint["config"]
    if "all_caps" not in config["feat_funcs"]:
        return path
    features = under_todays_names(config["feat_funcs"])
    config = {**_LATER_SETTINGS, **config, "feat_funcs": features}
    copy = Path(folder, "tokenizer.pt")
    torch.save({"lexicon": None, **checkpoint, "config": config}, copy)
    return copy


def _accuracies(document: Any, gold: Mapping[str, Sequence[str]]) -> Observation:
    """In percent. Features are right in any order."""
    found = {}
    for column, expected in gold.items():
        pairs = zip(document.get(column), expected, strict=True)
        if column == "feats":
            correct = [
                set((ours or "_").split("|")) == set(right.split("|")) for ours, right in pairs
            ]
        else:
            correct = [(ours or "_") == right for ours, right in pairs]
        found[f"{column}_accuracy"] = 100 * sum(correct) / len(correct)
    return found


def _columns(document: Any) -> Observation:
    tokens = [token for sentence in document.sentences for token in sentence.tokens]
    words = [word for token in tokens for word in token.words]
    return {
        "tokens": [[t.text, t.start_char, t.end_char, t.words[0].id == 1] for t in tokens],
        "words": [[word.text, word.start_char, word.end_char] for word in words],
        "tags": [[word.upos, word.xpos, word.feats] for word in words],
        "lemmas": [word.lemma for word in words],
    }
