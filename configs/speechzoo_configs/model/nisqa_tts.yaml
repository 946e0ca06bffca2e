defaults: [_nisqa, _self_]

summary: Naturalness of synthetic speech

source:
  title: NISQA-TTS
  authors: Gabriel Mittag and Sebastian Möller
  citation: |
    @inproceedings{mittag2020naturalness,
      author = {Mittag, Gabriel and M{\"o}ller, Sebastian},
      title = {Deep Learning Based Assessment of Synthetic Speech Naturalness},
      booktitle = {Proc. Interspeech 2020},
      year = {2020}
    }
  files:
    nisqa_tts.tar:
      url: https://raw.githubusercontent.com/gabrielmittag/NISQA/fe84f0f252abec382b24367d5b22498a7ce34dbb/weights/nisqa_tts.tar
      sha256: c556a954cd9536360b4fe6f524ad432816509cd22f436f345b281a7851360656

card:
  tags: [nisqa, naturalness, mos]

network:
  segment_hop: 1
  outputs: [mos]
