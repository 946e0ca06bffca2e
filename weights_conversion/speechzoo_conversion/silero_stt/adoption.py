"""The ready Silero STT: its authors' own ONNX file, unchanged, beside the VAD."""

from msgspec.structs import replace

from speechzoo.bundle.blueprint import Blueprint
from speechzoo.bundle.manifest import MAIN_GRAPH, GraphInfo
from speechzoo.errors import CheckpointError
from speechzoo.tasks.ready import prepare
from speechzoo.tasks.silero_stt.settings import SileroSttSettings
from speechzoo.tasks.transcription.settings import VAD_GRAPH
from speechzoo_conversion.base import Architecture, Conversion
from speechzoo_conversion.silero_stt.catalogue import CHECKSUM_NOTE, MIN_SAMPLES, SAMPLE_RATE
from speechzoo_conversion.silero_stt.interface import check_graph, read_labels
from speechzoo_conversion.silero_stt.languages import ONNX_RELEASES, kept_file
from speechzoo_conversion.silero_vad import carried
from speechzoo_conversion.sources import Sources


def architecture() -> Architecture:
    return Architecture(
        adopter="speechzoo_conversion.silero_stt.adoption.adopt",
        catalogue="speechzoo_conversion.silero_stt.languages.SileroLanguages",
        assets=carried.assets(),
        changes=["Silero VAD is included as vad.onnx (MIT licence, see LICENSE-vad.txt)."],
        notes={"checksum": CHECKSUM_NOTE},
    )


def adopt(sources: Sources, lang: str, package: str, processors: None) -> Conversion:
    """The arguments are those of a `Choice`, in which the language settles the rest."""
    release = ONNX_RELEASES[lang]
    try:
        labels = read_labels(sources.fetch(release.labels, release.addresses[release.labels]))
        path = sources.fetch(release.model, release.addresses[release.model])
        model = path.read_bytes()
        graph = check_graph(model, path, len(labels))
    except CheckpointError:
        # With no checksum, nothing else would ever displace a wrong download.
        for name in release.addresses:
            if kept_file(sources, name) is None:
                (sources.cache_folder / name).unlink(missing_ok=True)
        raise
    vad_graph, vad = _ready_vad(sources)
    return Conversion(
        original=path,
        graphs={MAIN_GRAPH: graph, VAD_GRAPH: vad_graph},
        assets={graph.file: model, vad_graph.file: vad},
        settings=SileroSttSettings(
            sample_rate=SAMPLE_RATE,
            min_samples=MIN_SAMPLES,
            labels=labels,
            vad=carried.SETTINGS,
            is_authors_graph=True,
        ),
        notes={"release": release.model},
        released=True,
    )


def _ready_vad(sources: Sources) -> tuple[GraphInfo, bytes]:
    """The ready model's 16 kHz graph, which has passed against the original's recorded answers."""
    bundle = prepare(Blueprint.named("silero_vad"), repair=True)
    sources.used |= bundle.manifest.source.files or {}
    graph = bundle.manifest.graphs[MAIN_GRAPH]
    return replace(graph, file=f"{VAD_GRAPH}.onnx"), bundle.path(graph.file).read_bytes()
