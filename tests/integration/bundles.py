"""One small bundle of each kind of graph, for the tests that take them to other runtimes.

NISQA has its released weights if `$SPEECHZOO_CHECKPOINTS` is set. Silero VAD, DNSMOS and
Distill-MOS always have.
"""

import os


def _nisqa(recipe, architecture=None):
    def overrides(folder):
        return [f"model={recipe}"] if released() else _random_nisqa(folder, architecture)

    return overrides


def _random_nisqa(folder, architecture=None):
    from tests.nisqa import builders

    changes = getattr(builders, architecture) if architecture else {}
    path = builders.checkpoint(folder / "random.tar", **changes)
    return ["model=nisqa_custom", f"checkpoint={path}"]


def _vocos(recipe, config, *more, **options):
    def overrides(folder):
        from tests.vocos import builders

        small = getattr(builders, config)(dim=32, layers=2, **options)
        return [f"model={recipe}", f"checkpoint={builders.write_checkpoint(folder, small)}", *more]

    return overrides


def _silero_stt(*more, **options):
    def overrides(folder):
        from tests.silero_stt import builders

        path = builders.random_checkpoint(folder / "random.jit", **options)
        return ["model=silero_stt", f"checkpoint={path}", *more]

    return overrides


def _wav2vec2(folder):
    from tests.wav2vec2 import builders

    return ["model=wav2vec2_custom", f"checkpoint={builders.random_checkpoint(folder)}"]


def _whisper(folder):
    from tests.whisper import builders

    return ["model=whisper_custom", f"checkpoint={builders.random_checkpoint(folder)}"]


def _stanza(folder):
    """With character language models, a contextual lemmatizer, and a decoder that always runs."""
    from tests.stanza import builders

    lemma = {"edit": False, "contextual": [{"words": ["'s", "the"], "use_charlm": True}]}
    builders.resources(folder, pos={"charlm": True}, lemma=lemma)
    return ["model=stanza", f"checkpoint={folder}"]


def _stanza_beam_search(folder):
    """The other kind of multi-word expander, a character LSTM, and an edit classifier."""
    from tests.stanza import builders

    builders.resources(folder, mwt={"force_exact_pieces": False})
    return ["model=stanza", f"checkpoint={folder}"]


def released():
    return bool(os.environ.get("SPEECHZOO_CHECKPOINTS"))


# Each writes a checkpoint into a folder, and gives the overrides that export it.
RECIPES = {
    "nisqa": _nisqa("nisqa"),
    "nisqa_mos": _nisqa("nisqa_mos", "MOS"),
    "nisqa_tts": _nisqa("nisqa_tts", "TTS"),
    "nisqa_plain": lambda folder: [*_random_nisqa(folder), "model.network.fast=false"],
    "dnsmos": lambda folder: ["model=dnsmos"],
    "distill_mos": lambda folder: ["model=distill_mos"],
    "silero_vad": lambda folder: ["model=silero_vad"],
    "silero_stt": _silero_stt("model.route=reimplementation"),
    "silero_stt_vad_style": _silero_stt("model.route=reimplementation", design="VAD-style"),
    "silero_stt_replayed": _silero_stt("model.route=replay"),
    "vocos": _vocos("vocos", "mel_config"),
    "vocos_encodec_fp16": _vocos("vocos_encodec", "encodec_config", "precision=fp16"),
    "vocos_resnet": _vocos("vocos_custom", "mel_22khz_config", backbone="resnet"),
    "wav2vec2": _wav2vec2,
    "whisper": _whisper,
    "stanza": _stanza,
    "stanza_beam_search": _stanza_beam_search,
}
