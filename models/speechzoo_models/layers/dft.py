"""The real DFT and its inverse, each as two small matrix products.

ONNX's own DFT and STFT operators are slow and imprecise at sizes that are not powers of two, and
several runtimes lack them. One dense matrix is exact but large. This is the middle way: a single
Cooley-Tukey step. With ``n_fft = P * Q``, sample ``n = Q * a + b`` and bin ``k = p + P * q``,

    X[k] = sum_b exp(-2 pi i b k / n_fft) * sum_a x[Q * a + b] * exp(-2 pi i a p / P)

The inner sum is the first product. The outer one, batched over ``p``, is the second. The input is
real, so only ``p <= P / 2`` is needed: a bin above Nyquist stands for its conjugate below it.

Frames lie on the last axis throughout, so no product needs a transpose.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

__all__ = ["InverseRealDFT", "RealDFT"]


class RealDFT(nn.Module):
    """``torch.fft.rfft`` along the middle axis, in real arithmetic.

    Args:
        n_fft: Transform size; any positive integer. A prime size costs as much as a dense matrix.
        frame_length: The longest frame expected, ``n_fft`` by default. Frames count as extended
            with zeros to ``n_fft``, and their real length may be known only at run time.
        offset: How many of those zeros come before the frame. It changes phases only.
        radix: ``Q`` above, a divisor of ``n_fft``; by default the cheapest for ``frame_length``.

    Attributes:
        bins: ``[rows]``, the bin that each row of `unordered` holds.
        counted: ``[rows]``, False where a row repeats a bin that another row holds.
    """

    first: Tensor
    second: Tensor
    bins: Tensor
    counted: Tensor
    order: Tensor

    def __init__(
        self,
        n_fft: int,
        frame_length: int | None = None,
        *,
        offset: int = 0,
        radix: int | None = None,
    ) -> None:
        super().__init__()
        plan = _FactoredPlan(n_fft, frame_length, offset, radix)
        self.radix = plan.radix
        self.register_buffer("first", plan.first.float(), persistent=False)
        self.register_buffer("second", plan.second.float(), persistent=False)
        self.register_buffer("bins", plan.bins, persistent=False)
        self.register_buffer("counted", plan.counted, persistent=False)
        self.register_buffer("order", plan.order, persistent=False)

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """``[B, length, T]`` -> real and imaginary parts, each ``[B, n_fft // 2 + 1, T]``."""
        spectrum = self._products(frames).flatten(1, 2)
        return spectrum.index_select(1, self.order[0]), spectrum.index_select(1, self.order[1])

    def unordered(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """``[B, length, T]`` -> real and imaginary parts, each ``[B, rows, T]``; see `bins`.

        This saves sorting when a filterbank follows, as its columns can be permuted instead.
        Frames may also come already folded, as ``[B, length / radix, radix, T]``.
        """
        real, imaginary = self._products(frames).split(self.radix, dim=2)
        return real.flatten(1, 2), imaginary.flatten(1, 2)

    def _products(self, frames: Tensor) -> Tensor:
        """-> ``[B, P // 2 + 1, 2 * Q, T]``, real rows before imaginary ones."""
        batch, count = frames.shape[0], frames.shape[-1]
        if frames.dim() == 4:
            steps = frames.shape[1]
        else:
            length = frames.shape[1]
            steps = (length + self.radix - 1) // self.radix
            missing = steps * self.radix - length
            is_known_at_export = isinstance(missing, int)
            if not is_known_at_export or missing:
                frames = functional.pad(frames, (0, 0, 0, missing))
        inner = self.first.narrow(1, 0, steps) @ frames.reshape(batch, steps, self.radix * count)
        return self.second @ inner.reshape(batch, self.second.shape[0], 2 * self.radix, count)


class InverseRealDFT(nn.Module):
    """``torch.fft.irfft`` along the middle axis, in real arithmetic.

    Returns the ``frame_length`` samples that start at ``offset``; arguments are as for `RealDFT`.
    """

    first: Tensor
    second: Tensor
    order: Tensor

    def __init__(
        self,
        n_fft: int,
        frame_length: int | None = None,
        *,
        offset: int = 0,
        radix: int | None = None,
    ) -> None:
        super().__init__()
        plan = _FactoredPlan(n_fft, frame_length, offset, radix)
        self.radix = plan.radix
        self.frame_length = plan.frame_length

        # The inverse is the transpose, with each bin weighted for the conjugate it stands for.
        bins = plan.bins.view(-1, plan.radix)
        alone = (bins == 0) | (2 * bins == n_fft)
        weights = (2 - alone.double()) * plan.counted.view_as(bins) / n_fft
        first = (plan.second * weights.repeat(1, 2)[:, :, None]).mT
        order = torch.cat([bins, bins + n_fft // 2 + 1], dim=1).flatten()
        self.register_buffer("first", first.float().contiguous(), persistent=False)
        self.register_buffer("second", plan.first.T.float().contiguous(), persistent=False)
        self.register_buffer("order", order, persistent=False)

    def forward(self, real: Tensor, imaginary: Tensor) -> Tensor:
        """Two ``[B, n_fft // 2 + 1, T]`` -> ``[B, frame_length, T]``."""
        batch, _, count = real.shape
        steps, rows = self.second.shape
        spectrum = torch.cat([real, imaginary], dim=1).index_select(1, self.order)
        inner = self.first @ spectrum.reshape(batch, rows // 2, 2 * self.radix, count)
        frames = self.second @ inner.reshape(batch, rows, self.radix * count)
        frames = frames.reshape(batch, steps * self.radix, count)
        return frames[:, : self.frame_length] if self.frame_length % self.radix else frames


class _FactoredPlan:
    """Both matrices in float64 (float32 angles cost three digits), and where each bin ends up."""

    def __init__(
        self, n_fft: int, frame_length: int | None, offset: int, radix: int | None
    ) -> None:
        length = n_fft - offset if frame_length is None else frame_length
        if not 0 <= offset < offset + length <= n_fft:
            raise ValueError(
                f"A frame of {length} samples at offset {offset} does not fit an FFT of {n_fft}."
            )
        if radix is None:
            radix = _cheapest_radix(n_fft, length)
        if radix < 1 or n_fft % radix:
            raise ValueError(f"radix must divide n_fft={n_fft}, but is {radix}.")
        self.frame_length, self.radix = length, radix

        # The inner sum. `radix` is the Q of the formula, `period` its P, and a "part" is the real
        # or the imaginary one.
        period = n_fft // radix
        p = torch.arange(period // 2 + 1)[:, None]
        a = torch.arange(math.ceil(length / radix))
        cos, sin = _unit_circle(p * a, period)
        self.first = torch.stack([cos, -sin], dim=1).flatten(0, 1)  # [(p, part), a]

        # The outer sum: complex products, written out in real numbers.
        k = p + period * torch.arange(radix)  # [p, q]
        mirrored = 2 * k > n_fft  # above Nyquist, so it stands for bin `n_fft - k`
        cos, sin = _unit_circle(k[:, :, None] * (torch.arange(radix) + offset), n_fft)
        conjugate = 1 - 2 * mirrored[:, :, None].double()
        real = torch.cat([cos, sin], dim=2)
        imaginary = conjugate * torch.cat([-sin, cos], dim=2)
        self.second = torch.cat([real, imaginary], dim=1)  # [p, (part, q), (part, b)]

        self.bins = torch.minimum(k, n_fft - k).flatten()
        holds_own_mirror = (p == 0) | (2 * p == period)  # these `p` give both `k` and `n_fft - k`
        self.counted = ~(mirrored & holds_own_mirror).flatten()

        # For each bin in rising order, the rows of the result that hold its two parts.
        rows = (2 * radix * p + torch.arange(radix)).flatten()[self.counted]
        rows = rows[self.bins[self.counted].argsort()]
        self.order = torch.stack([rows, rows + radix])


def _unit_circle(steps: Tensor, period: int) -> tuple[Tensor, Tensor]:
    """Cosine and sine of ``steps / period`` turns, exactly zero where they should be."""
    angle = (steps % period).double() * (2 * math.pi / period)
    cos, sin = angle.cos(), angle.sin()
    return cos.where(cos.abs() > 1e-12, 0.0), sin.where(sin.abs() > 1e-12, 0.0)


def _cheapest_radix(n_fft: int, frame_length: int) -> int:
    def multiplications(radix: int) -> int:
        rows = 2 * (n_fft // radix // 2 + 1)
        return rows * radix * (math.ceil(frame_length / radix) + 2 * radix)

    return min((q for q in range(1, n_fft + 1) if n_fft % q == 0), key=multiplications)
