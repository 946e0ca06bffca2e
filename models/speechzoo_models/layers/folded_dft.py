"""DFT magnitudes of real frames, using the frames' symmetry to save a third of the work.

Count samples from the middle of the frame, which changes no magnitude. The real part of the
spectrum then depends only on the sums `x[m] + x[-m]`, and the imaginary part only on the
differences. Write `m = j + R a` with `j = 0 ... R/2`, and `k = p + P q` with `n_fft = P R`:

    C[j, p] = sum_a sums[j, a] cos(2 pi p m / n_fft)        S[j, p] likewise with sin
    real[q, p] = sum_j C[j, p] cos(2 pi q j / R) - S[j, p] sin(2 pi q j / R)

and alike for the imaginary part. The second matrix does not depend on `p`, and `q = 0, -1, 1, ...`
walks up the spectrum in *groups* of neighbouring bins, so the high ones can be left out.

R is the *radix* and P the *period*. In shapes, J counts the values of `j`, A those of `a`, and T
the frames.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from speechzoo_models.layers.sizes import run_time_size

__all__ = ["FoldedDFT", "FoldedPlan"]


class FoldedPlan(NamedTuple):
    """What `FoldedDFT` needs for one frame length. Make it once and use it for many frames."""

    forwards: Tensor  # [J, A], the sample at +m
    backwards: Tensor  # [J, A], the sample at -m
    first: Tensor  # [J, 2 * bins in a group, A], the first matrix: it gives C and S
    real: Tensor  # [groups, 2 * J], the second matrix, for the real part
    imaginary: Tensor  # [groups, 2 * J], and for the imaginary part


class FoldedDFT(nn.Module):
    """`torch.fft.rfft(frames, n_fft).abs()` for frames whose first sample is zero.

    A periodic Hann window makes it so. That sample is then read wherever zero padding belongs.

    Attributes:
        bins: `[groups, n_fft / radix / 2 + 1]`, the bin that each result holds.
        counted: The same shape; False where a result repeats a bin of an earlier group.
    """

    def __init__(self, n_fft: int, radix: int = 32) -> None:
        super().__init__()
        if radix % 2 or n_fft % (2 * radix):
            raise ValueError(f"n_fft={n_fft} must be a multiple of twice an even radix={radix}.")
        self.radix, self.period = radix, n_fft // radix
        j, p = torch.arange(radix // 2 + 1), torch.arange(self.period // 2 + 1)
        a = torch.arange(-self.period // 2, self.period // 2)
        group = torch.arange(radix)
        q = torch.where(group % 2 == 0, group // 2, -(group + 1) // 2)  # 0, -1, 1, -2, ...

        # The first matrix.
        offsets = j[:, None] + radix * a  # `m` above, [J, A]
        angle = (p[:, None] * offsets[:, None, :] % n_fft).double() * (2 * math.pi / n_fft)
        self.offsets = nn.Buffer(offsets, persistent=False)
        first = torch.cat([angle.cos(), angle.sin()], dim=1)
        self.first = nn.Buffer(first.float(), persistent=False)

        # The second. Rows j = 0 and R/2 are their own mirror images, so they meet every pair of
        # samples twice, and count half.
        weight = torch.where(2 * j % radix == 0, 0.5, 1.0)
        angle = (q[:, None] * j % radix).double() * (2 * math.pi / radix)
        cos, sin = weight * angle.cos(), weight * angle.sin()
        real, imaginary = torch.stack([cos, -sin], dim=2), torch.stack([sin, cos], dim=2)
        self.real = nn.Buffer(real.flatten(1).float(), persistent=False)
        self.imaginary = nn.Buffer(imaginary.flatten(1).float(), persistent=False)

        # A negative `k` has the magnitude of `-k`. Neighbouring groups share the bin between them.
        bins = (p + self.period * q[:, None]).abs()
        counted = (bins > (group * self.period // 2)[:, None]) | (bins == 0)
        self.bins = nn.Buffer(bins, persistent=False)
        self.counted = nn.Buffer(counted, persistent=False)

    def plan(self, length: Tensor, groups: int) -> FoldedPlan:
        """Prepare for frames of `length` samples (a scalar) and the lowest `groups` groups."""
        # Keep only the values of `a` that reach samples of the frame: `reach` on each side.
        middle = length // 2
        reach = run_time_size((middle + self.radix - 1) // self.radix)
        start = self.period // 2 - reach
        torch._check(start >= 0)
        offsets = self.offsets.narrow(1, start, 2 * reach)
        # Outside the frame, read sample 0, which is zero.
        forwards, backwards = (
            torch.where((sample > 0) & (sample < length), sample, 0)
            for sample in (middle + offsets, middle - offsets)
        )
        first = self.first.narrow(2, start, 2 * reach)
        real, imaginary = self.real.narrow(0, 0, groups), self.imaginary.narrow(0, 0, groups)
        return FoldedPlan(forwards, backwards, first, real, imaginary)

    def forward(self, frames: Tensor, plan: FoldedPlan) -> Tensor:
        """`[length or more, T]` -> magnitudes `[groups, bins in a group, T]`."""
        forwards = nn.functional.embedding(plan.forwards, frames)  # picks samples: [J, A, T]
        backwards = nn.functional.embedding(plan.backwards, frames)
        rows = plan.real.shape[1]
        from_sums = plan.first @ (forwards + backwards)  # C and S
        real = plan.real @ from_sums.reshape(rows, -1)
        from_differences = plan.first @ (forwards - backwards)
        imaginary = plan.imaginary @ from_differences.reshape(rows, -1)
        magnitudes = (real * real + imaginary * imaginary).sqrt()
        return torch.unflatten(magnitudes, 1, (self.period // 2 + 1, frames.shape[1]))
