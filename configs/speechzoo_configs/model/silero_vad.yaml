family: silero_vad
task: silero_vad
summary: Voice activity detection, with networks for 16 and 8 kHz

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
  - The networks for 16 and 8 kHz are separate graphs, model.onnx and model_8k.onnx.

card:
  pipeline_tag: voice-activity-detection
  tags: [silero, vad]
  usage: null         # the snippets are in cards/, unless these two replace them
  onnxruntime: null

converter: {_target_: speechzoo_conversion.silero_vad.converter.convert}

network:
  _target_: speechzoo_models.silero_vad.graphs.SileroVad
  frame_samples: ???
  context_samples: ???
  fft_size: ???
  hop: ???
  channels: ???
  strides: ???
  hidden_size: ???
  narrowband: ???   # the same seven, for 8 kHz

blueprint:
  _target_: speechzoo_conversion.silero_vad.converter.architecture
  wideband:
    frame_samples: 512
    context_samples: 64
    fft_size: 256
    hop: 128
    channels: [128, 64, 64, 128]
    strides: [1, 2, 2, 1]
    hidden_size: 128
  narrowband:
    frame_samples: 256
    context_samples: 32
    fft_size: 128
    hop: 64
    channels: [128, 64, 64, 128]
    strides: [1, 2, 2, 1]
    hidden_size: 128

reference: {_target_: speechzoo_conversion.silero_vad.reference.Reference}
probes: {_target_: speechzoo_conversion.silero_vad.probes.probes}

tolerances:
  probabilities: {metric: max_abs, limit: 1.0e-4}
  segments: {metric: mismatch_rate, limit: 0}
