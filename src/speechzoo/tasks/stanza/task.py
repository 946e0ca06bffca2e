"""The task: the processors of one Stanza package, in order."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import IO, overload

import numpy as np

from speechzoo.batch.steps import Batching, together
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.session import Backend, SessionOptions
from speechzoo.errors import BundleError, InputError
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.base import Task
from speechzoo.tasks.offers import Offer
from speechzoo.tasks.stanza import arguments
from speechzoo.tasks.stanza.batching import Integers, groups
from speechzoo.tasks.stanza.document import Document, Sentence, Token, Word
from speechzoo.tasks.stanza.expander import Expander
from speechzoo.tasks.stanza.lemmatizer import Lemmatizer
from speechzoo.tasks.stanza.limits import LONGEST_CONTEXT, LONGEST_WORD, PASSAGE, PLACEHOLDER
from speechzoo.tasks.stanza.observation import accuracies, columns_of
from speechzoo.tasks.stanza.options import AnnotateOptions
from speechzoo.tasks.stanza.paragraphs import Passage
from speechzoo.tasks.stanza.resources import Resources
from speechzoo.tasks.stanza.settings import IDENTITY, Processor, StanzaSettings
from speechzoo.tasks.stanza.tagger import Tagger
from speechzoo.tasks.stanza.tensorflow import annotation_offer
from speechzoo.tasks.stanza.tokenizer import Split, Tokenizer

_ALL_WHOLE_TEXTS = Batching(seconds=1, padding=0)  # They count as 0 s: each processor sorts them.
_WITHOUT_TOKENIZER = "Use tag() or lemmatize() on words, or choose a package that has one."


class Stanza(Task):
    """Annotates text. No result depends on what else is in the same call.

    Attributes:
        processors: Which of `tokenize`, `mwt`, `pos` and `lemma` the bundle has.
        columns: Which of `lemma`, `upos`, `xpos` and `feats` it can predict.
    """

    settings: StanzaSettings

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        super().__init__(bundle, backend)
        self.processors: tuple[str, ...] = tuple(self.settings.processors)
        self.columns: tuple[str, ...] = tuple(self.settings.columns)
        self._resources = Resources(bundle, self.graph)

    @overload
    def annotate(  # type: ignore[overload-overlap]
        self, text: str, *, tokenize_no_ssplit: bool = False
    ) -> Document: ...
    @overload
    def annotate(
        self, text: Iterable[str], *, tokenize_no_ssplit: bool = False
    ) -> list[Document]: ...
    def annotate(
        self, text: str | Iterable[str], *, tokenize_no_ssplit: bool = False
    ) -> Document | list[Document]:
        """Annotate raw text. Several texts give a list, and are faster than one call for each.

        A blank line always ends a sentence; with `tokenize_no_ssplit`, nothing else does. A
        lemmatizer that needs UPOS runs only if the bundle has a tagger.
        """
        self._require("tokenize", _WITHOUT_TOKENIZER)
        options = AnnotateOptions(tokenize_no_ssplit)
        if isinstance(text, str | bytes) or not isinstance(text, Iterable):
            return self._annotate([arguments.as_text(text, "The text")], options)[0]
        items = enumerate(arguments.as_list(text, "Several texts"), 1)
        return self._annotate([arguments.as_text(item, f"Text {n}") for n, item in items], options)

    def stream(
        self, text: IO[str] | Iterable[str], *, tokenize_no_ssplit: bool = False
    ) -> Iterator[Sentence]:
        """The sentences of one text of any size, in constant memory.

        Args:
            text: An open text file, or strings that are joined as they are. The result is that
                of `annotate`, wherever the pieces begin and end.
        """
        self._require("tokenize", _WITHOUT_TOKENIZER)
        return self._stream(arguments.pieces_of(text), AnnotateOptions(tokenize_no_ssplit))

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
        if upos is not None:
            self._require("lemma")
        elif not self._lemmatizes_untagged:
            self._require("pos", "Give UPOS tags, or choose a package that has one.")
        result = _join_words(arguments.as_list(sentences, "sentences", "Try [words]."))
        if upos is not None:
            _set_tags(result, arguments.as_list(upos, "upos"))
        for group in groups([len(sentence.text) for sentence in result], PASSAGE):
            self._analyse(result[group], tagged=upos is not None)
        return Document(" ".join(sentence.text for sentence in result), result)

    def lemmatize(self, words: Sequence[str], upos: Sequence[str | None]) -> list[str]:
        """The lemma of each word, given its UPOS. Contextual rules see the words as a sentence."""
        self._require("lemma")
        forms = arguments.as_words(words, "words")
        tags = arguments.as_tags(upos, len(forms), "upos")
        return self._lemmas(forms, tags, _stretches([len(forms)]))

    def offer(self) -> Offer:
        return annotation_offer(self.annotate, self.columns)

    def observe(self, probe: Probe) -> Observation:
        given = probe.inputs
        match probe.call:
            case "annotate":
                no_ssplit = bool(given.get("tokenize_no_ssplit"))
                return columns_of(self.annotate(given["text"], tokenize_no_ssplit=no_ssplit))
            case "tag":
                return columns_of(self.tag(given["sentences"]))
            case "accuracy":
                return accuracies(self.tag(given["sentences"]), given["gold"])
            case "score":
                lengths = np.array([len(given["words"])])
                [(_, scores, _)] = self._tagger.read(given["words"], lengths)
                return {"upos_scores": scores}
            case "lemmatize":
                return {"lemmas": self.lemmatize(given["words"], given["upos"])}
        raise BundleError(f"A stanza bundle has no probe {probe.call!r}. Upgrade speechzoo.")

    @staticmethod
    def tune_session(options: SessionOptions, graph: str) -> None:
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
        return "lemma" in self.processors and not self.settings.lemmas_need_upos

    def _require(
        self, processor: Processor, advice: str = "Choose a package that has one."
    ) -> None:
        if processor not in self.processors:
            raise InputError(
                f"This bundle has no {processor} processor, only {', '.join(self.processors)}. "
                f"{advice}"
            )

    def _annotate(self, texts: list[str], options: AnnotateOptions) -> list[Document]:
        results: list[list[Sentence]] = []
        for group in groups([len(text) for text in texts], PASSAGE):
            first = texts[group.start]
            if len(first) > PASSAGE:
                results.append(list(self._stream(arguments.pieces_of(first), options)))
            else:
                splits = self._process([Passage(text) for text in texts[group]], options)
                results += [split.sentences for split in splits]
        return [Document(*pair) for pair in zip(texts, results, strict=True)]

    def _stream(self, pieces: Iterator[str], options: AnnotateOptions) -> Iterator[Sentence]:
        held = ""  # text that has been read, and not yet annotated
        offset = sentences = 0
        resumed = final = False
        while not final:
            held = _top_up(held, pieces)
            final = len(held) <= PASSAGE
            passage = Passage(held[:PASSAGE], offset, resumed, final)
            seconds = 0 if final else math.inf  # A text that goes on cannot share a batch.
            split = together(self._process, passage, seconds, _ALL_WHOLE_TEXTS, options)
            for sentence in split.sentences:
                sentence.index += sentences
            held = held[split.used :]
            offset += split.used
            resumed = split.resumed
            sentences += len(split.sentences)
            yield from split.sentences
            del split  # before the next passage's words are made

    def _process(self, passages: Sequence[Passage], options: AnnotateOptions) -> list[Split]:
        splits = self._tokenizer.split(passages, options)
        if "mwt" in self.processors:
            self._expander.expand([token for split in splits for token in split.multiword])
        for split in splits:
            for index, sentence in enumerate(split.sentences):
                sentence.index = index
        self._analyse([sentence for split in splits for sentence in split.sentences])
        return splits

    def _analyse(self, sentences: Sequence[Sentence], tagged: bool = False) -> None:
        """Number the words, and fill in their tags and lemmas."""
        words: list[Word] = []
        sizes = []
        for sentence in sentences:
            own = sentence.words
            for number, word in enumerate(own, 1):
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
        if self.settings.processors["lemma"] == IDENTITY or not forms:
            return forms
        readable = _readable(forms)
        lemmas = self._lemmatizer.lemmatize(readable, upos, lengths)
        if readable is forms:
            return lemmas
        pairs = zip(forms, lemmas, strict=True)
        return [form if len(form) > LONGEST_WORD else lemma for form, lemma in pairs]


def _top_up(held: str, pieces: Iterator[str]) -> str:
    """Add pieces until there is more than a passage, or they run out."""
    collected, size = [held], len(held)
    while size <= PASSAGE and (piece := next(pieces, None)) is not None:
        collected.append(piece)
        size += len(piece)
    return "".join(collected)


def _join_words(sentences: Sequence[Sequence[str]]) -> list[Sentence]:
    """Sentences whose offsets are those of all the words, joined by spaces."""
    result, start = [], 0
    for index, item in enumerate(sentences):
        forms = arguments.as_words(item, f"Sentence {index + 1}")
        if not forms:
            raise InputError(f"Sentence {index + 1} has no words. Leave it out.")
        tokens = []
        for form in forms:
            end = start + len(form)
            tokens.append(Token(form, start, end, [Word(0, form, start, end)], " "))
            start = end + 1
        result.append(Sentence(index, " ".join(forms), tokens))
    if result:
        result[-1].tokens[-1].spaces_after = ""
    return result


def _readable(forms: list[str]) -> list[str]:
    if max(map(len, forms)) <= LONGEST_WORD:
        return forms
    return [form if len(form) <= LONGEST_WORD else PLACEHOLDER for form in forms]


def _stretches(sizes: Sequence[int]) -> Integers:
    """Sentence lengths, with any over the limit divided."""
    lengths = [
        min(LONGEST_CONTEXT, size - start)
        for size in sizes
        for start in range(0, size, LONGEST_CONTEXT)
    ]
    return np.array(lengths, np.int64)


def _set_tags(sentences: Sequence[Sentence], upos: Sequence[Sequence[str | None]]) -> None:
    if len(upos) != len(sentences):
        raise InputError(f"upos has {len(upos)} lists for {len(sentences)} sentences. Match them.")
    for sentence, given in zip(sentences, upos, strict=True):
        tags = arguments.as_tags(
            given, len(sentence.tokens), f"upos of sentence {sentence.index + 1}"
        )
        for word, tag in zip(sentence.words, tags, strict=True):
            word.upos = tag
