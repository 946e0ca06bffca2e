defaults: [_vocos, _self_]

summary: Vocoder from 100-band mel features to 24 kHz audio, whole or streamed

source:
  homepage: https://huggingface.co/charactr/vocos-mel-24khz
  revision: 0feb3fdd929bcd6649e0e7c5a688cf7dd012ef21
  # Checksums as several projects that use this revision pin them.
  files:
    vocos-mel-24khz/pytorch_model.bin:
      url: https://huggingface.co/charactr/vocos-mel-24khz/resolve/${...revision}/pytorch_model.bin
      sha256: 97ec976ad1fd67a33ab2682d29c0ac7df85234fae875aefcc5fb215681a91b2a
    vocos-mel-24khz/config.yaml:
      url: https://huggingface.co/charactr/vocos-mel-24khz/resolve/${...revision}/config.yaml
      sha256: da9033922f969a47f0c160010226919e59f27761fd5066f3828d46de6650b0fc

license: {id: mit, holder: 2023 Charactr Inc.}

converter: {mel_floor: 1.0e-7}

network:
  sample_rate: 24000
  input_channels: 100
  n_fft: 1024
  hop_length: 256

blueprint:
  _target_: speechzoo_conversion.vocos.converter.architecture
  mel_floor: ${..converter.mel_floor}
  config:  # the published config.yaml
    feature_extractor:
      class_path: vocos.feature_extractors.MelSpectrogramFeatures
      init_args: {sample_rate: 24000, n_fft: 1024, hop_length: 256, n_mels: 100, padding: center}
    backbone:
      class_path: vocos.models.VocosBackbone
      init_args: {input_channels: 100, dim: 512, intermediate_dim: 1536, num_layers: 8}
    head:
      class_path: vocos.heads.ISTFTHead
      init_args: {dim: 512, n_fft: 1024, hop_length: 256, padding: center}
