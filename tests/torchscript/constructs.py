"""What TorchScript can hold that a speech model plausibly uses, one small block for each.

A block maps `[batch, WIDTH, frames]` to the same shape. Those in `SUPPORTED` must convert. Those in
`REFUSED` must be refused, in the words that are given there.
"""

import enum
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.ao.nn.quantized import FloatFunctional
from torch.ao.quantization import DeQuantStub, QuantStub
from torch.nn import functional

from tests.silero_stt.builders import Conv1dSamePadding

WIDTH = 8
SUPPORTED = []
REFUSED = {}


def supported(block):
    SUPPORTED.append(block)
    return block


def refused(words):
    def register(block):
        REFUSED[block] = words
        return block

    return register


def conv():
    return nn.Conv1d(WIDTH, WIDTH, 3, padding=1)


class WithConv(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = conv()


@supported
class OptionalAndKeywordArguments(WithConv):
    def mix(self, x: Tensor, skip: Tensor | None = None, gain: float = 0.5) -> Tensor:
        x = self.conv(x) * gain
        return x if skip is None else x + skip

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(self.mix(gain=2.0, x=x), self.mix(x, skip=x), alpha=0.5)


class Halves(NamedTuple):
    low: Tensor
    high: Tensor


@supported
class TupleResults(WithConv):
    def split(self, x: Tensor) -> tuple[Halves, int]:
        low, high = self.conv(x).chunk(2, 1)
        return Halves(low, high), low.size(2)

    def forward(self, x: Tensor) -> Tensor:
        halves, frames = self.split(x)
        peak, _ = x.max(2, keepdim=True)
        return torch.cat([halves.high, halves.low], 1) + x - peak / frames


class Activation(enum.Enum):
    TANH = 1
    RELU = 2


@supported
class BranchesOnConstants(WithConv):
    def __init__(self):
        super().__init__()
        self.mode, self.activation, self.projection = "sum", Activation.TANH, None

    def forward(self, x: Tensor) -> Tensor:
        y = self.conv(x)
        y = y.tanh() if self.activation == Activation.TANH else y.relu()
        if self.projection is not None:
            x = self.projection(x)
        if self.mode == "product":
            return x * y
        elif self.mode in ["sum", "add"]:
            return x + y
        raise ValueError(f"no mode {self.mode}")


@supported
class BranchOnTraining(WithConv):
    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            x = x + torch.randn_like(x)
        return x + functional.dropout(self.conv(x), 0.5, self.training)


@supported
class BranchesOnTypeAndRank(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.dim() == 2:
            x = x.unsqueeze(0)
        if x.dtype == torch.float32 and x.is_floating_point() and not x.is_cuda:
            return x.flip(1).to(x.dtype)
        return x


@supported
class BranchThatEveryLengthTakes(WithConv):
    def forward(self, x: Tensor) -> Tensor:
        return x if x.size(2) < 3 else x + self.conv(x)


@supported
class ChecksOfTheInput(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        assert x.size(2) > 1 and x.size(1) == 8, f"too short: {x.size(2)}"
        if torch.isnan(x).any():
            raise ValueError("NaN")
        return x.roll(1, 1)


@supported
class ModuleContainers(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList([conv(), conv()])
        self.norms = nn.ModuleList([nn.GroupNorm(2, WIDTH), nn.InstanceNorm1d(WIDTH)])
        self.gates = nn.ModuleDict({"soft": nn.SiLU(), "leaky": nn.PReLU()})

    def forward(self, x: Tensor) -> Tensor:
        for layer, norm in zip(self.convs, self.norms):  # noqa: B905
            x = x + norm(layer(x))
        for name, gate in self.gates.items():
            x = gate(x) if name == "soft" else x + gate(x)
        return self.convs[-1](x)


@supported
class ListsAndDictionaries(WithConv):
    def forward(self, x: Tensor) -> Tensor:
        skips = [x]
        skips.append(self.conv(x))
        skips.insert(0, x.tanh())
        skips[1] = skips[1] * 2
        skips.extend([x.sin()])
        named = {"last": skips.pop()}
        named["mean"] = torch.stack(skips[::2]).mean(0)
        return named["last"] + named["mean"] + skips[1]


@supported
class InPlaceOperators(WithConv):
    def forward(self, x: Tensor) -> Tensor:
        y = self.conv(x).clamp_(-2, 2)
        y[:, :2] = 0.5
        y[:, 2:, 1:] += x[:, 2:, :-1]
        y.masked_fill_(x < 0, 0.25).mul_(0.5)
        x -= y
        return x


@supported
class Buffers(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("positions", torch.randn(1, WIDTH, 1000))  # less than two minutes
        self.register_buffer("order", torch.randperm(WIDTH))
        self.register_buffer("divisor", torch.tensor(2))
        self.plain = torch.rand(WIDTH, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x[:, self.order] + self.positions[:, :, : x.size(2)] * self.plain / self.divisor


@supported
class AttributesThatAreWritten(WithConv):
    def __init__(self):
        super().__init__()
        self.calls = 0
        self.last = torch.zeros(1)
        self.register_buffer("frames_seen", torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        self.frames_seen += x.size(2)
        self.last = self.conv(x)
        return x + self.last


@supported
class Loops(WithConv):
    def forward(self, x: Tensor) -> Tensor:
        for step in range(5):
            if step == 1:
                continue
            if step == 3:
                break
            x = x + self.conv(x) / (step + 1)
        width = x.size(1)
        while width > 2:
            x, width = x.roll(1, 1), width // 2
        return x


@supported
class ArithmeticOnSizes(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        batch, width, frames = x.shape
        padded = functional.pad(x, [0, (4 - frames % 4) % 4])
        means = padded.reshape([batch, width, -1, 4]).mean([2, 3])
        ramp = torch.arange(frames, device=x.device, dtype=x.dtype) / float(frames)
        return x + means.unsqueeze(2) / math.sqrt(width) + ramp


@supported
class PaddingFromTheLength(nn.Module):
    def __init__(self):
        super().__init__()
        self.pointwise = Conv1dSamePadding(WIDTH, WIDTH, 1)
        self.even = Conv1dSamePadding(WIDTH, WIDTH, 4)
        self.strided = Conv1dSamePadding(WIDTH, WIDTH, 3, stride=2)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.even(self.pointwise(x)) + self.strided(x).mean(2, keepdim=True)


@supported
class NumbersFromTensors(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x / (x.abs().max().item() + 1) * 3 - float(x.mean())


@supported
class WithoutGradients(WithConv):
    def forward(self, x: Tensor) -> Tensor:
        with torch.no_grad():
            level = x.mean(2, keepdim=True).detach()
        return self.conv(x - level)


@supported
class PreparedForQuantisation(WithConv):
    def __init__(self):
        super().__init__()
        self.quant, self.sum, self.dequant = QuantStub(), FloatFunctional(), DeQuantStub()

    def forward(self, x: Tensor) -> Tensor:
        x = self.quant(x)
        return self.dequant(self.sum.add_relu(self.conv(x), x))


@supported
class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(WIDTH, WIDTH, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        output, (hidden, _) = self.lstm(x.transpose(1, 2))
        return x + output.transpose(1, 2) + hidden.permute(1, 2, 0)


@refused(r"a branch \(prim::If\) depends on the input's values")
class BranchOnValues(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x / 2 if x.abs().max() > 1e6 else x


@refused(r"a branch \(prim::If\) depends on the input's length")
class BranchOnParity(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x if x.size(2) % 2 else -x


@refused(r"a branch \(prim::If\) depends on the input's length")
class BranchPastAMinute(Recurrent):
    def forward(self, x: Tensor) -> Tensor:
        y = self.lstm(x.transpose(1, 2))[0].transpose(1, 2)
        return y if y.size(2) < 25 * 60 else x


@refused(r"a loop \(prim::Loop\) depends on the input's length")
class LoopOverFrames(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([x[:, :, frame] for frame in range(x.size(2))], 2)


@refused(r"a loop \(prim::Loop\) depends on the input's values")
class LoopUntilQuiet(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        while x.abs().max() > 1:
            x = x / 2
        return x


@refused("aten::split depends on the input's length")
class Chunks(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat(x.split(25, 2), 2)


@refused("aten::avg_pool1d depends on the input's length")
class KernelAsLongAsTheInput(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x - functional.avg_pool1d(x, x.size(2))


@refused("aten::Int takes a size from the input's values")
class SizeFromValues(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.roll(int(x.sum(1).argmax()), 2)


@refused("aten::randn_like draws random numbers")
class Dither(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x + 1e-3 * torch.randn_like(x)


@refused("aten::dropout even in evaluation mode")
class DropoutLeftOn(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return functional.dropout(x, 0.1)


@refused(r"depends on earlier calls, through self\..*level")
class RunningLevel(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("level", torch.zeros(WIDTH, 1))

    def forward(self, x: Tensor) -> Tensor:
        self.level.mul_(0.9).add_(x[0].abs().mean(1, keepdim=True))
        return x - self.level


@refused("aten::gru exports only for one length")
class GatedRecurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        return self.gru(x.permute(2, 0, 1))[0].permute(1, 2, 0)


@refused("prim::fork is unknown")
class Forking(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.jit.wait(torch.jit.fork(torch.neg, x))
