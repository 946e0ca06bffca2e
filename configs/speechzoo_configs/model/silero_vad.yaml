family: silero_vad
task: silero_vad
summary: Voice activity detection at 16 kHz

source:
  released: true
  title: Silero VAD
  authors: Silero Team
  homepage: https://github.com/snakers4/silero-vad
  revision: "6.3"
  citation: |
    @misc{silero_vad,
      author = {{Silero Team}},
      title = {Silero VAD: pre-trained enterprise-grade Voice Activity Detector (VAD), Number Detector and Language Classifier},
      year = {2024},
      howpublished = {\url{https://github.com/snakers4/silero-vad}}
    }
  files:
    silero_vad.jit:
      url: package:silero_vad/data/silero_vad.jit
      wheel: silero-vad==6.3
      sha256: 07b3e9d41c520f59db3ca3f38fb944eb87e641bc3108ba14254f062b3fd9b24a

license: {id: mit, holder: 2020-present Silero Team}

changes:
  - One call takes a whole waveform, where the original takes a frame of 32 ms.
  - The state between calls is an input and an output of the graph.
  - The original's separate network for 8 kHz is left out.

card:
  pipeline_tag: voice-activity-detection
  tags: [silero, vad]
  usage: null         # the snippets are in cards/, unless these two replace them
  onnxruntime: null

converter: {_target_: speechzoo_conversion.silero_vad.convert}

network:
  _target_: speechzoo_models.silero_vad.SileroVad
  frame_samples: ???
  context_samples: ???
  fft_size: ???
  hop: ???
  channels: ???
  strides: ???
  hidden_size: ???

reference: {_target_: speechzoo_conversion.reference.silero_vad.Reference}
probes: {_target_: speechzoo_conversion.probes.silero_vad.probes}

tolerances:
  probabilities: {metric: max_abs, limit: 1.0e-4}
  segments: {metric: mismatch_rate, limit: 0}
