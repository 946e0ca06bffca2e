defaults: [_whisper_released, _self_]

summary: Speech to text in 99 languages, with punctuation and word times (244M parameters)

source:
  homepage: https://huggingface.co/openai/whisper-small
  revision: 973afd24965f72e36ca33b3055d56a652f456b4d
  files:
    small/model.safetensors:
      url: ${...homepage}/resolve/${...revision}/model.safetensors
      sha256: 1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b
    small/config.json:
      url: ${...homepage}/resolve/${...revision}/config.json
      sha256: e6a2b489da1b5aed65a8eb8d1e7466fa867ad5643a8bc138ba708bd56b2875c4
    small/generation_config.json:
      url: ${...homepage}/resolve/${...revision}/generation_config.json
      sha256: 71565b8ef50d0bf7a1193ed4bbed195b94e70c18894d81bba2f1233dcec3ab53
    small/tokenizer.json:
      url: ${...homepage}/resolve/${...revision}/tokenizer.json
      sha256: 27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566
    silero_vad.jit:
      url: package:silero_vad/data/silero_vad.jit
      wheel: silero-vad==6.3
      sha256: 07b3e9d41c520f59db3ca3f38fb944eb87e641bc3108ba14254f062b3fd9b24a

card:
  base_model: openai/whisper-small

blueprint:
  config:
    d_model: 768
    encoder_layers: 12
    encoder_attention_heads: 12
    encoder_ffn_dim: 3072
    decoder_layers: 12
    decoder_attention_heads: 12
    decoder_ffn_dim: 3072
    alignment_heads: [[5, 3], [5, 9], [8, 0], [8, 4], [8, 7], [8, 8], [9, 0], [9, 7], [9, 9], [10, 5]]
