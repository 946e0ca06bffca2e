defaults: [_wav2vec2, _self_]

summary: English speech to text, with word times and confidence

source:
  homepage: https://huggingface.co/facebook/wav2vec2-base-960h
  revision: 22aad52d435eb6dbaf354bdad9b0da84ce7d6156
  files:
    model.safetensors:
      url: ${...homepage}/resolve/${...revision}/model.safetensors
      sha256: 8aa76ab2243c81747a1f832954586bc566090c83a0ac167df6f31f0fa917d74a
    config.json:
      url: ${...homepage}/resolve/${...revision}/config.json
      sha256: d3ec255c063d9f95057b553b19c20135b259875834a4fe9deb218a6be25b4cf3
    vocab.json:
      url: ${...homepage}/resolve/${...revision}/vocab.json
      sha256: 19727f8944fe6459fc3f240ae2c198395b740f6a029bd23e06656266b83bcf64
    preprocessor_config.json:
      url: ${...homepage}/resolve/${...revision}/preprocessor_config.json
      sha256: b225d617c025463b9e157e06afea8b90dc7078fc70b013c533328423e0486b4a
    tokenizer_config.json:
      url: ${...homepage}/resolve/${...revision}/tokenizer_config.json
      sha256: dc790594f5bc351a4311c6624f40acd95850d4aaf2a5cb3c656c9b610720b608
    special_tokens_map.json:
      url: ${...homepage}/resolve/${...revision}/special_tokens_map.json
      sha256: bb7068de1150661a10b55f9e4b12a0e77af8bf91f5e45e1b58afaf1d0e17f675
    silero_vad.jit:
      url: package:silero_vad/data/silero_vad.jit
      wheel: silero-vad==6.3
      sha256: 07b3e9d41c520f59db3ca3f38fb944eb87e641bc3108ba14254f062b3fd9b24a

license: {id: apache-2.0, holder: "Facebook, Inc. and its affiliates"}

card:
  language: en
  datasets: openslr/librispeech_asr
  base_model: facebook/wav2vec2-base-960h

blueprint:
  _target_: speechzoo_conversion.wav2vec2.converter.architecture
  labels: ["<pad>", "<s>", "</s>", "<unk>", "|", "E", "T", "A", "O", "N", "I", "H", "S", "R", "D", "L",
           "U", "M", "W", "C", "F", "G", "Y", "P", "B", "V", "K", "'", "X", "J", "Q", "Z"]
