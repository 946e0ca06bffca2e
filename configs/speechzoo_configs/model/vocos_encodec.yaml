defaults: [_vocos, _self_]

summary: Vocoder from EnCodec codes to 24 kHz audio, whole or streamed

source:
  homepage: https://huggingface.co/charactr/vocos-encodec-24khz
  revision: 4e61d082c08045a4c11e5b148ad93b1d0c591a14
  # Checksums as projects that use this revision pin them. The Hub shows the same for the weights.
  files:
    vocos-encodec-24khz/pytorch_model.bin:
      url: https://huggingface.co/charactr/vocos-encodec-24khz/resolve/${...revision}/pytorch_model.bin
      sha256: 7e95bb260b74a1bfc43c52d355831c951acb81c8960e9c62b79bd2b3ab1e3a90
    vocos-encodec-24khz/config.yaml:
      url: https://huggingface.co/charactr/vocos-encodec-24khz/resolve/${...revision}/config.yaml
      sha256: 43b8b45282e8eeb424e29937badf7b92743dfb68b78299fcbbf64c880f971cb2

license: {id: mit, holder: 2023 Charactr Inc.}

network:
  sample_rate: 24000
  input_channels: 128
  n_fft: 1280
  hop_length: 320

blueprint:
  _target_: speechzoo_conversion.vocos.converter.architecture
  config:  # the published config.yaml
    feature_extractor:
      class_path: vocos.feature_extractors.EncodecFeatures
      init_args:
        encodec_model: encodec_24khz
        bandwidths: [1.5, 3.0, 6.0, 12.0]
        train_codebooks: false
    backbone:
      class_path: vocos.models.VocosBackbone
      init_args:
        input_channels: 128
        dim: 384
        intermediate_dim: 1152
        num_layers: 8
        adanorm_num_embeddings: 4
    head:
      class_path: vocos.heads.ISTFTHead
      init_args: {dim: 384, n_fft: 1280, hop_length: 320, padding: same}
