family: dnsmos
task: dnsmos
summary: Quality of the speech, of its background and overall

source:
  released: true
  title: DNSMOS
  authors: Chandan K. A. Reddy, Vishak Gopal and Ross Cutler (Microsoft)
  homepage: https://github.com/microsoft/DNS-Challenge
  revision: speechmos 0.0.1.1
  citation: |
    @inproceedings{reddy2021dnsmos,
      author = {Reddy, Chandan K. A. and Gopal, Vishak and Cutler, Ross},
      title = {{DNSMOS}: A Non-Intrusive Perceptual Objective Speech Quality Metric to Evaluate Noise Suppressors},
      booktitle = {Proc. ICASSP 2021},
      year = {2021}
    }
    @inproceedings{reddy2022dnsmos,
      author = {Reddy, Chandan K. A. and Gopal, Vishak and Cutler, Ross},
      title = {{DNSMOS} {P.835}: A Non-Intrusive Perceptual Objective Speech Quality Metric to Evaluate Noise Suppressors},
      booktitle = {Proc. ICASSP 2022},
      year = {2022}
    }
  files:
    sig_bak_ovr.onnx:
      url: package:speechmos/dnsmos_models/sig_bak_ovr.onnx
      wheel: speechmos==0.0.1.1
      sha256: 269fbebdb513aa23cddfbb593542ecc540284a91849ac50516870e1ac78f6edd
    model_v8.onnx:
      url: package:speechmos/dnsmos_models/model_v8.onnx
      wheel: speechmos==0.0.1.1
      sha256: 9246480c58567bc6affd4200938e77eef49468c8bc7ed3776d109c07456f6e91

license:
  id: mit
  holder: Microsoft Corporation
  note: >-
    Microsoft ships these weights under the MIT licence in its package speechmos. They also lie in
    its repository DNS-Challenge, which puts content other than code under CC BY 4.0
    (https://creativecommons.org/licenses/by/4.0/). So keep this credit: DNSMOS, by Microsoft and
    the contributors to https://github.com/microsoft/DNS-Challenge, changed by speechzoo into one
    graph with the same weights, and given without warranty.

changes:
  - The two networks, the windows, the mel bands and the polynomials are one graph.
  - Windows that overlap share their first four convolutions.
  - Every window counts. By a rounding error, the original drops some of a clip of 17 s or more.

card:
  pipeline_tag: audio-classification
  tags: [dnsmos, speech-quality, mos]
  usage: null         # the snippets are in cards/, unless these two replace them
  onnxruntime: null

converter: {_target_: speechzoo_conversion.dnsmos.converter.convert}
blueprint: {_target_: speechzoo_conversion.dnsmos.converter.architecture}

network:
  _target_: speechzoo_models.dnsmos.graphs.DnsmosNetwork
  original_windows: false
  fast: true   # false exports the plain network, in which windows share nothing

reference:
  _target_: speechzoo_conversion.dnsmos.reference.Reference
  original_windows: false
probes: {_target_: speechzoo_conversion.dnsmos.probes.probes}

tolerances:
  scores: {metric: max_abs, limit: 1.0e-4}
