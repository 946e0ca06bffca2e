family: whisper
task: whisper

source:
  title: Whisper
  authors: Alec Radford, Jong Wook Kim, Tao Xu, Greg Brockman, Christine McLeavey and Ilya Sutskever
  homepage: https://github.com/openai/whisper
  citation: |
    @article{radford2022whisper,
      title={Robust Speech Recognition via Large-Scale Weak Supervision},
      author={Radford, Alec and Kim, Jong Wook and Xu, Tao and Brockman, Greg and McLeavey, Christine and Sutskever, Ilya},
      journal={arXiv preprint arXiv:2212.04356},
      year={2022}
    }

license:
  note: vad.onnx is under the MIT licence; see LICENSE-vad.txt.

changes:
  - The log-mel features are computed inside encoder.onnx, as are cross-attention's keys and values.
  - decoder.onnx takes and gives its key-value cache, and gives the alignment heads' scores.
  - decoder.onnx gives exact logits for the 64 likeliest tokens and any that are wanted, and rough ones for the rest.
  - Silero VAD is included as vad.onnx (MIT licence, see LICENSE-vad.txt) to find the speech.

card:
  pipeline_tag: automatic-speech-recognition
  tags: [whisper, speech-to-text]
  usage: null         # the snippets are in cards/, unless these two replace them
  onnxruntime: null

converter: {_target_: speechzoo_conversion.whisper.converter.convert}

network:
  _target_: speechzoo_models.whisper.graphs.WhisperNetwork
  config: ???
  vad: ???

reference: {_target_: speechzoo_conversion.whisper.reference.Reference}

probes:
  _target_: speechzoo_conversion.whisper.probes.probes
  speech: null    # a folder of recordings on which to compare words; they are stored in the bundle

tolerances:
  logits: {metric: max_abs, limit: 1.0e-3}
  attention: {metric: max_abs, limit: 1.0e-4}
  tokens: {metric: mismatch_rate, limit: 0}
  language: {metric: mismatch_rate, limit: 0}
  words: {metric: edit_rate, limit: 0}
  vad: {metric: max_abs, limit: 1.0e-4}

tolerances_int8:
  words: {metric: edit_rate, limit: 0.01}
  language: {metric: mismatch_rate, limit: 0}
  vad: {metric: max_abs, limit: 1.0e-4}
