"""Apply a module to many overlapping windows of a sequence, a few at a time.

Cutting out every window at once multiplies the memory by the overlap, and every intermediate
result after it grows with the length. In small chunks, memory is constant and the data stay in
the processor's cache. The loop exports as one ONNX `Scan`.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from speechzoo_models.layers.sizes import run_time_size

__all__ = ["even_chunk", "map_windows", "scan"]


def map_windows(
    module: nn.Module, rows: Tensor, starts: Tensor, width: int, chunk: int, *shared: Tensor
) -> Tensor:
    """`module(stack([rows[s : s + width] for s in starts]), *shared)`, in chunks.

    Args:
        module: Maps `[chunk, width, D]` to `[chunk, E]`, each window independently. To export, it
            must hold its constant tensors as parameters or buffers.
        rows: `[R, D]`. A window that runs past the end repeats the last row.
        starts: `[N]`, the first row of each window.
        width: Rows in a window.
        chunk: Windows in a chunk. The last chunk is filled up, so all have one shape.
        shared: Further arguments, the same for every chunk.

    Returns:
        `[N, E]`.
    """
    count = starts.shape[0]
    chunks = (count + chunk - 1) // chunk
    torch._check(chunks > 0)  # tells the exporter what it cannot work out

    # The last chunk is filled up with copies of the last window, whose results are cut off below.
    window_numbers = torch.arange(chunks * chunk).clamp(max=count - 1)
    starts = starts.index_select(0, window_numbers).view(chunks, chunk, 1)
    indices = starts + torch.arange(width)  # [chunks, chunk, width], the rows of each window
    indices = indices.clamp(max=rows.shape[0] - 1)

    if torch.compiler.is_exporting():
        results = scan(module, indices, shared, rows)
    else:
        results = torch.stack([module(rows[index], *shared) for index in indices])
    return results.flatten(0, 1).narrow(0, 0, count)


def even_chunk(count: int, largest: int) -> int:
    """The smallest chunk that covers `count` windows in as few steps as the `largest` would.

    Filling up the last chunk is wasted work: 50 windows take two chunks of 25, not two of 48.
    """
    windows = torch.tensor(count)
    chunks = (windows + largest - 1) // largest
    return run_time_size((windows + chunks - 1) // chunks)


def scan(
    module: nn.Module, items: Tensor, shared: tuple[Tensor, ...], rows: Tensor | None = None
) -> Tensor:
    """`module(item, *shared)` for each item, or for `rows[item]`, as one operator of the exporter.

    Its body may read only tensors that are passed to it. So the module's own go in as arguments,
    and `functional_call` runs it on those. The operator also wants a value to carry from step to
    step, for which this loop has no use.
    """
    state = dict(module.named_parameters()) | dict(module.named_buffers())
    tables = () if rows is None else (rows,)

    def step(carry: Tensor, item: Tensor, *rest: Tensor) -> list[Tensor]:
        if tables:
            item, rest = nn.functional.embedding(item, rest[0]), rest[1:]  # as one Gather
        weights = dict(zip(state, rest[: len(state)], strict=True))
        arguments = rest[len(state) :]
        return [carry.clone(), torch.func.functional_call(module, weights, (item, *arguments))]

    # The operator refuses inputs that are views of one another. Clones leave no trace in ONNX.
    constants = (*tables, *state.values(), *(tensor.clone() for tensor in shared))
    unused_carry = torch.zeros(1)
    results: Tensor = torch.ops.higher_order.scan(step, [unused_carry], [items], constants)[1]
    return results
