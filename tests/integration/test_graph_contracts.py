"""The graphs' file, input and output names, which programs in any language rely on."""

import onnx
import pytest

pytestmark = pytest.mark.integration
VAD = "waveform lengths state -> probabilities next_state"
CHARLM = "characters lengths resume hidden cell -> states next_hidden next_cell"
LAYERS = "{0}_keys_0 {0}_values_0 {0}_keys_1 {0}_values_1"
CONTRACTS = {
    "nisqa": {"model": "waveform lengths sample_rate -> scores"},
    "dnsmos": {"model": "waveform lengths -> scores"},
    "distill_mos": {"model": "waveform lengths -> scores"},
    "silero_vad": {"model": VAD, "model_8k": VAD},
    "silero_stt": {"model": "waveform lengths -> probabilities frame_lengths", "vad": VAD},
    "silero_stt_replayed": {"model": "waveform -> probabilities", "vad": VAD},
    "vocos": {
        "model": "features lengths -> waveform waveform_lengths",
        "stream": "features lengths state -> waveform next_state",
        "features": "waveform lengths -> features feature_lengths",
    },
    "vocos_encodec_fp16": {
        "model": "codes lengths bandwidth_id -> waveform waveform_lengths",
        "stream": "codes lengths state bandwidth_id -> waveform next_state",
    },
    "whisper": {
        "encoder": f"waveform lengths -> {LAYERS.format('audio')}",
        "decoder": f"tokens {LAYERS.format('audio')} {LAYERS.format('past')} wanted -> "
        f"logits alignment {LAYERS.format('present')}",
        "vad": VAD,
    },
    "stanza": {
        "tokenizer": "characters features lengths -> labels",
        "mwt_classifier": "characters lengths -> cuts",
        "vectors": "words -> vectors",
        "forward_charlm": CHARLM,
        "backward_charlm": CHARLM,
        "tagger": "words lengths features -> upos_scores states",
        "tag_heads": "states upos -> xpos feats",
        "lemma_encoder": "characters lengths upos -> memory hidden cell",
        "lemma_decoder": "characters memory hidden cell -> decoded",
        "lemma_contextual_1": "vectors words upos lengths context -> lemmas",
    },
    "stanza_beam_search": {
        "tokenizer": "characters features lengths -> labels",
        "mwt_encoder": "characters lengths -> memory hidden cell",
        "mwt_decoder": "characters memory hidden cell -> decoded",
        "vectors": "words -> vectors",
        "spelling": "characters lengths -> spelling",
        "tagger": "words lengths features -> upos_scores states",
        "tag_heads": "states upos -> xpos feats",
        "lemma_encoder": "characters lengths upos -> memory hidden cell edit",
        "lemma_decoder": "characters memory hidden cell -> decoded",
    },
}


def contract(path):
    graph = onnx.load(path).graph
    return " -> ".join(" ".join(port.name for port in side) for side in (graph.input, graph.output))


@pytest.mark.parametrize("name", CONTRACTS)
def test_names_are_the_released_ones(zoo, name):
    assert {path.stem: contract(path) for path in zoo(name).glob("*.onnx")} == CONTRACTS[name]
