family: wav2vec2
task: wav2vec2

source:
  released: true
  title: wav2vec 2.0
  authors: Alexei Baevski, Henry Zhou, Abdelrahman Mohamed and Michael Auli
  homepage: https://github.com/facebookresearch/fairseq/tree/main/examples/wav2vec
  citation: |
    @article{baevski2020wav2vec,
      title={wav2vec 2.0: A Framework for Self-Supervised Learning of Speech Representations},
      author={Baevski, Alexei and Zhou, Henry and Mohamed, Abdelrahman and Auli, Michael},
      journal={arXiv preprint arXiv:2006.11477},
      year={2020}
    }

license:
  note: vad.onnx is under the MIT licence; see LICENSE-vad.txt.

changes:
  - The waveform is normalised inside the graph, and the output is probabilities, not logits.
  - Padding is masked, so each item of a batch gives the answer that it would give alone.
  - The weight norm is folded into the weights, and the convolutions are matrix products.
  - Silero VAD is included as vad.onnx (MIT licence, see LICENSE-vad.txt) to find the speech.

card:
  pipeline_tag: automatic-speech-recognition
  tags: [wav2vec2, speech-to-text]
  usage: null         # the snippets are in cards/, unless these two replace them
  onnxruntime: null

converter: {_target_: speechzoo_conversion.wav2vec2.converter.convert}

network:
  _target_: speechzoo_models.wav2vec2.graphs.Wav2Vec2
  config: ???
  spellings: ???
  vad: ???

reference: {_target_: speechzoo_conversion.wav2vec2.reference.Reference}

probes:
  _target_: speechzoo_conversion.wav2vec2.probes.probes
  speech: null    # a folder of recordings on which to compare words; they are stored in the bundle

# The network magnifies float32 rounding: a plain export of the original differs by 3e-4.
tolerances:
  probabilities: {metric: max_abs, limit: 2.0e-3}
  text: {metric: mismatch_rate, limit: 0}
  words: {metric: edit_rate, limit: 0}
  word_times: {metric: max_abs, limit: 0.021}   # one frame
  vad: {metric: max_abs, limit: 1.0e-4}

tolerances_int8:
  words: {metric: edit_rate, limit: 0.01}
  vad: {metric: max_abs, limit: 1.0e-4}
