family: distill_mos
task: distill_mos
summary: Overall speech quality, at any level

source:
  released: true
  title: Distill-MOS
  authors: Benjamin Stahl and Hannes Gamper (Microsoft)
  homepage: https://github.com/microsoft/Distill-MOS
  revision: distillmos 0.9.1
  citation: |
    @misc{stahl2025distillation,
      author = {Stahl, Benjamin and Gamper, Hannes},
      title = {Distillation and Pruning for Scalable Self-Supervised Representation-Based Speech Quality Assessment},
      year = {2025},
      eprint = {2502.05356},
      archivePrefix = {arXiv}
    }
  files:
    distill_mos_v7.pt:
      url: package:distillmos/weights/distill_mos_v7.pt
      wheel: distillmos==0.9.1
      sha256: b18b3ac60227267cfb91e5d00ce22cc7b73716fd92f269484da1446e27031a40

license:
  id: mit
  holder: Microsoft Corporation
  note: Its training data includes the NISQA corpus, whose parts have licences of their own.

changes:
  - The windows are inside the graph, and their number follows each clip's length.
  - The spectrum is in real arithmetic, and silence gives a number.
  - The convolutions skip the zeros that fill up a short clip.

card:
  pipeline_tag: audio-classification
  tags: [distill-mos, speech-quality, mos]
  usage: null         # the snippets are in cards/, unless these two replace them
  onnxruntime: null

converter: {_target_: speechzoo_conversion.distill_mos.converter.convert}
blueprint: {_target_: speechzoo_conversion.distill_mos.converter.architecture}

network:
  _target_: speechzoo_models.distill_mos.graphs.DistillMosNetwork
  fast: true   # false exports the plain network, which is slower

reference: {_target_: speechzoo_conversion.distill_mos.reference.Reference}
probes: {_target_: speechzoo_conversion.distill_mos.probes.probes}

tolerances:
  scores: {metric: max_abs, limit: 1.0e-4}
