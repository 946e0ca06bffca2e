family: silero_stt
task: silero_stt
summary: Speech to text with word times (English, German, Spanish, Ukrainian)

# These choose what is exported. The ready model is Silero's own ONNX file for a language.
lang: en          # en, de, es or ua
version: latest   # v6, v5, ...; a wrong one lists the choices
size: null        # standard, xsmall, large, xlarge or skip, where the version has it
route: auto       # or only reimplementation, or only replay
hub_language: {ua: uk}   # where the Hub's code is not Silero's

source:
  released: true
  title: Silero STT
  authors: Silero Team
  homepage: https://github.com/snakers4/silero-models
  revision: null
  citation: |
    @misc{silero_models,
      author = {{Silero Team}},
      title = {Silero Models},
      year = {2025},
      howpublished = {\url{https://github.com/snakers4/silero-models}}
    }
  # Silero publishes no checksums for its STT files; the manifest records the one that was seen.

license:
  id: cc-by-nc-sa-4.0
  holder: Silero Team
  note: vad.onnx is under the MIT licence; see LICENSE-vad.txt.

changes:
  - The STFT is computed by matrix products, inside the graph.
  - Short clips are extended with zeros inside the graph, as Silero's loader extends them.
  - Silero VAD is included as vad.onnx (MIT licence, see LICENSE-vad.txt) to find the speech.

card:
  pipeline_tag: automatic-speech-recognition
  tags: [silero, speech-to-text]
  language: ["${oc.select:model.hub_language.${model.lang},${model.lang}}"]
  usage: null         # the snippets are in cards/, unless these two replace them
  onnxruntime: null

converter:
  _target_: speechzoo_conversion.silero_stt.converter.convert
  lang: ${..lang}
  version: ${..version}
  size: ${..size}
  route: ${..route}

network:
  _target_: speechzoo_models.silero_stt.graphs.SileroStt
  fft_size: ???
  hop: ???
  window_size: ???
  smoothing_taps: ???
  min_samples: ???
  layers: ???
  labels: ???
  vad: ???

reference: {_target_: speechzoo_conversion.silero_stt.reference.Reference}
probes: {_target_: speechzoo_conversion.silero_stt.probes.probes}
blueprint: {_target_: speechzoo_conversion.silero_stt.adoption.architecture}

# The normaliser multiplies the spectrum by 2^20, which magnifies float32 rounding in quiet bins.
tolerances:
  probabilities: {metric: max_abs, limit: 2.0e-3}
  best_labels: {metric: mismatch_rate, limit: 0.011}   # one near tie in 95 frames
  text: {metric: edit_rate, limit: 0.15}               # which changes up to 3 words of 20
  words: {metric: edit_rate, limit: 0.15}
  decoded: {metric: mismatch_rate, limit: 0}           # from given labels, so without ties
  vad: {metric: max_abs, limit: 1.0e-4}

tolerances_fp16:
  probabilities: {metric: max_abs, limit: 2.0e-2}
  best_labels: {metric: mismatch_rate, limit: 0.035}
  text: {metric: edit_rate, limit: 0.45}
  words: {metric: edit_rate, limit: 0.45}
  decoded: {metric: mismatch_rate, limit: 0}
  vad: {metric: max_abs, limit: 5.0e-3}
