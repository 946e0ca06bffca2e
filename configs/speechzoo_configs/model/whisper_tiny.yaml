defaults: [_whisper_released, _self_]

summary: Speech to text in 99 languages, with punctuation and word times (39M parameters)

source:
  homepage: https://huggingface.co/openai/whisper-tiny
  revision: 169d4a4341b33bc18d8881c4b69c2e104e1cc0af
  files:
    tiny/model.safetensors:
      url: ${...homepage}/resolve/${...revision}/model.safetensors
      sha256: 7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395
    tiny/config.json:
      url: ${...homepage}/resolve/${...revision}/config.json
      sha256: ffdccec4f3211f4c63310f2b7098f309fe70f3952cedc5e4d11e43f5b2379b98
    tiny/generation_config.json:
      url: ${...homepage}/resolve/${...revision}/generation_config.json
      sha256: a5d5325911f16e74001a72fa13d6e208eee51548f994646de1f4b4cc8b35b512
    tiny/tokenizer.json:
      url: ${...homepage}/resolve/${...revision}/tokenizer.json
      sha256: 27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566
    silero_vad.jit:
      url: package:silero_vad/data/silero_vad.jit
      wheel: silero-vad==6.3
      sha256: 07b3e9d41c520f59db3ca3f38fb944eb87e641bc3108ba14254f062b3fd9b24a

card:
  base_model: openai/whisper-tiny

blueprint:
  config:
    d_model: 384
    encoder_layers: 4
    encoder_attention_heads: 6
    encoder_ffn_dim: 1536
    decoder_layers: 4
    decoder_attention_heads: 6
    decoder_ffn_dim: 1536
    alignment_heads: [[2, 2], [3, 0], [3, 2], [3, 3], [3, 4], [3, 5]]
