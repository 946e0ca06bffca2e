"""The task: the processors of one Stanza package, in order."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import IO, Any, overload

import numpy as np

from speechzoo.bundle import Bundle
from speechzoo.bundle.probes import Observation, Probe
from speechzoo.bundle.session import Backend
from speechzoo.errors import BundleError, InputError
from speechzoo.tasks.base import Task
from speechzoo.tasks.stanza import inputs
from speechzoo.tasks.stanza.batching import Integers, groups
from speechzoo.tasks.stanza.document import Document, Sentence, Token, Word
from speechzoo.tasks.stanza.expander import Expander
from speechzoo.tasks.stanza.lemmatizer import Lemmatizer
from speechzoo.tasks.stanza.limits import LONGEST_CONTEXT, LONGEST_WORD, PASSAGE, STAND_IN
from speechzoo.tasks.stanza.paragraphs import Passage
from speechzoo.tasks.stanza.resources import Resources
from speechzoo.tasks.stanza.tagger import Tagger
from speechzoo.tasks.stanza.tokenizer import Split, Tokenizer


class Stanza(Task):
    """Annotates text. No result depends on what else is in the same call.

    Attributes:
        processors: Which of ``tokenize``, ``mwt``, ``pos`` and ``lemma`` the bundle has.
        columns: Which of ``lemma``, ``upos``, ``xpos`` and ``feats`` it can predict.
    """

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        super().__init__(bundle, backend)
        self.processors: tuple[str, ...] = tuple(self.settings["processors"])
        self.columns: tuple[str, ...] = tuple(self.settings["columns"])
        self._resources = Resources(bundle, self.graph)

    @overload
    def annotate(self, text: str) -> Document: ...  # type: ignore[overload-overlap]
    @overload
    def annotate(self, text: Iterable[str]) -> list[Document]: ...
    def annotate(self, text: str | Iterable[str]) -> Document | list[Document]:
        """Annotate raw text. Several texts give a list, and are faster than one call for each.

        A blank line always ends a sentence. A lemmatizer that needs UPOS runs only if the bundle
        has a tagger.
        """
        self._require("tokenize", "Use tag() or lemmatize() on words, or")
        if isinstance(text, str | bytes) or not isinstance(text, Iterable):
            return self.annotate([inputs.as_text(text, "The text")])[0]
        texts = [
            inputs.as_text(item, f"Text {number}")
            for number, item in enumerate(inputs.as_list(text, "Several texts"), 1)
        ]
        results: list[list[Sentence]] = []
        for group in groups([len(item) for item in texts], PASSAGE):
            if len(texts[group.start]) > PASSAGE:
                results.append(list(self.stream(texts[group.start])))
            else:
                splits = self._process([Passage(item) for item in texts[group]])
                results += [split.sentences for split in splits]
        return [Document(*pair) for pair in zip(texts, results, strict=True)]

    def stream(self, text: IO[str] | Iterable[str]) -> Iterator[Sentence]:
        """The sentences of one text of any size, in constant memory.

        Args:
            text: An open text file, or strings that are joined as they are. The result is that
                of :meth:`annotate`, wherever the pieces begin and end.
        """
        self._require("tokenize", "Use tag() or lemmatize() on words, or")
        pieces = inputs.pieces_of(text)
        held, offset, resumed, count, final = "", 0, False, 0, False
        while not final:
            collected, size = [held], len(held)
            while size <= PASSAGE and (piece := next(pieces, None)) is not None:
                collected.append(piece)
                size += len(piece)
            held, final = "".join(collected), size <= PASSAGE
            (split,) = self._process([Passage(held[:PASSAGE], offset, resumed, final)], count)
            held, offset, resumed = held[split.used :], offset + split.used, split.resumed
            count += len(split.sentences)
            yield from split.sentences
            del split  # before the next passage's words are made

    def tag(
        self,
        sentences: Iterable[Sequence[str]],
        upos: Iterable[Sequence[str | None]] | None = None,
    ) -> Document:
        """Tag and lemmatize sentences that are already split into words.

        The document's text is all the words, joined by spaces.

        Args:
            sentences: A list of words for each sentence.
            upos: Known tags in the same shape. They replace the tagger, so only lemmas are added.
        """
        if upos is not None or not self._lemmatizes_untagged:
            self._require("pos" if upos is None else "lemma", "Give UPOS tags, or" * (upos is None))
        result, at = [], 0
        for index, item in enumerate(inputs.as_list(sentences, "sentences", "Try [words].")):
            if not (forms := inputs.as_words(item, f"Sentence {index + 1}")):
                raise InputError(f"Sentence {index + 1} has no words. Leave it out.")
            tokens = []
            for form in forms:
                end = at + len(form)
                tokens.append(Token(form, at, end, [Word(0, form, at, end)], " "))
                at = end + 1
            result.append(Sentence(index, " ".join(forms), tokens))
        if result:
            result[-1].tokens[-1].spaces_after = ""
        if upos is not None:
            _set_tags(result, inputs.as_list(upos, "upos"))
        for group in groups([len(sentence.text) for sentence in result], PASSAGE):
            self._analyse(result[group], tagged=upos is not None)
        return Document(" ".join(sentence.text for sentence in result), result)

    def lemmatize(self, words: Sequence[str], upos: Sequence[str | None]) -> list[str]:
        """The lemma of each word, given its UPOS. Contextual rules see the words as a sentence."""
        self._require("lemma")
        forms = inputs.as_words(words, "words")
        tags = inputs.as_tags(upos, len(forms), "upos")
        return self._lemmas(forms, tags, _stretches([len(forms)]))

    def observe(self, probe: Probe) -> Observation:
        given = probe.inputs
        if probe.call == "lemmatize":
            return {"lemmas": self.lemmatize(given["words"], given["upos"])}
        if probe.call == "score":
            ((_, scores, _),) = self._tagger.read(given["words"], np.array([len(given["words"])]))
            return {"upos_scores": scores}
        if probe.call == "annotate":
            return _observe(self.annotate(given["text"]))
        if probe.call == "tag":
            return _observe(self.tag(given["sentences"]))
        raise BundleError(f"A stanza bundle has no probe {probe.call!r}. Upgrade speechzoo.")

    @staticmethod
    def tune_session(options: Any, graph: str) -> None:
        """Graphs take turns, so one's idle threads must not keep the cores from the next."""
        options.add_session_config_entry("session.force_spinning_stop", "1")

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self._resources)

    @cached_property
    def _expander(self) -> Expander:
        return Expander(self._resources)

    @cached_property
    def _tagger(self) -> Tagger:
        return Tagger(self._resources)

    @cached_property
    def _lemmatizer(self) -> Lemmatizer:
        return Lemmatizer(self._resources)

    @property
    def _lemmatizes_untagged(self) -> bool:
        return "lemma" in self.processors and not self.settings["lemmas_need_upos"]

    def _require(self, processor: str, alternative: str = "") -> None:
        if processor not in self.processors:
            advice = f"{alternative} export" if alternative else "Export"
            raise InputError(
                f"This bundle has no {processor} processor, only {', '.join(self.processors)}. "
                f"{advice} a package that has one."
            )

    def _process(self, passages: Sequence[Passage], first_index: int = 0) -> list[Split]:
        splits = self._tokenizer.split(passages)
        if "mwt" in self.processors:
            self._expander.expand([token for split in splits for token in split.multiword])
        for split in splits:
            for index, sentence in enumerate(split.sentences, first_index):
                sentence.index = index
        self._analyse([sentence for split in splits for sentence in split.sentences])
        return splits

    def _analyse(self, sentences: Sequence[Sentence], tagged: bool = False) -> None:
        """Number the words, and fill in their tags and lemmas."""
        words: list[Word] = []
        sizes = []
        for sentence in sentences:
            for number, word in enumerate(own := sentence.words, 1):
                word.id = number
            words += own
            sizes.append(len(own))
        if not words:
            return
        forms, lengths = [word.text for word in words], _stretches(sizes)
        if "pos" in self.processors and not tagged:
            columns = self._tagger.tag(_readable(forms), lengths)
            for word, upos, xpos, feats in zip(words, *columns, strict=True):
                word.upos, word.xpos, word.feats = upos, xpos, feats
            tagged = True
        if self._lemmatizes_untagged or (tagged and "lemma" in self.processors):
            lemmas = self._lemmas(forms, [word.upos for word in words], lengths)
            for word, lemma in zip(words, lemmas, strict=True):
                word.lemma = lemma if lemma != "_" or word.text == "_" else None

    def _lemmas(self, forms: list[str], upos: list[str | None], lengths: Integers) -> list[str]:
        if self.settings["processors"]["lemma"] == "identity" or not forms:
            return forms
        readable = _readable(forms)
        lemmas = self._lemmatizer.lemmatize(readable, upos, lengths)
        if readable is forms:
            return lemmas
        return [f if len(f) > LONGEST_WORD else x for f, x in zip(forms, lemmas, strict=True)]


def _readable(forms: list[str]) -> list[str]:
    if max(map(len, forms)) <= LONGEST_WORD:
        return forms
    return [form if len(form) <= LONGEST_WORD else STAND_IN for form in forms]


def _stretches(sizes: Sequence[int]) -> Integers:
    """Sentence lengths, with any over the limit divided."""
    lengths = [
        min(LONGEST_CONTEXT, size - start)
        for size in sizes
        for start in range(0, size, LONGEST_CONTEXT)
    ]
    return np.array(lengths, np.int64)


def _set_tags(sentences: Sequence[Sentence], upos: Sequence[Any]) -> None:
    if len(upos) != len(sentences):
        raise InputError(f"upos has {len(upos)} lists for {len(sentences)} sentences. Match them.")
    for sentence, given in zip(sentences, upos, strict=True):
        tags = inputs.as_tags(given, len(sentence.tokens), f"upos of sentence {sentence.index + 1}")
        for word, tag in zip(sentence.words, tags, strict=True):
            word.upos = tag


def _observe(document: Document) -> Observation:
    tokens = [token for sentence in document.sentences for token in sentence.tokens]
    return {
        "tokens": [[t.text, t.start_char, t.end_char, t.words[0].id == 1] for t in tokens],
        "words": [[word.text, word.start_char, word.end_char] for word in document.words],
        "tags": [[word.upos, word.xpos, word.feats] for word in document.words],
        "lemmas": [word.lemma for word in document.words],
    }
