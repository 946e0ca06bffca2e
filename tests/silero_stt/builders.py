"""Test models for Silero STT: TorchScript files with random weights.

Silero publishes no source for these models. The classes here carry the class and attribute names
that its TorchScript files are known or expected to have, because the converter goes by those.

    path = random_checkpoint(tmp_path / "a.jit", design="VAD-style", width=48)
    export("model=silero_stt", f"checkpoint={path}")
"""

import itertools
import math
import string
import warnings

import torch
from torch import Tensor, nn
from torch.ao.nn.quantized import FloatFunctional
from torch.ao.quantization import DeQuantStub, QuantStub
from torch.nn import functional

from speechzoo.audio import builtin_speech, read_audio, resample

LABELS = ["_", "th", "the", "ing", *string.ascii_lowercase, "'", "é", "2", " "]


class Spectrum(nn.Module):
    def __init__(self, fft_size, hop, window_size, window):
        super().__init__()
        self.fft_size, self.hop, self.window_size, self.window = fft_size, hop, window_size, window

    def forward(self, x: Tensor) -> Tensor:
        if self.window == "hann":
            window = torch.hann_window(self.window_size, dtype=x.dtype, device=x.device)
        elif self.window == "hamming":
            window = torch.hamming_window(self.window_size, dtype=x.dtype, device=x.device)
        else:
            window = torch.ones(self.window_size)
        return torch.stft(
            x, self.fft_size, self.hop, self.window_size, window, return_complex=True
        ).abs()


class AdaptiveAudioNormalization(nn.Module):
    def __init__(self, sigma):
        super().__init__()
        taps = torch.exp(-0.5 * (torch.arange(-4 * sigma, 4 * sigma + 1) / sigma) ** 2)
        self.register_buffer("filter_", (taps / taps.sum())[None, None])
        self.reflect = nn.ReflectionPad1d(4 * sigma)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.log1p(x * 1048576)
        level = functional.conv1d(self.reflect(x.mean(1, keepdim=True)), self.filter_)
        return x - level.mean(-1, keepdim=True)


class Conv1dSamePadding(nn.Conv1d):
    """Pads as TensorFlow does. The author's training code makes its 1x1 convolutions so."""

    def __init__(self, inputs, outputs, kernel, stride=1):
        super().__init__(inputs, outputs, kernel)
        self.stride = stride  # a number, where the base class has a tuple

    def forward(self, x: Tensor) -> Tensor:
        frames, kernel = int(x.size()[-1]), int(self.weight.size()[-1])
        steps = math.ceil(frames / self.stride)
        missing = max((steps - 1) * self.stride + (kernel - 1) * self.dilation[0] + 1 - frames, 0)
        if missing > 0:
            x = functional.pad(x, [missing // 2, missing - missing // 2])
        return functional.conv1d(x, self.weight, self.bias, self.stride)


class SCSE(nn.Module):
    def __init__(self, width, swish=True):
        super().__init__()
        self.swish = swish
        self._se_reduce = Conv1dSamePadding(width, width // 5, 1)
        self._se_expand = Conv1dSamePadding(width // 5, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        z = self._se_reduce(functional.adaptive_avg_pool1d(x, 1))
        z = z * z.sigmoid() if self.swish else z.relu()
        return x * self._se_expand(z).sigmoid()


class SeparableRepeatBlock(nn.Module):
    def __init__(self, inputs, width, *, stride=1, units=1, kernel=7, groups=8, swish=True):
        super().__init__()
        self.skip = stride == 1
        layers = []
        for _ in range(units):
            split = 1 if inputs % groups else groups
            layers += [
                nn.Conv1d(inputs, width, kernel, stride, kernel // 2, groups=split, bias=False),
                *(nn.BatchNorm1d(width), nn.ReLU(inplace=True), nn.Dropout(0.1)),
                *([SCSE(width, swish)] if self.skip else []),
                Conv1dSamePadding(width, width, 1),
                *(nn.BatchNorm1d(width), nn.ReLU(inplace=True), nn.Dropout(0.1)),
            ]
        self.layers = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x) + x if self.skip else self.layers(x)


class ConvBlock(nn.Module):
    def __init__(self, inputs, width, kernel):
        super().__init__()
        depthwise = nn.Conv1d(inputs, inputs, kernel, padding=kernel // 2, groups=inputs)
        self.dw_conv = nn.Sequential(depthwise, nn.Identity(), nn.ReLU())
        self.pw_conv = nn.Sequential(nn.Conv1d(inputs, width, 1), nn.Identity())
        self.proj = nn.Conv1d(inputs, width, 1) if inputs != width else None
        self.activation = nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        y = self.pw_conv(self.dw_conv(x))
        if self.proj is not None:
            x = self.proj(x)
        y += x
        return self.activation(y)


class MultiHeadAttention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.n_heads, self.scale, self.has_out_proj = heads, (width // heads) ** 0.5, heads > 1
        self.QKV = nn.Linear(width, 3 * width)
        self.out_proj = nn.Linear(width, width) if self.has_out_proj else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        batch, frames, width = x.size()
        shape = [batch, frames, self.n_heads, width // self.n_heads]
        q, k, v = [part.reshape(shape).transpose(1, 2) for part in self.QKV(x).chunk(3, -1)]
        weights = (k @ q.transpose(2, 3) / self.scale).softmax(-1)  # sic: k against q
        return self.out_proj((weights @ v).transpose(1, 2).reshape(batch, frames, width))


class TransformerLayer(nn.Module):
    def __init__(self, width, heads, feed_forward):
        super().__init__()
        self.reshape_inputs = True
        self.attention = MultiHeadAttention(width, heads)
        self.activation = nn.ReLU()
        self.linear1, self.linear2 = nn.Linear(width, feed_forward), nn.Linear(feed_forward, width)
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 2, 1).contiguous()
        x = self.norm1(x + self.attention(x))
        x = self.norm2(x + self.linear2(self.activation(self.linear1(x))))
        return x.permute(0, 2, 1).contiguous()


class GatedBlock(nn.Module):
    """A block of neither design, with a loop and arithmetic on sizes."""

    def __init__(self, width):
        super().__init__()
        self.conv = nn.Conv1d(width, 2 * width, 3)
        self.repeats = 2

    def forward(self, x: Tensor) -> Tensor:
        for _ in range(self.repeats):
            y = functional.glu(self.conv(functional.pad(x, [2, 0])), 1)
            x = x + y - y.sum(2, keepdim=True) / y.size(2)
        return x


class RecurrentBlock(nn.Module):
    """Another unknown block, of what Silero's other models use and the exporter trips over."""

    def __init__(self, width):
        super().__init__()
        self.lstm = nn.LSTM(width, width // 2, 2, bidirectional=True)
        self.pooling = nn.Parameter(torch.randn(width) / width**0.5)

    def forward(self, x: Tensor) -> Tensor:
        if 1 / x.size(2) > 0.5:
            raise ValueError("too short")
        x = x + self.lstm(x.permute(2, 0, 1))[0].permute(1, 2, 0)
        return x * (x.permute(0, 2, 1) @ self.pooling).sigmoid().unsqueeze(1)


class Transformers(nn.Module):
    """What a separable model does around its stock encoder."""

    def __init__(self, width, heads, feed_forward, depth, **options):
        super().__init__()
        self.batch_first = options.get("batch_first", False)
        layer = nn.TransformerEncoderLayer(width, heads, feed_forward, **options)
        self.layers = nn.TransformerEncoder(layer, depth, enable_nested_tensor=False)

    def forward(self, x: Tensor) -> Tensor:
        if self.batch_first:
            return self.layers(x.transpose(1, 2)).transpose(1, 2)
        return self.layers(x.permute(2, 0, 1).contiguous()).permute(1, 2, 0)


class Model(nn.Module):
    def __init__(self, spectrum, sigma, encoder, decoder, width, labels, output):
        super().__init__()
        self.labels = list(labels)
        self.output = output
        # Declared out of order, and with a head that nothing calls, like Silero's own files.
        self.fc = nn.Sequential(nn.Conv1d(width, len(labels), 1))
        self.unused = nn.Linear(width, 4)
        self.encoder, self.decoder = nn.Sequential(*encoder), decoder
        self.audio_normalize = AdaptiveAudioNormalization(sigma)
        self.spectrum = spectrum

    def forward(self, x: Tensor) -> Tensor:
        x = self.encoder(self.audio_normalize(self.spectrum(x)))
        x = self.fc(self.decoder(x)).transpose(1, 2).contiguous()
        return x.softmax(-1) if self.output == "softmax" else x.log_softmax(-1)


class QuantisableBlock(ConvBlock):
    """`ConvBlock` as it is written when an int8 file is to be made from the float one."""

    def __init__(self, inputs, width, kernel):
        super().__init__(inputs, width, kernel)
        self.skip_add = FloatFunctional()

    def forward(self, x: Tensor) -> Tensor:
        y = self.pw_conv(self.dw_conv(x))
        if self.proj is not None:
            x = self.proj(x)
        return self.activation(self.skip_add.add(y, x))


QuantisableBlock.__name__ = "ConvBlock"


class QuantisableModel(Model):
    def __init__(self, *parts):
        super().__init__(*parts)
        self.quant, self.dequant = QuantStub(), DeQuantStub()

    def forward(self, x: Tensor, calibrate: bool = False) -> Tensor:
        x = self.quant(self.audio_normalize(self.spectrum(x)))
        x = self.dequant(self.encoder(x))
        x = self.fc(self.decoder(x)).transpose(1, 2)
        return x if calibrate else x.softmax(2)


def model(
    design="separable",
    *,
    width=40,
    units=(2, 1),
    stride=4,
    depth=1,
    heads=4,
    kernel=None,
    fft_size=320,
    hop=160,
    window_size=None,
    window="hann",
    sigma=20,
    labels=LABELS,
    output="softmax",
    swish=True,
    unknown_block=False,
    quantisable=False,
    trained=False,
    seed=0,
    **transformer_options,
):
    """The model before it is scripted. `units` has one entry a stage; `stride` is 2, 4 or 8."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        encoder, inputs = [], fft_size // 2 + 1
        for stage, count in enumerate(units):
            step = 2 if 2**stage < stride else 1
            if design == "separable":
                options = {"kernel": kernel or 7, "swish": swish}
                if step == 2:
                    encoder.append(SeparableRepeatBlock(inputs, width, stride=2, **options))
                encoder.append(SeparableRepeatBlock(width, width, units=count, **options))
            else:
                block = QuantisableBlock if quantisable else ConvBlock
                for index in range(count):
                    encoder.append(block(width if index else inputs, width, kernel or 5))
                encoder += [nn.Conv1d(width, width, 1, step), nn.BatchNorm1d(width), nn.ReLU()]
            inputs = width
        if unknown_block:
            encoder += [GatedBlock(width), RecurrentBlock(width)]
        if design == "separable":
            decoder = Transformers(width, heads, 2 * width, depth, **transformer_options)
        else:
            decoder = nn.Sequential(*(TransformerLayer(width, heads, width) for _ in range(depth)))
        spectrum = Spectrum(fft_size, hop, window_size or fft_size, window)
        whole = QuantisableModel if quantisable else Model
        built = whole(spectrum, sigma, encoder, decoder, width, labels, output)
        _make_lively(built)
        if trained:
            _scale_as_if_trained(built)
    return built.eval()


def random_checkpoint(path, design="separable", **options):
    """Write a test model to `path`, and return `path`. See `model` for the options."""
    return save(model(design, **options), path)


def realistic(path, design="separable"):
    """A test model as large as the early releases: 512 wide, 999 labels, 25 frames a second."""
    labels = ["_", *(f"t{index}" for index in range(996)), "2", " "]
    sizes = {"width": 512, "units": (4, 4, 2), "depth": 4, "heads": 8}
    return random_checkpoint(path, design, labels=labels, **sizes)


def save(module, path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript is deprecated, and is the format under test
        torch.jit.save(torch.jit.script(module), str(path))
    return path


@torch.no_grad()
def _make_lively(built):
    """Default initialisation gives a flat, constant output, in which no fault would show."""
    for module in built.modules():
        if isinstance(module, nn.Conv1d):
            nn.init.kaiming_normal_(module.weight, nonlinearity="linear")
        if isinstance(module, nn.Linear):
            module.weight.normal_(0, 0.5 * module.in_features**-0.5)
        if isinstance(module, nn.MultiheadAttention):
            module.in_proj_weight.normal_(0, module.embed_dim**-0.5)
            module.in_proj_bias.normal_(0, 0.2)
        if isinstance(module, nn.BatchNorm1d | nn.LayerNorm):
            module.weight.uniform_(0.7, 1.3)
            module.bias.normal_(0, 0.2)
        if isinstance(module, nn.BatchNorm1d):
            module.running_mean.normal_(0, 0.3)
            module.running_var.uniform_(0.6, 1.6)
    head = built.fc[0]
    # Centre and spread the logits on speech, so that the best label changes and words appear.
    logits = []
    hook = head.register_forward_hook(lambda _module, _inputs, result: logits.append(result))
    speech = read_audio(builtin_speech())
    built.eval()(
        torch.from_numpy(resample(speech.samples, speech.sample_rate, 16000))[None, :48000]
    )
    hook.remove()
    gain = 2 / logits[0].std(2).mean()
    head.weight *= gain
    head.bias.sub_(logits[0].mean((0, 2))).mul_(gain)
    head.bias[-1] += 2


@torch.no_grad()
def _scale_as_if_trained(built):
    """Training leaves channels of very different scales, some dead, and a confident output."""
    for parent in built.encoder.modules():
        for conv, norm in itertools.pairwise(parent.children()):
            if isinstance(conv, nn.Conv1d) and isinstance(norm, nn.BatchNorm1d):
                scale = 10 ** torch.empty(conv.out_channels).uniform_(-2, 2)
                scale[0] = 0
                conv.weight *= scale[:, None, None]
                if conv.bias is not None:
                    conv.bias *= scale
                norm.running_mean *= scale
                norm.running_var *= scale**2
    for parameter in built.fc.parameters():
        parameter *= 4
