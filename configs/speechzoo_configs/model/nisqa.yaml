defaults: [_nisqa_released, _self_]

summary: Speech quality, with noisiness, discontinuity, coloration and loudness

source:
  files:
    nisqa.tar:
      url: https://raw.githubusercontent.com/gabrielmittag/NISQA/fe84f0f252abec382b24367d5b22498a7ce34dbb/weights/nisqa.tar
      sha256: 7ec4cf937514dd3f8860b21e66fabd8ca87a168572675ef8d979c4c4ad2e805c

network:
  outputs: [mos, noisiness, discontinuity, coloration, loudness]

blueprint:
  args: {name: NISQAv2, model: NISQA_DIM}
