"""Moves a stride towards the input, so that frames which it would drop are never computed.

A VAD-style model halves its frame rate with a 1x1 convolution, which reads only every second frame
of the block before it. No layer with weights changes its place in a list, so their names still fit.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from speechzoo_models.silero_stt.specs import (
    ConvSpec,
    EveryNthSpec,
    LayerSpec,
    ReluSpec,
    ResidualSpec,
)


def stride_early(layers: Sequence[LayerSpec]) -> list[LayerSpec]:
    """Layers that give the same result for less work."""
    result: list[LayerSpec] = []
    for layer in layers:
        if isinstance(layer, ConvSpec) and layer.is_pointwise and layer.stride > 1:
            earlier = _with_stride(result, layer.stride)
            if earlier is not None:
                result, layer = earlier, replace(layer, stride=1)
        result.append(layer)
    return result


def _with_stride(layers: list[LayerSpec], stride: int) -> list[LayerSpec] | None:
    """Layers that give every `stride`-th frame of these. None if they need all, as a mean does."""
    if not layers:
        return None
    *before, last = layers
    if _is_frame_by_frame(last) and (earlier := _with_stride(before, stride)):
        return [*earlier, last]
    if isinstance(last, ConvSpec):
        return [*before, replace(last, stride=last.stride * stride)]
    if isinstance(last, ResidualSpec):
        body = _with_stride(last.body, stride)
        bare: list[LayerSpec] = [EveryNthSpec(stride)]
        shortcut = _with_stride(last.shortcut, stride) if last.shortcut else bare
        if body and shortcut:
            return [*before, ResidualSpec(body, shortcut)]
    return None


def _is_frame_by_frame(layer: LayerSpec) -> bool:
    if isinstance(layer, ConvSpec):
        return layer.is_pointwise and layer.stride == 1
    return isinstance(layer, ReluSpec)
