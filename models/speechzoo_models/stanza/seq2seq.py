"""The character encoder-decoder behind the lemmatizer and one of the expanders."""

import torch
from torch import Tensor, nn

from speechzoo_models.graph import GraphSpec, Output
from speechzoo_models.layers.lstm import LSTM
from speechzoo_models.stanza.part import (
    END,
    PAD,
    START,
    UNKNOWN,
    Part,
    context_inputs,
    floats_input,
    ids_input,
    lengths_input,
    row_input,
    two_layers,
)

_CHARACTERS_DOC = (
    "Ids between the start id 2 and the end id 3, padded with 0. A word's unseen characters are "
    "numbered upward from the size of the vocabulary."
)
_MASKED = -1e12


def _embed(embedding: nn.Embedding, ids: Tensor) -> Tensor:
    embedded: Tensor = embedding(torch.where(ids < embedding.num_embeddings, ids, UNKNOWN))
    return embedded


class Encoder(Part):
    """Reads a word, after its UPOS if ``tags`` is not 0, and chooses among ``edits``."""

    def __init__(
        self,
        characters: int,
        embedding_size: int,
        hidden_size: int,
        layers: int,
        tags: int,
        context_size: int,
        edits: int,
    ) -> None:
        super().__init__()
        self.context_size = context_size
        self.embedding = nn.Embedding(characters, embedding_size)
        self.pos_embedding = nn.Embedding(tags, embedding_size) if tags else None
        self.encoder = LSTM(embedding_size + context_size, hidden_size // 2, layers, True)
        self.edit_clf = two_layers(hidden_size, hidden_size // 2, edits) if edits else None

    def forward(
        self,
        characters: Tensor,
        lengths: Tensor,
        upos: Tensor | None = None,
        context: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        """``[B, T]``, ``[B]``, ``[B]``, ``[B, T, C]`` -> ``[B, P, H]``, twice ``[B, H]``, ``[B]``."""
        x = _embed(self.embedding, characters)
        if self.pos_embedding is not None:
            x, lengths = torch.cat([self.pos_embedding(upos).unsqueeze(1), x], 1), lengths + 1
            if context is not None:  # padded at the end, so it runs one place ahead, as trained
                context = nn.functional.pad(context, (0, 0, 0, 1))
        if context is not None:
            x = torch.cat([x, context], 2)
        memory, (h, c) = self.encoder(x, lengths)
        hidden, cell = torch.cat([h[-1], h[-2]], 1), torch.cat([c[-1], c[-2]], 1)
        if self.edit_clf is None:
            return memory, hidden, cell
        return memory, hidden, cell, self.edit_clf(hidden).argmax(1)

    def graph(self, name: str) -> GraphSpec:
        tagged, size = self.pos_embedding is not None, self.encoder.output_size
        inputs = [ids_input("characters", "characters", _CHARACTERS_DOC), lengths_input()]
        if tagged or self.context_size:
            inputs.append(row_input("upos", "Ids from lemma.json."))
        inputs += context_inputs("characters", self.context_size)
        outputs = [
            Output("memory", ("batch", "positions" if tagged else "characters", size)),
            Output("hidden", ("batch", size)),
            Output("cell", ("batch", size)),
        ]
        if self.edit_clf is not None:
            outputs.append(Output("edit", ("batch",), "0 decode, 1 keep, 2 lowercase the word."))
        return GraphSpec(name, self, inputs, outputs)


class Decoder(Part):
    """Greedy decoding with dot attention and, with ``copy``, a pointer into the source."""

    def __init__(
        self,
        characters: int,
        embedding_size: int,
        hidden_size: int,
        steps: int,
        tagged: bool,
        copy: bool,
        allow_unknown: bool,
    ) -> None:
        super().__init__()
        self.steps, self.tagged, self.allow_unknown = steps, tagged, allow_unknown
        self.embedding = nn.Embedding(characters, embedding_size)
        self.from_input = nn.Linear(embedding_size, 4 * hidden_size)
        self.from_hidden = nn.Linear(hidden_size, 4 * hidden_size)
        self.linear_in = nn.Linear(hidden_size, hidden_size, bias=False)
        self.linear_out = nn.Linear(2 * hidden_size, hidden_size, bias=False)
        self.dec2vocab = nn.Linear(hidden_size, characters)
        self.copy_gate = nn.Linear(hidden_size, 1) if copy else None

    def forward(self, characters: Tensor, memory: Tensor, hidden: Tensor, cell: Tensor) -> Tensor:
        """``[B, T]``, ``[B, P, H]``, twice ``[B, H]`` -> ids ``[B, steps]``."""
        mask = (characters == PAD).float() * _MASKED
        if self.tagged:
            mask = nn.functional.pad(mask, (1, 0))
        # Of the T ids above the vocabulary, those that this word uses: [B, T].
        spare = torch.arange(characters.shape[1]) + self.embedding.num_embeddings
        unseen = (spare <= characters.amax(1, keepdim=True)).float()
        columns = torch.arange(self.steps)

        def unfinished(step: Tensor, last: Tensor, *_: Tensor) -> Tensor:
            return (step < self.steps) & ((last != END).long().sum() > 0)

        def advance(
            step: Tensor, last: Tensor, hidden: Tensor, cell: Tensor, ids: Tensor
        ) -> tuple[Tensor, ...]:
            hidden, cell = self._cell(last, hidden, cell)
            chosen = self._probabilities(hidden, memory, mask, characters, unseen).argmax(1)
            chosen = torch.where(last == END, last, chosen)
            ids = torch.where(columns == step, chosen.unsqueeze(1), ids)
            return step + 1, chosen, hidden, cell, ids

        start = characters.new_full(characters.shape[:1], START)
        ids = characters.new_full((characters.shape[0], self.steps), END)
        state: tuple[Tensor, ...] = (characters.new_zeros(()), start, hidden, cell, ids)
        if torch.onnx.is_in_onnx_export():
            state = torch.while_loop(unfinished, advance, state)
        else:  # outside an export, torch.while_loop would compile its body on every call
            while unfinished(*state):
                state = advance(*state)
        return state[-1]

    def _cell(self, last: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        gates = self.from_input(_embed(self.embedding, last)) + self.from_hidden(hidden)
        write, keep, candidate, show = gates.chunk(4, 1)
        cell = torch.sigmoid(keep) * cell + torch.sigmoid(write) * torch.tanh(candidate)
        return torch.sigmoid(show) * torch.tanh(cell), cell

    def _probabilities(
        self, hidden: Tensor, memory: Tensor, mask: Tensor, characters: Tensor, unseen: Tensor
    ) -> Tensor:
        """The next character's: ``[B, characters]``, or with copying ``[B, characters + T]``."""
        scores = (memory @ self.linear_in(hidden).unsqueeze(2)).squeeze(2) + mask
        attended = (scores.softmax(1).unsqueeze(1) @ memory).squeeze(1)
        output = torch.tanh(self.linear_out(torch.cat([attended, hidden], 1)))
        result: Tensor = self.dec2vocab(output).softmax(1)
        if self.copy_gate is not None:
            # As a softmax, both shares keep their relative precision when one is nearly zero.
            shares = nn.functional.pad(self.copy_gate(output), (1, 0)).softmax(1)
            result = torch.cat([result, result[:, UNKNOWN : UNKNOWN + 1] * unseen], 1)
            pointer = (scores[:, 1:] if self.tagged else scores).softmax(1)
            result = (result * shares[:, :1]).scatter_add(1, characters, pointer * shares[:, 1:])
        if not self.allow_unknown:
            result = torch.where(torch.arange(result.shape[1]) == UNKNOWN, -1.0, result)
        return result

    def graph(self, name: str) -> GraphSpec:
        size = self.linear_in.in_features
        axis = "positions" if self.tagged else "characters"
        inputs = [
            ids_input("characters", "characters", _CHARACTERS_DOC),
            floats_input("memory", axis, size, "From the encoder.", extra_steps=self.tagged),
            row_input("hidden", "From the encoder.", size),
            row_input("cell", "From the encoder.", size),
        ]
        decoded = Output("decoded", ("batch", self.steps), "Ids, filled up with the end id 3.")
        return GraphSpec(name, self, inputs, [decoded])
