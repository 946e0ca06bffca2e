defaults: [_vocos, _self_]

summary: Vocoder from 80-band mel features to 22.05 kHz audio, whole or streamed

source:
  authors: Barcelona Supercomputing Center (weights) and Hubert Siuzdak (architecture)
  homepage: https://huggingface.co/BSC-LT/vocos-mel-22khz
  # No checksums are known. The manifest records those of the files that were used.
  files:
    vocos-mel-22khz/pytorch_model.bin:
      url: https://huggingface.co/BSC-LT/vocos-mel-22khz/resolve/main/pytorch_model.bin
    vocos-mel-22khz/config.yaml:
      url: https://huggingface.co/BSC-LT/vocos-mel-22khz/resolve/main/config.yaml

license: {id: apache-2.0}

network:
  sample_rate: 22050
  input_channels: 80
  n_fft: 1024
  hop_length: 256
