"""The character decoder, with its whole search inside the graph."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from speechzoo_models.graph import GraphSpec, Output
from speechzoo_models.stanza.encoder import CHARACTERS_DOC, embed
from speechzoo_models.stanza.part import (
    END,
    PAD,
    START,
    UNKNOWN,
    Part,
    floats_input,
    ids_input,
    row_input,
)

_MASKED = -1e12

State = tuple[Tensor, ...]
Reader = Callable[[Tensor], Tensor]


class Decoder(Part):
    """An LSTM cell with dot attention and, with ``copy``, a pointer into the source.

    It keeps K = ``beams`` hypotheses for each word; one is greedy decoding. Two habits of the
    original's search are kept, because they change its answers: only the best hypothesis may
    copy, and a word is finished when its best hypothesis has just ended.
    """

    def __init__(
        self,
        characters: int,
        embedding_size: int,
        hidden_size: int,
        steps: int,
        beams: int,
        tagged: bool,
        copy: bool,
        allow_unknown: bool,
    ) -> None:
        super().__init__()
        self.size, self.steps, self.beams = hidden_size, steps, beams
        self.tagged, self.allow_unknown = tagged, allow_unknown
        self.embedding = nn.Embedding(characters, embedding_size)
        self.from_input = nn.Linear(embedding_size, 4 * hidden_size)
        self.from_hidden = nn.Linear(hidden_size, 4 * hidden_size)
        self.linear_in = nn.Linear(hidden_size, hidden_size, bias=False)
        self.linear_out = nn.Linear(2 * hidden_size, hidden_size, bias=False)
        self.dec2vocab = nn.Linear(hidden_size, characters)
        self.copy_gate = nn.Linear(hidden_size, 1) if copy else None

    def forward(self, characters: Tensor, memory: Tensor, hidden: Tensor, cell: Tensor) -> Tensor:
        """``[B, T]``, ``[B, P, H]``, twice ``[B, H]`` -> ids ``[B, steps]``."""
        read = self._reader(characters, memory)
        columns = torch.arange(self.steps)

        def unfinished(step: Tensor, last: Tensor, *_: Tensor) -> Tensor:
            return (step < self.steps) & ((last[:, :1] != END).long().sum() > 0)

        def advance(
            step: Tensor, last: Tensor, scores: Tensor, hidden: Tensor, cell: Tensor, ids: Tensor
        ) -> State:
            hidden, cell = self._cell(last, hidden, cell)
            done = last[:, :1] == END
            if self.beams == 1:
                chosen, scores = read(hidden).argmax(2), scores.clone()
            else:
                chosen, scores, parents = self._best(read(hidden), scores)
                parents = torch.where(done, 0, parents).unsqueeze(2)
                hidden = hidden.gather(1, parents.expand(-1, -1, self.size))
                cell = cell.gather(1, parents.expand(-1, -1, self.size))
                ids = ids.gather(1, parents.expand(-1, -1, self.steps))
            chosen = torch.where(done, END, chosen)
            ids = torch.where(columns == step, chosen.unsqueeze(2), ids)
            return step + 1, chosen, scores, hidden, cell, ids

        shape = (characters.shape[0], self.beams)
        only_first = torch.tensor([0.0] + [_MASKED] * (self.beams - 1))
        state: State = (
            characters.new_zeros(()),
            characters.new_full(shape, START),
            hidden.new_zeros(shape) + only_first,
            hidden.unsqueeze(1).repeat(1, self.beams, 1),
            cell.unsqueeze(1).repeat(1, self.beams, 1),
            characters.new_full((*shape, self.steps), END),
        )
        if torch.onnx.is_in_onnx_export():
            state = torch.while_loop(unfinished, advance, state)
        else:  # outside an export, torch.while_loop would compile its body on every call
            while unfinished(*state):
                state = advance(*state)
        return state[-1][:, 0]

    def _cell(self, last: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        gates = self.from_input(embed(self.embedding, last)) + self.from_hidden(hidden)
        write, keep, candidate, show = gates.chunk(4, 2)
        cell = torch.sigmoid(keep) * cell + torch.sigmoid(write) * torch.tanh(candidate)
        return torch.sigmoid(show) * torch.tanh(cell), cell

    def _reader(self, characters: Tensor, memory: Tensor) -> Reader:
        """A function from states ``[B, K, H]`` to the next character's probabilities.

        These are ``[B, K, characters]``, with T more for unseen characters when copying. All that
        needs a size is made out here: within a loop, the exporter cannot always find one.
        """
        known, length = self.embedding.num_embeddings, characters.shape[1]
        keys = memory.transpose(1, 2).contiguous()
        mask = (characters == PAD).float().unsqueeze(1) * _MASKED
        if self.tagged:
            mask = nn.functional.pad(mask, (1, 0))
        sources = characters.unsqueeze(1).repeat(1, self.beams, 1)
        in_use = (known + torch.arange(length) <= sources.amax(2, keepdim=True)).float()
        may_copy = torch.ones_like(in_use) * (torch.arange(self.beams) == 0).unsqueeze(1)
        is_unknown = torch.arange(known + (length if self.copy_gate else 0)) == UNKNOWN

        def read(hidden: Tensor) -> Tensor:
            scores = self.linear_in(hidden).bmm(keys) + mask  # [B, K, P]
            attended = scores.softmax(2).bmm(memory)
            output = torch.tanh(self.linear_out(torch.cat([attended, hidden], 2)))
            result: Tensor = self.dec2vocab(output).softmax(2)
            if self.copy_gate is not None:
                # As a softmax, both shares keep their relative precision when one is nearly zero.
                shares = nn.functional.pad(self.copy_gate(output), (1, 0)).softmax(2)
                generate, copy = shares.chunk(2, 2)
                result = torch.cat([result, result[:, :, UNKNOWN : UNKNOWN + 1] * in_use], 2)
                pointer = (scores[:, :, 1:] if self.tagged else scores).softmax(2)
                result = (result * generate).scatter_add(2, sources, pointer * copy * may_copy)
            return result if self.allow_unknown else torch.where(is_unknown, 0.0, result)

        return read

    def _best(self, probabilities: Tensor, scores: Tensor) -> State:
        """The K best continuations ``[B, K]``: their characters, their scores, their parents."""
        likeliest, characters = probabilities.topk(self.beams, 2)  # [B, K, K]
        totals = (likeliest.log() + scores.unsqueeze(2)).reshape(-1, self.beams**2)
        scores, best = totals.topk(self.beams, 1)
        parents = torch.div(best, self.beams, rounding_mode="trunc")
        return characters.reshape(-1, self.beams**2).gather(1, best), scores, parents

    def graph(self, name: str) -> GraphSpec:
        axis = "positions" if self.tagged else "characters"
        inputs = [
            ids_input("characters", "characters", CHARACTERS_DOC),
            floats_input("memory", axis, self.size, "From the encoder.", extra_steps=self.tagged),
            row_input("hidden", "From the encoder.", self.size),
            row_input("cell", "From the encoder.", self.size),
        ]
        decoded = Output("decoded", ("batch", self.steps), "Ids, up to the first end id 3.")
        return GraphSpec(name, self, inputs, [decoded])
