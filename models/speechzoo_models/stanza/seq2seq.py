"""The encoder-decoder of the lemmatizer and of one kind of expander, with its whole search."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from speechzoo_models.layers.lstm import LSTM

PAD, UNKNOWN, START, END = range(4)

_MASKED = -1e12

State = tuple[Tensor, ...]
Reader = Callable[[Tensor], Tensor]


class Encoder(nn.Module):
    """Reads a word, after its UPOS if `tags` is not 0, and chooses among `edits`."""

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
        input_size = embedding_size + context_size
        self.encoder = LSTM(input_size, hidden_size, layers, bidirectional=True)
        self.edit_clf = two_layers(2 * hidden_size, hidden_size, edits) if edits else None

    def forward(
        self,
        characters: Tensor,
        lengths: Tensor,
        upos: Tensor | None = None,
        context: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        """`[B, T]`, twice `[B]`, `[B, T, C]` -> `[B, P, H]`, twice `[B, H]`, edits `[B]`.

        P is T, and one more for the UPOS. H is twice `hidden_size`, which is one direction's.
        """
        x = _embed(self.embedding, characters)
        if self.pos_embedding is not None:
            x = torch.cat([self.pos_embedding(upos).unsqueeze(1), x], 1)
            lengths = lengths + 1
            if context is not None:  # padded at the end, so it runs one place ahead, as trained
                context = nn.functional.pad(context, (0, 0, 0, 1))
        if context is not None:
            x = torch.cat([x, context], 2)
        memory, (h, c) = self.encoder(x, lengths)

        # The last layer's backward state comes first.
        hidden = torch.cat([h[-1], h[-2]], 1)
        cell = torch.cat([c[-1], c[-2]], 1)
        if self.edit_clf is None:
            return memory, hidden, cell
        return memory, hidden, cell, self.edit_clf(hidden).argmax(1)


class Decoder(nn.Module):
    """An LSTM cell with dot attention and, with `copy`, a pointer into the source.

    It keeps K = `beams` hypotheses for each word; one is greedy decoding. Two habits of the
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
        self.size = hidden_size
        self.steps = steps
        self.beams = beams
        self.tagged = tagged
        self.allow_unknown = allow_unknown

        self.embedding = nn.Embedding(characters, embedding_size)
        self.from_input = nn.Linear(embedding_size, 4 * hidden_size)
        self.from_hidden = nn.Linear(hidden_size, 4 * hidden_size)
        self.linear_in = nn.Linear(hidden_size, hidden_size, bias=False)
        self.linear_out = nn.Linear(2 * hidden_size, hidden_size, bias=False)
        self.dec2vocab = nn.Linear(hidden_size, characters)
        self.copy_gate = nn.Linear(hidden_size, 1) if copy else None

    def forward(self, characters: Tensor, memory: Tensor, hidden: Tensor, cell: Tensor) -> Tensor:
        """`[B, T]`, `[B, P, H]`, twice `[B, H]` -> ids `[B, steps]`."""
        read = self._reader(characters, memory)
        columns = torch.arange(self.steps)

        def unfinished(step: Tensor, last: Tensor, *_: Tensor) -> Tensor:
            words_left = (last[:, :1] != END).long().sum()
            return (step < self.steps) & (words_left > 0)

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
            characters.new_zeros(()),  # the step
            characters.new_full(shape, START),  # each hypothesis's last character
            hidden.new_zeros(shape) + only_first,  # and its log probability
            hidden.unsqueeze(1).repeat(1, self.beams, 1),
            cell.unsqueeze(1).repeat(1, self.beams, 1),
            characters.new_full((*shape, self.steps), END),  # and all its characters
        )
        if torch.onnx.is_in_onnx_export():
            state = torch.while_loop(unfinished, advance, state)
        else:  # outside an export, torch.while_loop would compile its body on every call
            while unfinished(*state):
                state = advance(*state)
        return state[-1][:, 0]

    def _cell(self, last: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        gates = self.from_input(_embed(self.embedding, last)) + self.from_hidden(hidden)
        write, keep, candidate, show = gates.chunk(4, 2)
        cell = torch.sigmoid(keep) * cell + torch.sigmoid(write) * torch.tanh(candidate)
        return torch.sigmoid(show) * torch.tanh(cell), cell

    def _reader(self, characters: Tensor, memory: Tensor) -> Reader:
        """A function from states `[B, K, H]` to the next character's probabilities.

        These are `[B, K, characters]`, with T more for unseen characters when copying. All that
        needs a size is made out here: within a loop, the exporter cannot always find one.
        """
        known, length = self.embedding.num_embeddings, characters.shape[1]
        keys = memory.transpose(1, 2).contiguous()
        mask = (characters == PAD).float().unsqueeze(1) * _MASKED
        if self.tagged:
            mask = nn.functional.pad(mask, (1, 0))
        sources = characters.unsqueeze(1).repeat(1, self.beams, 1)
        unseen_ids = known + torch.arange(length)
        in_use = (unseen_ids <= sources.amax(2, keepdim=True)).float()
        is_best = (torch.arange(self.beams) == 0).unsqueeze(1)
        may_copy = torch.ones_like(in_use) * is_best
        choices = known + length if self.copy_gate else known
        is_unknown = torch.arange(choices) == UNKNOWN

        def read(hidden: Tensor) -> Tensor:
            scores = self.linear_in(hidden).bmm(keys) + mask  # [B, K, P]
            attended = scores.softmax(2).bmm(memory)
            output = torch.tanh(self.linear_out(torch.cat([attended, hidden], 2)))
            result: Tensor = self.dec2vocab(output).softmax(2)
            if self.copy_gate is not None:
                # As a softmax, both shares keep their relative precision when one is nearly zero.
                shares = nn.functional.pad(self.copy_gate(output), (1, 0)).softmax(2)
                generate, copy = shares.chunk(2, 2)
                unseen = result[:, :, UNKNOWN : UNKNOWN + 1] * in_use
                result = torch.cat([result, unseen], 2)
                pointer = (scores[:, :, 1:] if self.tagged else scores).softmax(2)
                result = (result * generate).scatter_add(2, sources, pointer * copy * may_copy)
            return result if self.allow_unknown else torch.where(is_unknown, 0.0, result)

        return read

    def _best(self, probabilities: Tensor, scores: Tensor) -> State:
        """The K best continuations `[B, K]`: their characters, their scores, their parents."""
        likeliest, characters = probabilities.topk(self.beams, 2)  # [B, K, K]
        totals = (likeliest.log() + scores.unsqueeze(2)).reshape(-1, self.beams**2)
        scores, best = totals.topk(self.beams, 1)
        parents = torch.div(best, self.beams, rounding_mode="trunc")
        return characters.reshape(-1, self.beams**2).gather(1, best), scores, parents


def two_layers(input_size: int, hidden_size: int, output_size: int) -> nn.Sequential:
    """The perceptron of each of Stanza's small classifiers."""
    return nn.Sequential(
        nn.Linear(input_size, hidden_size), nn.ReLU(), nn.Linear(hidden_size, output_size)
    )


def _embed(embedding: nn.Embedding, ids: Tensor) -> Tensor:
    """An unseen character has an id of its own for copying, but is read as unknown."""
    embedded: Tensor = embedding(torch.where(ids < embedding.num_embeddings, ids, UNKNOWN))
    return embedded
