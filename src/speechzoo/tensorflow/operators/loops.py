"""Operators that walk along a sequence. Each becomes a differentiable TensorFlow loop."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from speechzoo.tensorflow.operators.common import Operator, UntranslatableError, expect

Body = Callable[..., Sequence[tf.Tensor]]

_MOST_UNROLLED = 16  # steps


def scan(
    *inputs: tf.Tensor,
    body: Body,
    num_scan_inputs: int,
    scan_input_directions: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
    unroll: bool = False,
) -> list[tf.Tensor]:
    """`body(*state, *items) -> (*state, *results)` along axis 0; the last state and all results."""
    expect("scan_input_directions", max(scan_input_directions, default=0), 0)
    expect("scan_output_directions", max(scan_output_directions, default=0), 0)
    count = len(inputs) - num_scan_inputs
    state, sequences = list(inputs[:count]), inputs[count:]

    # Traced once, before the loop, because the arrays that collect its results need their types.
    specs = [tf.TensorSpec(part.shape, part.dtype) for part in state]
    specs += [tf.TensorSpec(sequence.shape[1:], sequence.dtype) for sequence in sequences]
    traced = tf.function(body, autograph=False).get_concrete_function(*specs)
    known_steps = sequences[0].shape[0]
    if unroll and known_steps and known_steps <= _MOST_UNROLLED:
        return _unrolled(traced, state, sequences)

    steps = tf.shape(sequences[0])[0]
    items = [
        tf.TensorArray(s.dtype, steps, element_shape=s.shape[1:]).unstack(s) for s in sequences
    ]
    results = traced.structured_outputs[count:]
    arrays = [tf.TensorArray(r.dtype, steps, element_shape=r.shape) for r in results]

    def step(index: tf.Tensor, state: list[tf.Tensor], arrays: list[tf.TensorArray]) -> object:
        outputs = traced(*state, *(array.read(index) for array in items))
        state = [tf.ensure_shape(new, old.shape) for new, old in zip(outputs, state, strict=False)]
        return (
            index + 1,
            state,
            [a.write(index, r) for a, r in zip(arrays, outputs[count:], strict=True)],
        )

    _, state, arrays = tf.while_loop(lambda index, *_: index < steps, step, (0, state, arrays))
    return [*state, *(array.stack() for array in arrays)]


def _unrolled(
    body: Body, state: list[tf.Tensor], sequences: Sequence[tf.Tensor]
) -> list[tf.Tensor]:
    count, results = len(state), []
    for items in zip(*map(tf.unstack, sequences), strict=True):
        outputs = body(*state, *items)
        state = list(outputs[:count])
        results.append(outputs[count:])
    return [*state, *(tf.stack(parts) for parts in zip(*results, strict=True))]


def lstm(
    x: tf.Tensor,
    input_weights: tf.Tensor,
    hidden_weights: tf.Tensor,
    biases: tf.Tensor = None,
    lengths: tf.Tensor = None,
    hidden: tf.Tensor = None,
    cell: tf.Tensor = None,
    peepholes: tf.Tensor = None,
    *,
    direction: str = "forward",
    hidden_size: int,
) -> list[tf.Tensor]:
    """`[T, B, C]` -> outputs `[T, directions, B, H]`, last hidden and cell `[directions, B, H]`."""
    expect("direction", direction, "forward", "bidirectional")
    if peepholes is not None:
        raise UntranslatableError("peepholes")
    steps, batch = tf.shape(x)[0], tf.shape(x)[1]
    lengths = tf.fill([batch], steps) if lengths is None else lengths
    present = (tf.range(steps)[:, None] < lengths)[:, :, None]
    zeros = tf.zeros([batch, hidden_size], x.dtype)

    results = []
    for side in range(2 if direction == "bidirectional" else 1):
        gates = tf.matmul(x, input_weights[side], transpose_b=True)
        if biases is not None:
            gates += tf.add(*tf.split(biases[side], 2))
        if side:
            gates = tf.reverse_sequence(gates, lengths, seq_axis=0, batch_axis=1)
        state = [zeros if part is None else part[side] for part in (hidden, cell)]
        body = _lstm_step(hidden_weights[side])
        *state, outputs = scan(*state, gates, present, body=body, num_scan_inputs=2)
        if side:
            outputs = tf.reverse_sequence(outputs, lengths, seq_axis=0, batch_axis=1)
        results.append((outputs, *state))
    return [
        tf.stack(parts, axis)
        for parts, axis in zip(zip(*results, strict=True), (1, 0, 0), strict=True)
    ]


def _lstm_step(weights: tf.Tensor) -> Body:
    """Past an item's length, its state stands still and its output is zero."""

    def step(
        hidden: tf.Tensor, cell: tf.Tensor, gates: tf.Tensor, present: tf.Tensor
    ) -> list[tf.Tensor]:
        i, o, f, g = tf.split(gates + tf.matmul(hidden, weights, transpose_b=True), 4, axis=1)
        next_cell = tf.sigmoid(f) * cell + tf.sigmoid(i) * tf.tanh(g)
        output = tf.sigmoid(o) * tf.tanh(next_cell)
        pairs = (output, hidden), (next_cell, cell), (output, 0.0)
        return [tf.where(present, new, old) for new, old in pairs]

    return step


OPERATORS: dict[str, Operator] = {"LSTM": lstm, "Scan": scan}
