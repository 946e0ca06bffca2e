"""Telling audio from other files by their first bytes."""

import re

HEAD_BYTES = 512

MEDIA = re.compile(
    rb"""....(?:ftyp|moov|mdat|wide|styp)  # MP4, M4A, MOV, 3GP
    | \x1aE\xdf\xa3                        # Matroska, WebM
    | \xff[\xf0\xf1\xf8\xf9]               # AAC
    | 0&\xb2u                              # WMA
    | \x0bw                                # AC-3
    | \0\0\x01\xba | G.{187}G.{187}G       # MPEG program and transport streams
    | ....G.{191}G.{191}G                  # The same from camcorders
    | \#!AMR | FLV\x01 | wvpk | MAC\x20 | TTA1 | ajkg | RIFF....AVI
    """,
    re.DOTALL | re.VERBOSE,
)
"""What PyAV decodes."""

SOUND = re.compile(
    rb"""(?:RIF[FX]|RF64)....WAVE | riff\.\x91 | FORM....AIF | \.snd\0 | caff\0 | NIST_1A\n
    | fLaC[\0\x80] | OggS\0 | ID3[\2-\4] | \xff[\xe2\xe3\xf2\xf3\xfa\xfb]
    """,
    re.DOTALL | re.VERBOSE,
)
"""What libsndfile decodes. No text starts like this."""
