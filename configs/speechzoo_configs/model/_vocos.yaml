family: vocos
task: vocos

source:
  released: true
  title: Vocos
  authors: Hubert Siuzdak
  homepage: https://github.com/gemelo-ai/vocos
  citation: |
    @article{siuzdak2023vocos,
      title={Vocos: Closing the gap between time-domain and Fourier-based neural vocoders for high-quality audio synthesis},
      author={Siuzdak, Hubert},
      journal={arXiv preprint arXiv:2306.00814},
      year={2023}
    }

changes:
  - The inverse STFT is inside the graph, as real matrix products, so the output is audio.
  - Layer scales and weight norms are folded into the weights.
  - Padding is masked, so each item of a batch gives the audio that it would give alone.
  - A second graph decodes chunk by chunk, and carries its context as state.

card:
  pipeline_tag: audio-to-audio
  tags: [vocos, vocoder]
  usage: null         # the snippets are in cards/, unless these two replace them
  onnxruntime: null

converter:
  _target_: speechzoo_conversion.vocos.converter.convert
  config: null    # the checkpoint's YAML, if it lies neither beside it nor one folder up
  mel_floor: null # of the training code: by default 1e-7, or 1e-5 for a model of the Matcha fork

network:
  _target_: speechzoo_models.vocos.graphs.Vocos
  sample_rate: ???
  input_channels: ???
  backbone: ???
  dim: ???
  intermediate_dim: ???
  num_layers: ???
  n_fft: ???
  hop_length: ???
  padding: ???
  mel: ???
  codec: ???

reference:
  _target_: speechzoo_conversion.vocos.reference.Reference
  config: ${..converter.config}
  mel_floor: ${..converter.mel_floor}

probes:
  _target_: speechzoo_conversion.vocos.probes.probes

# With phases as large as a trained model's, the original in float32 is 93 dB from itself in
# float64, and 89 dB through the features. So small a fault as an approximate GELU fails.
tolerances:
  waveform: {metric: snr_db, limit: 75}
  streamed_waveform: {metric: snr_db, limit: 75}
  mel: {metric: max_of_peak, limit: 1.0e-5}
  floor: {metric: max_abs, limit: 1.0e-4}
  resynthesis: {metric: snr_db, limit: 70}

# Rounding such weights leaves the original 30 dB from itself.
tolerances_fp16:
  waveform: {metric: snr_db, limit: 20}
  streamed_waveform: {metric: snr_db, limit: 20}
  mel: {metric: max_of_peak, limit: 1.0e-5}
  floor: {metric: max_abs, limit: 1.0e-4}
  resynthesis: {metric: snr_db, limit: 20}
