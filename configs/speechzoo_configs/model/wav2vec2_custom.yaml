defaults: [_wav2vec2, _self_]

summary: Speech to text from any Wav2Vec2ForCTC checkpoint, such as an XLSR fine-tune

source:
  released: false

license: {id: unknown}
