# What a release publishes. Each line is the name of a Hub repository, and the overrides that
# export its bundle. Non-commercial weights are left out unless the release opts in to them.
silero_vad: model=silero_vad
wav2vec2: model=wav2vec2
whisper_tiny: model=whisper_tiny
whisper_base: model=whisper_base
whisper_small: model=whisper_small
silero_stt_en: model=silero_stt model.lang=en
nisqa: model=nisqa
nisqa_mos: model=nisqa_mos
nisqa_tts: model=nisqa_tts
distill_mos: model=distill_mos
dnsmos: model=dnsmos
vocos: model=vocos
vocos_mel_22khz: model=vocos_mel_22khz
vocos_encodec: model=vocos_encodec
stanza_en: model=stanza model.lang=en
