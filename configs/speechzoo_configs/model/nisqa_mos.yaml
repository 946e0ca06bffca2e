defaults: [_nisqa_released, _self_]

summary: Speech quality as a single score, always nisqa's MOS plus 0.056

source:
  files:
    nisqa_mos_only.tar:
      url: https://raw.githubusercontent.com/gabrielmittag/NISQA/fe84f0f252abec382b24367d5b22498a7ce34dbb/weights/nisqa_mos_only.tar
      sha256: 16b2632bea0a481b1bba485587a8da2265f2c7797b525712ae0c072986ee783c

network:
  segment_hop: 4
  outputs: [mos]

blueprint:
  args: {name: NISQAv2_mos_only, model: NISQA}
