"""Moves a stride towards the input, so that frames which it would drop are never computed.

Family B halves its frame rate with a 1x1 convolution, which reads only every second frame of the
block before it. No layer that has weights changes its place in a list, so their names still fit.
"""

from typing import Any

Layers = list[dict[str, Any]]


def stride_early(layers: Layers) -> Layers:
    """Descriptions of layers that give the same result for less work."""
    result: Layers = []
    for layer in layers:
        stride = layer["stride"] if _is_pointwise(layer) else 1
        if stride > 1 and (earlier := _thinned(result, stride)):
            result, layer = earlier, layer | {"stride": 1}
        result.append(layer)
    return result


def _is_pointwise(layer: dict[str, Any]) -> bool:
    return layer["kind"] == "conv" and (layer["kernel"], layer["padding"]) == (1, 0)


def _thinned(layers: Layers, stride: int) -> Layers | None:
    """Layers that give every `stride`-th frame of these. None if they need all, as a mean does."""
    if not layers:
        return None
    *before, last = layers
    frame_by_frame = last["kind"] == "relu" or (_is_pointwise(last) and last["stride"] == 1)
    if frame_by_frame and (earlier := _thinned(before, stride)):
        return [*earlier, last]
    if last["kind"] == "conv":
        return [*before, last | {"stride": last["stride"] * stride}]
    if last["kind"] == "residual":
        body = _thinned(last["body"], stride)
        bare = [{"kind": "every_nth", "stride": stride}]
        shortcut = _thinned(last["shortcut"], stride) if last["shortcut"] else bare
        if body and shortcut:
            return [*before, last | {"body": body, "shortcut": shortcut}]
    return None
