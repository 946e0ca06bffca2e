defaults: [_vocos, _self_]

summary: Vocoder from 80-band mel features to 22.05 kHz audio, whole or streamed

source:
  authors: Barcelona Supercomputing Center (weights) and Hubert Siuzdak (architecture)
  homepage: https://huggingface.co/BSC-LT/vocos-mel-22khz
  revision: 49d9efdf6df4945916ae63396c00af18566dca7c
  # The weights' checksum is from this commit's page on the Hub, which gives none for the YAML.
  files:
    vocos-mel-22khz/pytorch_model.bin:
      url: https://huggingface.co/BSC-LT/vocos-mel-22khz/resolve/${...revision}/pytorch_model.bin
      sha256: 0af7b6f4b153819ada44a917135acf33944cdbb70cde0701eda3d100153799c7
    vocos-mel-22khz/config.yaml:
      url: https://huggingface.co/BSC-LT/vocos-mel-22khz/resolve/${...revision}/config.yaml

license: {id: apache-2.0}

# It was trained with langtech-bsc/vocos, which has HiFi-GAN's floor since commit 8e29ba9.
converter: {mel_floor: 1.0e-5}

network:
  sample_rate: 22050
  input_channels: 80
  n_fft: 1024
  hop_length: 256

blueprint:
  _target_: speechzoo_conversion.vocos.converter.architecture
  mel_floor: ${..converter.mel_floor}
  config:  # as in the fork's configs/vocos-matcha.yaml
    feature_extractor:
      class_path: vocos.feature_extractors.MelSpectrogramFeatures
      init_args:
        sample_rate: 22050
        n_fft: 1024
        hop_length: 256
        n_mels: 80
        padding: same
        f_min: 0
        f_max: 8000
        norm: slaney
        mel_scale: slaney
    backbone:
      class_path: vocos.models.VocosBackbone
      init_args: {input_channels: 80, dim: 512, intermediate_dim: 1536, num_layers: 8}
    head:
      class_path: vocos.heads.ISTFTHead
      init_args: {dim: 512, n_fft: 1024, hop_length: 256, padding: same}
