"""Small Stanza resources folders, written by whichever release of Stanza is installed.

`resources(folder, pos={"charlm": True}, mwt=None)` makes the package `default` of the language
`en`. Each processor takes overrides of its trainer's arguments, or None to be left out. Taggers
and language models keep random weights. The others train for a few steps, so that tokens and
lemmas have likely lengths; `"steps": 0` leaves them random too.
"""

import hashlib
import json
import logging
import random
from collections import Counter
from functools import cached_property
from itertools import chain, islice, repeat
from types import SimpleNamespace

import numpy as np
import torch
from stanza.models import charlm, lemmatizer, mwt_expander, tagger, tokenizer
from stanza.models.common.char_model import CharacterLanguageModel
from stanza.models.common.pretrain import PretrainedWordVocab
from stanza.models.common.vocab import VOCAB_PREFIX, CharVocab
from stanza.models.lemma import data as lemma_data
from stanza.models.lemma import trainer as lemma_trainer
from stanza.models.lemma_classifier.lstm_model import LemmaClassifierLSTM
from stanza.models.mwt import data as mwt_data
from stanza.models.mwt import trainer as mwt_trainer
from stanza.models.pos import data as pos_data
from stanza.models.pos import trainer as pos_trainer
from stanza.models.pos.vocab import WordVocab, XPOSVocab
from stanza.models.tokenization import data as tokenizer_data
from stanza.models.tokenization import trainer as tokenizer_trainer
from stanza.models.tokenization.utils import create_dictionary
from stanza.utils.conll import CoNLL

from tests.stanza import corpus

MODEL = "random"
FLAGS = ["space_before", "capitalized", "numeric", "end_of_para", "start_of_para"]
_TINY = {
    "tokenize": {"emb_dim": 8, "hidden_dim": 12},
    "mwt": {"emb_dim": 8, "hidden_dim": 16},
    "lemma": {"emb_dim": 12, "pos_dim": 12, "hidden_dim": 24},
    "charlm": {"char_emb_dim": 6, "char_hidden_dim": 10},
    "pos": {
        "hidden_dim": 12,
        "char_hidden_dim": 14,
        "deep_biaff_hidden_dim": 16,
        "composite_deep_biaff_hidden_dim": 9,
        "word_emb_dim": 7,
        "char_emb_dim": 6,
        "tag_emb_dim": 5,
        "transformed_dim": 8,
    },
}


def resources(
    folder, *, official_size=False, text=None, vector_size=None, features=None, **processors
):
    """`official_size` keeps the trainers' own sizes, with vocabularies as large as real ones.

    `features` is the number of morphological features that the treebank has.
    """
    logging.getLogger("stanza").setLevel(logging.ERROR)
    builder = _Builder(folder, official_size, text or corpus.prose(150), vector_size, features)
    package = {}
    for processor in ("tokenize", "mwt", "pos", "lemma"):
        options = processors.get(processor, {})
        if isinstance(options, dict):
            random.seed(0), np.random.seed(0), torch.manual_seed(0)
            getattr(builder, processor)(dict(options))
        if options is not None:
            package[processor] = options if options == "identity" else MODEL
    entry = {"lang_name": "English", "packages": {"default": package}}
    for path in sorted((folder / "en").glob("*/*.pt")):
        needs = [
            {"model": kind, "package": MODEL} for kind in builder.needs.get(path.parent.name, [])
        ]
        md5 = hashlib.md5(path.read_bytes()).hexdigest()
        entry[path.parent.name] = {MODEL: {"md5": md5, "dependencies": needs}}
    (folder / "resources.json").write_text(json.dumps({"en": entry, "english": {"alias": "en"}}))
    return folder


def edit(folder, processor, change):
    """Rewrite one file with `change(checkpoint)` applied."""
    path = folder / "en" / processor / f"{MODEL}.pt"
    checkpoint = torch.load(path, weights_only=True)
    change(checkpoint)
    torch.save(checkpoint, path, _use_new_zipfile_serialization=False)
    return path


def _randomise(module, gain=2.0):
    """Stanza starts heads and states at zero, which would hide any fault in reading them."""
    for name, parameter in module.named_parameters():
        if parameter.requires_grad and not name.startswith(
            ("charmodel_forward.", "charmodel_backward.")
        ):
            scale = gain / parameter[0].numel() ** 0.5 if parameter.ndim > 1 else 0.1
            parameter.data.normal_(0, 1.0 if "emb" in name else scale)


def _balance_edits(trainer, batches):
    """So briefly trained, the classifier would keep every word, and the decoder would never run."""
    layer, scores = trainer.model.edit_clf[-1], []
    with layer.register_forward_hook(lambda *call: scores.append(call[-1])), torch.no_grad():
        trainer.predict(batches[0])
        layer.bias -= scores[0].median(0).values


class _Builder:
    def __init__(self, folder, official_size, text, vector_size, features):
        self.folder, self.official_size, self.text = folder, official_size, text
        self.needs = {}
        self.vector_size = vector_size or (100 if official_size else 6)
        features = features or (22 if official_size else 4)
        self.document = CoNLL.conll2doc(input_str=corpus.treebank(text, features))
        self.counts = Counter(self.document.get("text"))

    def path(self, kind):
        (self.folder / "en" / kind).mkdir(parents=True, exist_ok=True)
        return str(self.folder / "en" / kind / f"{MODEL}.pt")

    def arguments(self, module, kind, options):
        parsed = module.parse_args(["--shorthand", "en_random"])
        arguments = dict(parsed) if isinstance(parsed, dict) else vars(parsed)
        sizes = {} if self.official_size else _TINY[kind]
        return arguments | {"lang": "en", "device": "cpu"} | sizes | options

    def filler(self, count):
        return [f"filler{number}" for number in range(count if self.official_size else 0)]

    @cached_property
    def vectors(self):
        words = [*sorted({word.lower() for word in self.counts})[::2], "new\xa0york"]
        vocabulary = PretrainedWordVocab(words + self.filler(250_000), lower=True)
        weight = torch.randn(len(vocabulary), self.vector_size)
        torch.save({"vocab": vocabulary.state_dict(), "emb": weight}, self.path("pretrain"))
        return SimpleNamespace(vocab=vocabulary, emb=weight)

    def charlms(self, processor, directions=("forward", "backward")):
        for direction in directions:
            kind = f"{direction}_charlm"
            if not (self.folder / "en" / kind).exists():
                arguments = self.arguments(charlm, "charlm", {})
                vocabulary = {"char": CharVocab([sorted(set(self.text))])}
                model = CharacterLanguageModel(arguments, vocabulary, False, direction == "forward")
                _randomise(model, 1.0)
                model.save(self.path(kind))
            self.needs.setdefault(processor, []).append(kind)
        return {f"charlm_{way}_file": self.path(f"{way}_charlm") for way in directions}

    def tokenize(self, options):
        steps, lexicon = options.pop("steps", 60), options.pop("lexicon", None)
        defaults = {"feat_funcs": FLAGS, "use_mwt": True, "max_seqlen": 60, "lr0": 0.02}
        arguments = self.arguments(tokenizer, "tokenize", defaults | {"dropout": 0.0} | options)
        reach = max(map(len, lexicon)) if lexicon else 0
        arguments |= {"use_dictionary": bool(lexicon), "num_dict_feat": reach, "batch_size": 16}
        arguments["feat_dim"] = len(arguments["feat_funcs"]) + 2 * reach
        arguments |= {key: 0.0 for key in arguments if key.endswith("_prob")}
        if arguments.get("charlm"):
            arguments |= self.charlms("tokenize", ["forward"])
        self.folder.mkdir(parents=True, exist_ok=True)
        files = {"txt": self.folder / "train.txt", "label": self.folder / "train.labels"}
        paragraphs = corpus.paragraphs(self.text)
        files["txt"].write_text("\n\n".join(paragraphs), "utf-8")
        files["label"].write_text("\n\n".join(map(corpus.labels, paragraphs)))
        dictionary = create_dictionary(lexicon) if lexicon else None
        batches = tokenizer_data.DataLoader(arguments, files, dictionary=dictionary)
        arguments["vocab_size"] = len(batches.vocab)
        trainer = tokenizer_trainer.Trainer(
            arguments, batches.vocab, lexicon, dictionary, device="cpu"
        )
        for _ in range(steps):
            trainer.update(batches.next())
        if not steps:
            _randomise(trainer.model, 4.0)
        trainer.save(self.path("tokenize"))

    def mwt(self, options):
        steps = options.pop("steps", 30)
        defaults = {
            "force_exact_pieces": True,
            "num_layers": 1,
            "non_mwt_replacement": 0.0,
            "dropout": 0.0,
        }
        arguments = self.arguments(mwt_expander, "mwt", defaults | options)
        loader = (
            mwt_data.BinaryDataLoader if arguments["force_exact_pieces"] else mwt_data.DataLoader
        )
        batches = loader(self.document, 24, arguments)
        arguments["vocab_size"] = batches.vocab.size
        trainer = mwt_trainer.Trainer(arguments, batches.vocab, device="cpu")
        known = Counter(map(tuple, self.document.get_mwt_expansions()))
        trainer.train_dict([pair for pair, count in known.items() if count > 2])
        self.train(trainer, batches.to_loader(), steps)
        trainer.save(self.path("mwt"))

    def pos(self, options):
        separator = options.pop("xpos_separator", None)
        arguments = self.arguments(tagger, "pos", {"word_cutoff": 2} | options)
        if arguments["charlm"]:
            arguments |= self.charlms("pos")
        if arguments["pretrain"]:
            self.needs.setdefault("pos", []).append("pretrain")
        vocabularies = pos_data.Dataset.init_vocab([self.document], arguments)
        rows = pos_data.Dataset.load_doc(self.document)
        vocabularies["xpos"] = (
            WordVocab(rows, "en_random", idx=2, ignore=["_"])
            if separator is None
            else XPOSVocab(rows, "en_random", idx=2, sep=separator)
        )
        vectors = self.vectors if arguments["pretrain"] else None
        trainer = pos_trainer.Trainer(arguments, vocabularies, vectors, device="cpu")
        _randomise(trainer.model)
        trainer.save(self.path("pos"))

    def lemma(self, options):
        untuned = not self.official_size and "steps" not in options
        steps = options.pop("steps", 150 if self.official_size else 40)
        contextual = options.pop("contextual", [])
        arguments = self.arguments(lemmatizer, "lemma", {"dropout": 0.0} | options)
        if arguments["charlm"]:
            arguments |= self.charlms("lemma")
        batches = lemma_data.DataLoader(self.document, 32, arguments)
        arguments["vocab_size"] = batches.vocab["char"].size
        arguments["pos_vocab_size"] = batches.vocab["pos"].size
        trainer = lemma_trainer.Trainer(arguments, batches.vocab, device="cpu")
        triples = self.document.get(["text", "upos", "lemma"])
        known = [row for row in triples if self.counts[row[0]] > 1]
        others = [["reads", tag, "reading"] for tag in corpus.UPOS[::2]]
        trainer.train_dict(known + others + [[word, "X", word] for word in self.filler(150_000)])
        self.train(trainer, batches, steps)
        if untuned and trainer.model is not None and arguments["edit"]:
            _balance_edits(trainer, batches)
        trainer.contextual_lemmatizers = [self.contextual(**each) for each in contextual]
        trainer.save(self.path("lemma"))

    def contextual(self, words, use_charlm=False, reserved=VOCAB_PREFIX, upos_emb_dim=4):
        files = self.charlms("lemma") if use_charlm else {}
        self.needs.setdefault("lemma", []).append("pretrain")
        arguments = {"hidden_dim": 7, "num_heads": 0, "upos_emb_dim": upos_emb_dim}
        model = LemmaClassifierLSTM(
            arguments | {"use_charlm": use_charlm},
            3,
            self.vectors,
            {f"{words[0]}-{number}": number for number in (2, 0, 1)},
            {tag: index for index, tag in enumerate([*reserved, *corpus.UPOS[:8]])},
            [*reserved, *sorted(self.counts)[::3]],
            set(words),
            set(corpus.UPOS[1:]),
            use_charlm,
            **files,
        )
        _randomise(model, 3.0)
        return model

    @staticmethod
    def train(trainer, batches, steps):
        if trainer.model is None:
            return
        trainer.optimizer = torch.optim.Adam(trainer.model.parameters(), 0.01)
        for batch in islice(chain.from_iterable(repeat(batches)), steps):
            trainer.update(batch)
        if not steps:
            _randomise(trainer.model, 3.0)
