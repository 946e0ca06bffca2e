"""Stanza's tokenizer, multi-word expander, tagger and lemmatizer, in the order that they run.

Paper: Qi et al., "Stanza: A Python Natural Language Processing Toolkit for Many Human Languages",
arXiv:2003.07082. Origin: https://github.com/stanfordnlp/stanza. The code is Apache-2.0, the
language packs are ODC-By, and each treebank keeps its own terms.

The processors share the word features of `embeddings`, and the encoder-decoder of `seq2seq`.

Departures made for export:

- Padded batches with true lengths replace packed sequences, and ids replace strings.
- Word vectors and character language models are graphs of their own, so a bundle holds each once
  however many processors read it. The tagger's character LSTM is one too, because it needs to see
  each distinct word only once.
- The bilinear XPOS and feature heads are stored as one matrix for each UPOS.
- An encoder-decoder is two graphs, so that only the words that need it are decoded. The search
  is inside the decoder, and unseen characters are numbered per word instead of per batch.

Shapes are B sequences of T characters or words.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.lstm import LSTM
from speechzoo_models.stanza.embeddings import initial_state
from speechzoo_models.stanza.seq2seq import two_layers

_CONTEXTUAL_MLP_SIZE = 64  # fixed in the original


class Tokenizer(nn.Module):
    """Labels each character.

    One BiLSTM scores the ends of tokens, sentences and, if `multiword`, multi-word tokens. If
    `hierarchical`, a second one refines the scores. If `gated`, it reads the states only at
    likely token ends.
    """

    def __init__(
        self,
        characters: int,
        embedding_size: int,
        feature_size: int,
        context_size: int,
        hidden_size: int,
        layers: int,
        multiword: bool,
        hierarchical: bool,
        gated: bool,
    ) -> None:
        super().__init__()
        self.feature_size = feature_size
        self.context_size = context_size
        self.multiword = multiword
        self.hierarchical = hierarchical
        self.gated = gated

        input_size = embedding_size + context_size + feature_size
        kinds_of_end = 3 if multiword else 2
        self.embeddings = nn.Embedding(characters, embedding_size)
        self.rnn = LSTM(input_size, hidden_size, layers, bidirectional=True)
        self.ends = nn.Linear(2 * hidden_size, kinds_of_end)
        if hierarchical:
            self.rnn2 = LSTM(2 * hidden_size, hidden_size, bidirectional=True)
            self.ends2 = nn.Linear(2 * hidden_size, kinds_of_end, bias=False)
        if gated:
            self.gate_sharpness = nn.Buffer(torch.zeros(1))

    def forward(
        self, characters: Tensor, features: Tensor, lengths: Tensor, context: Tensor | None = None
    ) -> Tensor:
        """`[B, T]`, `[B, T, F]`, `[B]`, `[B, T, C]` -> labels `[B, T]`."""
        x = self.embeddings(characters)
        inputs = [x, features] if context is None else [x, context, features]
        states, _ = self.rnn(torch.cat(inputs, 2), lengths)
        scores = self.ends(states)
        if self.hierarchical:
            if self.gated:
                token_score = scores[..., :1]
                states = states * torch.sigmoid(token_score * self.gate_sharpness)
            states, _ = self.rnn2(states, lengths)
            scores = scores + self.ends2(states)
        return self._label(scores.permute(2, 0, 1))

    def _label(self, scores: Tensor) -> Tensor:
        """`[kinds of end, B, T]` -> `[B, T]`.

        The ends are independent, so the likeliest kind of end follows from each score's sign. It
        is chosen if its probability beats that of no end at all.
        """
        token, sentence = scores[0], scores[1]
        label: Tensor = 1 + (sentence > 0).long()
        probability = torch.sigmoid(token) * torch.sigmoid(sentence.abs())
        if self.multiword:
            multiword = scores[2]
            label = label + 2 * (multiword > 0).long()
            probability = probability * torch.sigmoid(multiword.abs())
        return label * (probability > torch.sigmoid(-token)).long()


class CutClassifier(nn.Module):
    """The expander for languages whose words always spell their token. Others use `seq2seq`."""

    def __init__(self, characters: int, embedding_size: int, hidden_size: int, layers: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(characters, embedding_size)
        self.encoder = LSTM(embedding_size, hidden_size, layers, bidirectional=True)
        self.output_layer = two_layers(2 * hidden_size, 2 * hidden_size, 2)

    def forward(self, characters: Tensor, lengths: Tensor) -> Tensor:
        """`[B, T]`, `[B]` -> `[B, T]`, 1 where a word starts."""
        states, _ = self.encoder(self.embedding(characters), lengths)
        scores: Tensor = self.output_layer(states)
        return scores.argmax(2)


class HighwayLayer(nn.Module):
    """A BiLSTM, and a gated path around it."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.lstm = LSTM(input_size, hidden_size, bidirectional=True)
        self.highway = nn.Linear(input_size, 2 * hidden_size)
        self.gate = nn.Linear(input_size, 2 * hidden_size)

    def forward(self, x: Tensor, lengths: Tensor, state: tuple[Tensor, Tensor]) -> Tensor:
        """`[B, T, input_size]` -> `[B, T, 2 * hidden_size]`."""
        states: Tensor = self.lstm(x, lengths, state)[0]
        return states + torch.sigmoid(self.gate(x)) * torch.tanh(self.highway(x))


class Tagger(nn.Module):
    """UPOS from a highway BiLSTM over a sentence.

    Args:
        features: The width of each block of the `features` input, and the width that it is
            projected to (0 for none). The blocks are the word's vector, then its spelling or the
            two language models' states.
    """

    def __init__(
        self,
        words: int,
        embedding_size: int,
        features: Sequence[Sequence[int]],
        hidden_size: int,
        layers: int,
        head_size: int,
        tags: int,
    ) -> None:
        super().__init__()
        self.word_emb = nn.Embedding(words, embedding_size) if embedding_size else None
        self.widths = [width for width, _ in features]
        self.projections = nn.ModuleList(
            nn.Linear(width, projected, bias=False) if projected else nn.Identity()
            for width, projected in features
        )
        input_size = embedding_size + sum(projected or width for width, projected in features)
        input_sizes = [input_size] + [2 * hidden_size] * (layers - 1)
        self.layers = nn.ModuleList(HighwayLayer(size, hidden_size) for size in input_sizes)
        self.h_init = nn.Parameter(torch.zeros(2 * layers, 1, hidden_size))
        self.c_init = nn.Parameter(torch.zeros_like(self.h_init))
        self.upos_hid = nn.Linear(2 * hidden_size, head_size)
        self.upos_clf = nn.Linear(head_size, tags)

    def forward(
        self, words: Tensor, lengths: Tensor, features: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """`[B, T]`, `[B]`, `[B, T, F]` -> scores `[B, T, tags]` and states `[B, T, 2H]`."""
        inputs = [] if self.word_emb is None else [self.word_emb(words)]
        if features is not None:
            blocks = features.split(self.widths, 2)
            inputs += [project(x) for project, x in zip(self.projections, blocks, strict=True)]
        x = torch.cat(inputs, 2)
        for index, layer in enumerate(self.layers):
            directions = slice(2 * index, 2 * index + 2)
            state = initial_state(self.h_init[directions], self.c_init[directions], words)
            x = layer(x, lengths, state)
        return self.upos_clf(torch.relu(self.upos_hid(x))), x


class Head(nn.Module):
    """One tag column, made of one or more slots that each choose among their own values.

    It is bilinear in the word's state and its UPOS embedding, each with a one appended. With a
    `tag_size` of 0 it is linear in the state.

    Attributes:
        columns: Each slot's places among the `values`. A short slot is padded with its own first
            place, which wins the tie with its copies.
    """

    def __init__(
        self, state_size: int, tag_size: int, hidden_size: int, values: int, slots: int, widest: int
    ) -> None:
        super().__init__()
        self.hidden = nn.Linear(state_size, hidden_size)
        shape = (values, hidden_size + 1, tag_size + 1) if tag_size else (values, hidden_size)
        self.weight = nn.Parameter(torch.zeros(shape))
        self.bias = nn.Parameter(torch.zeros(values))
        self.columns = nn.Buffer(torch.zeros(slots, widest, dtype=torch.int64))

    def forward(self, states: Tensor, upos: Tensor, embeddings: Tensor) -> Tensor:
        """`[N, state_size]`, `[1]`, `[tags, tag_size]` -> value ids `[N, slots]`."""
        weights, biases = self._by_tag(embeddings)
        weight = weights.index_select(0, upos).squeeze(0)
        scores = torch.relu(self.hidden(states)) @ weight + biases.index_select(0, upos)
        if len(self.columns) == 1:
            return scores.argmax(1, keepdim=True)
        by_slot = functional.embedding(self.columns, scores.T)  # [slots, values, N]
        return by_slot.argmax(1).T

    def _by_tag(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """For a given UPOS the head is an affine map: `[tags, hidden, values]`, and its bias."""
        tags, tag_size = embeddings.shape
        if not tag_size:
            return self.weight.T.expand(tags, -1, -1), self.bias.expand(tags, -1)
        extended = functional.pad(embeddings, (0, 1), value=1.0)
        maps = (self.weight.double() @ extended.double().T).permute(2, 1, 0)
        return maps[:, :-1].float(), (maps[:, -1] + self.bias.double()).float()


class TagHeads(nn.Module):
    """XPOS and features for N words that share one UPOS. Each has the sizes of its `Head`."""

    def __init__(
        self,
        state_size: int,
        tags: int,
        tag_size: int,
        xpos: Mapping[str, int],
        feats: Mapping[str, int],
    ) -> None:
        super().__init__()
        self.upos = nn.Parameter(torch.zeros(tags, tag_size))
        self.xpos = Head(state_size, tag_size, **xpos)
        self.feats = Head(state_size, tag_size, **feats)

    def forward(self, states: Tensor, upos: Tensor) -> tuple[Tensor, Tensor]:
        """`[N, state_size]`, `[]` -> `[N, XPOS slots]`, `[N, feature slots]`."""
        upos = upos.reshape(1)
        return self.xpos(states, upos, self.upos), self.feats(states, upos, self.upos)


class ContextualClassifier(nn.Module):
    """After the lemmatizer's `seq2seq`: chooses among the lemmas of a word such as English 's."""

    def __init__(
        self,
        vector_size: int,
        words: int,
        tags: int,
        tag_size: int,
        context_size: int,
        hidden_size: int,
        lemmas: int,
    ) -> None:
        super().__init__()
        self.context_size = context_size
        self.delta_embedding = nn.Embedding(words, vector_size)
        self.upos_emb = nn.Embedding(tags, tag_size) if tag_size else None
        self.lstm = LSTM(vector_size + tag_size + context_size, hidden_size, bidirectional=True)
        self.mlp = two_layers(2 * hidden_size, _CONTEXTUAL_MLP_SIZE, lemmas)

    def forward(
        self,
        vectors: Tensor,
        words: Tensor,
        upos: Tensor,
        lengths: Tensor,
        context: Tensor | None = None,
    ) -> Tensor:
        """`[B, T, V]`, `[B, T]`, `[B, T]`, `[B]`, `[B, T, C]` -> `[B, T]`."""
        inputs = [vectors + self.delta_embedding(words)]
        if self.upos_emb is not None:
            inputs.append(self.upos_emb(upos))
        if context is not None:
            inputs.append(context)
        states, _ = self.lstm(torch.cat(inputs, 2), lengths)
        scores: Tensor = self.mlp(states)
        return scores.argmax(2)
