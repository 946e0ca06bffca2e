defaults: [_whisper, _self_]

summary: Speech to text from any Whisper checkpoint in transformers' layout, such as a fine-tune

source:
  released: false

license: {id: unknown}
