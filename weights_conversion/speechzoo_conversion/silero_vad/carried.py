"""The released 16 kHz network, as a recogniser's bundle carries it. This needs no torch.

The recogniser's network holds it as `self.vad = SileroVad(**SIZES)`, and exports it with
`self.vad.graph("vad")`. A recipe that has a blueprint also lists `FILE` under `source.files`.
"""

from importlib.resources import files

from speechzoo.bundle.session import Array
from speechzoo.originals.checkpoints import read_tensors
from speechzoo.tasks.silero_vad.settings import VadSettings
from speechzoo_conversion.mapping import Drop, Rename, remap
from speechzoo_conversion.silero_vad.rules import network_rules
from speechzoo_conversion.sources import Sources

FILE = "silero_vad.jit"
SIZES = {
    "frame_samples": 512,
    "context_samples": 64,
    "fft_size": 256,
    "hop": 128,
    "channels": [128, 64, 64, 128],
    "strides": [1, 2, 2, 1],
    "hidden_size": 128,
}
SETTINGS = VadSettings(sample_rate=16_000, frame_samples=512, state_size=320)
RULES: list[Rename | Drop] = [
    *network_rules("_model", "vad.wideband"),
    Drop(r"_model_8k\..*", "the network for 8 kHz"),
]


def tensors(sources: Sources) -> dict[str, Array]:
    """The weights, under the names that they have in the recogniser's network."""
    path = sources.fetch(
        FILE,
        f"package:silero_vad/data/{FILE}",
        sha256="07b3e9d41c520f59db3ca3f38fb944eb87e641bc3108ba14254f062b3fd9b24a",
        wheel="silero-vad==6.3",
    )
    return remap(read_tensors(path), RULES, str(path))


def assets() -> dict[str, bytes]:
    """The licence that every copy of the weights must carry."""
    text = files("speechzoo").joinpath("blueprints/silero_vad/LICENSE").read_bytes()
    heading = b"vad.onnx holds Silero VAD's weights, under this licence.\n\n"
    return {"LICENSE-vad.txt": heading + text}
