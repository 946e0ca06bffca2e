"""``stanza.Pipeline``, offline, on the same resources folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from speechzoo.errors import MissingExtraError, VerificationError, first_line, require
from speechzoo.probes import Observation, Probe

__all__ = ["Reference"]

_PROCESSORS = ("tokenize", "mwt", "pos", "lemma")
_LONGEST_TOKEN = 1000  # the checkpoints' own, lower limit replaces real URLs with <UNK>


class Reference:
    """Holds the original as ``pipeline``, with just the chosen processors."""

    packages = ("stanza", "torch")

    def __init__(
        self,
        original: Path,
        *,
        lang: str,
        package: str = "default",
        processors: str | Sequence[str] | None = None,
    ) -> None:
        self._stanza = stanza = require("stanza", "reference")
        catalogue = json.loads((original / "resources.json").read_bytes())
        lang = str(lang).strip().lower()
        lang = catalogue[lang].get("alias", lang)
        listed = stanza.resources.common.maintain_processor_list(
            catalogue, lang, str(package).strip().lower(), None
        )
        models = {name: specs[0].package for name, specs in listed if name in _PROCESSORS}
        if processors is not None:
            names = processors.split(",") if isinstance(processors, str) else processors
            wanted = {name.strip().lower() for name in names} & set(models)
            wanted |= {"mwt"} if "tokenize" in wanted and len(wanted) > 1 else set()
            models = {name: model for name, model in models.items() if name in wanted}
        try:
            self.pipeline = stanza.Pipeline(
                lang,
                dir=str(original),
                package=None,
                # Stanza adds an expander unless it is given a list of them, here empty.
                processors={"tokenize": "default", "mwt": [], **models},
                download_method=None,
                use_gpu=False,
                verbose=False,
                tokenize_pretokenized="tokenize" not in models,
                tokenize_max_seqlen=_LONGEST_TOKEN,
                lemma_pretagged=True,
            )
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
                f"Stanza {stanza.__version__} cannot load {original}: {first_line(error)}. "
                "Install the release of Stanza that these files were made for."
            ) from error

    def observe(self, probe: Probe) -> Observation:
        given = probe.inputs
        if probe.call == "annotate":
            return _observe(self.annotate(given["text"]))
        if probe.call == "tag":
            return _observe(self._analyse(self._document(given["sentences"])))
        if probe.call == "score":
            return {"upos_scores": self._scores(given["words"])}
        document = self._document([given["words"]])
        document.set(["upos"], list(given["upos"]))
        self.pipeline.processors["lemma"].process(document)
        return {"lemmas": [word.lemma or "_" for word in document.sentences[0].words]}

    def annotate(self, text: str) -> Any:
        document = self.pipeline.processors["tokenize"].process(text)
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


def _observe(document: Any) -> Observation:
    tokens = [token for sentence in document.sentences for token in sentence.tokens]
    words = [word for token in tokens for word in token.words]
    return {
        "tokens": [[t.text, t.start_char, t.end_char, t.words[0].id == 1] for t in tokens],
        "words": [[word.text, word.start_char, word.end_char] for word in words],
        "tags": [[word.upos, word.xpos, word.feats] for word in words],
        "lemmas": [word.lemma for word in words],
    }
