"""The layers of a release, as records. Releases differ, so the converter reads them from the file.

A manifest holds them as JSON, in which `kind` names the record.
"""

import msgspec


class _Spec(msgspec.Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    pass


class ConvSpec(_Spec, frozen=True, tag="conv"):
    inputs: int
    outputs: int
    kernel: int = 1
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    groups: int = 1

    @property
    def is_pointwise(self) -> bool:
        """Whether each frame of its output comes from one frame of its input."""
        return self.kernel == 1 and self.padding == 0


class ReluSpec(_Spec, frozen=True, tag="relu"):
    pass


class EveryNthSpec(_Spec, frozen=True, tag="every_nth"):
    stride: int


class SqueezeExciteSpec(_Spec, frozen=True, tag="squeeze_excite"):
    channels: int
    reduced: int


class ResidualSpec(_Spec, frozen=True, tag="residual"):
    body: list["LayerSpec"]
    shortcut: list["LayerSpec"] = []
    """If it is empty, the input is added as it is."""


class TransformerSpec(_Spec, frozen=True, tag="transformer"):
    width: int
    heads: int
    feed_forward: int
    epsilon: float
    projected: bool
    """Whether attention ends in a linear layer."""


LayerSpec = ConvSpec | ReluSpec | EveryNthSpec | SqueezeExciteSpec | ResidualSpec | TransformerSpec
