# What the NISQA recipes share. docs/recipes.md describes each key.
family: nisqa
task: nisqa

source:
  released: true
  title: NISQA
  authors: Gabriel Mittag, Babak Naderi, Assmaa Chehadi and Sebastian Möller
  homepage: https://github.com/gabrielmittag/NISQA
  revision: fe84f0f252abec382b24367d5b22498a7ce34dbb
  citation: |
    @inproceedings{mittag2021nisqa,
      author = {Mittag, Gabriel and Naderi, Babak and Chehadi, Assmaa and M{\"o}ller, Sebastian},
      title = {{NISQA}: A Deep {CNN}-Self-Attention Model for Multidimensional Speech Quality Prediction with Crowdsourced Datasets},
      booktitle = {Proc. Interspeech 2021},
      year = {2021}
    }

license: {id: cc-by-nc-sa-4.0}

# How an export differs from the original, for its model card.
changes:
  - The mel spectrogram is inside the graph, and follows the sample rate, which is an input.
  - Masks replace packed sequences, and adaptive pooling is spelled out for the segment size.
  - The DFT and the last four convolutions are factored into smaller matrix products, with batch norm folded in.
  - Clips are not padded to a fixed number of segments, so longer ones can be scored.

card:
  pipeline_tag: audio-classification
  tags: [nisqa, speech-quality, mos]
  usage: null         # the snippets are in cards/, unless these two replace them
  onnxruntime: null

converter: {_target_: speechzoo_conversion.nisqa.converter.convert}

# The converter fills each ??? from the checkpoint. A value stated in its place must agree with it.
network:
  _target_: speechzoo_models.nisqa.graphs.NisqaNetwork
  spectrogram: ???
  segment_frames: ???
  segment_hop: ???
  framewise: ???
  time_dependency: ???
  pooling: ???
  outputs: ???
  fast: true   # false exports the plain layers: a smaller file that runs slower

# An export is kept only if, on every probe, it is within the tolerances of the reference.
reference: {_target_: speechzoo_conversion.nisqa.reference.Reference}
probes: {_target_: speechzoo_conversion.nisqa.probes.probes}

tolerances:
  scores: {metric: max_abs, limit: 1.0e-4}
