task: generic   # model.run(**arrays), with the graph's own input and output names
summary: Estimates the signal-to-noise ratio of speech at 16 kHz

source: {title: SNR estimator}
license: {id: apache-2.0}

changes:
  - The complex STFT is computed by real matrix products.

card:
  pipeline_tag: audio-classification
  tags: [snr]
  description: A teaching example, trained on one clip of speech with white noise.

converter: {_target_: snr_port.convert}
network: {_target_: snr_port.SnrNetwork, n_fft: "???", channels: "???"}
reference: {_target_: snr_port.Reference}
probes: {_target_: snr_port.probes}

tolerances:
  snr: {metric: max_abs, limit: 1.0e-3}   # dB
