defaults: [_whisper_released, _self_]

summary: Speech to text in 99 languages, with punctuation and word times (74M parameters)

source:
  homepage: https://huggingface.co/openai/whisper-base
  revision: e37978b90ca9030d5170a5c07aadb050351a65bb
  files:
    base/model.safetensors:
      url: ${...homepage}/resolve/${...revision}/model.safetensors
      sha256: 07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b
    base/config.json:
      url: ${...homepage}/resolve/${...revision}/config.json
      sha256: a153c53883a6799b6f056b4a8d1a515c9926d03994682ba88a7616618d7da0c1
    base/generation_config.json:
      url: ${...homepage}/resolve/${...revision}/generation_config.json
      sha256: 444b3f636d2fff89dd9ecf549e2a085b61f7ff0fa0246d4628bac6a3b8cc9ba4
    base/tokenizer.json:
      url: ${...homepage}/resolve/${...revision}/tokenizer.json
      sha256: 27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566
    silero_vad.jit:
      url: package:silero_vad/data/silero_vad.jit
      wheel: silero-vad==6.3
      sha256: 07b3e9d41c520f59db3ca3f38fb944eb87e641bc3108ba14254f062b3fd9b24a

card:
  base_model: openai/whisper-base

blueprint:
  config:
    d_model: 512
    encoder_layers: 6
    encoder_attention_heads: 8
    encoder_ffn_dim: 2048
    decoder_layers: 6
    decoder_attention_heads: 8
    decoder_ffn_dim: 2048
    alignment_heads: [[3, 1], [4, 2], [4, 3], [4, 7], [5, 1], [5, 2], [5, 4], [5, 6]]
