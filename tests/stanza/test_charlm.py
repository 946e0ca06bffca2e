"""Reading many texts together, in slices of time, changes no state."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from speechzoo.tasks.stanza.charlm import CharlmRunner
from speechzoo.tasks.stanza.settings import LanguageModelSettings

START, PRIME = 7, 65521


class Checksum:
    """A recurrence in whole numbers, in which any wrong or missing character shows."""

    def run(self, characters, lengths, resume, hidden, cell):
        state = hidden[0, :, 0] + cell[0, :, 0] if resume else np.full(len(lengths), START)
        states = np.zeros((*characters.shape, 1), np.float32)
        for step, column in enumerate(characters.T):
            state = np.where(step < lengths, (31 * state + column) % PRIME, state)
            states[:, step, 0] = state
        last = state[None, :, None]
        return {"states": states, "next_hidden": last // 2, "next_cell": last - last // 2}


def read(texts, single_steps):
    config = LanguageModelSettings(forward=True, size=1, layers=1, characters={"a": 4})
    lengths = np.array([len(text) for text in texts])
    model = CharlmRunner(config, Checksum(), single_steps)
    states = model.states(np.concatenate(texts), lengths)
    return states[:, 0].tolist()


def alone(text):
    state = START
    return [state := (31 * state + character) % PRIME for character in text]


@given(
    st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=30), min_size=1, max_size=40),
    st.booleans(),
)
def test_each_text_gets_the_states_that_it_has_alone(texts, single_steps):
    assert read(texts, single_steps) == [state for text in texts for state in alone(text)]
