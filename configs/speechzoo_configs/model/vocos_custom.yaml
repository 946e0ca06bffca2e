defaults: [_vocos, _self_]

summary: Vocoder from your own Vocos checkpoint, mel or EnCodec, ConvNeXt or ResNet

source:
  released: false

license: {id: unknown}
