defaults: [_vocos, _self_]

summary: Vocoder from EnCodec codes to 24 kHz audio, whole or streamed

source:
  homepage: https://huggingface.co/charactr/vocos-encodec-24khz
  # No checksums are known. The manifest records those of the files that were used.
  files:
    vocos-encodec-24khz/pytorch_model.bin:
      url: https://huggingface.co/charactr/vocos-encodec-24khz/resolve/main/pytorch_model.bin
    vocos-encodec-24khz/config.yaml:
      url: https://huggingface.co/charactr/vocos-encodec-24khz/resolve/main/config.yaml

license: {id: mit, holder: 2023 Charactr Inc.}

network:
  sample_rate: 24000
  input_channels: 128
  n_fft: 1280
  hop_length: 320
