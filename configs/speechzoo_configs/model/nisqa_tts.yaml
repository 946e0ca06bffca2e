defaults: [_nisqa_released, _self_]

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

blueprint:
  args:
    name: NISQA_TTS_v1
    model: NISQA
    ms_fmax: 8000
    ms_seg_hop_length: 1
    cnn_model: standard
    cnn_fc_out_h: 20
    td: lstm
    td_lstm_h: 128
    td_lstm_num_layers: 1
    td_lstm_bidirectional: true
    pool: last_step_bi
