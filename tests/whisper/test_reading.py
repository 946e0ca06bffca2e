"""How a window is checked and mended, with a model that has Whisper's faults by design.

In its audio, a word is a run of one sample value: its token. Those from 50 are German.
"""

import itertools

import numpy as np
import pytest

from speechzoo.tasks.transcription.pieces import Piece
from speechzoo.tasks.whisper.languages import Impression
from speechzoo.tasks.whisper.reading import Reader
from speechzoo.tasks.whisper.settings import SpecialTokens, WhisperSettings
from speechzoo.tasks.whisper.vocabulary import Vocabulary, spell
from speechzoo.tasks.whisper.windows import pack

END, START, EN, DE, TRANSLATE, TRANSCRIBE, NO_SPEECH, NO_TIMESTAMPS = range(100, 108)
FULL_STOP = 49
FRAMES, WORD_FRAMES = 1000, 15
SETTINGS = WhisperSettings(
    sample_rate=16000,
    window_samples=320 * FRAMES,
    max_tokens=60,
    tokens=SpecialTokens(
        start=START,
        end=END,
        transcribe=TRANSCRIBE,
        translate=TRANSLATE,
        no_speech=NO_SPEECH,
        no_timestamps=NO_TIMESTAMPS,
        languages={"en": EN, "de": DE},
        suppressed=[],
        suppressed_first=[],
    ),
)
TEXTS = ["." if token == FULL_STOP else f" {token}" for token in range(END)]
VOCABULARY = Vocabulary({spell(text.encode()): token for token, text in enumerate(TEXTS)})


class Model:
    """`fault(words)` gives the (token, frame) pairs that it writes for those that it hears."""

    def __init__(self, fault, doubted):
        self.fault, self.doubted, self.windows, self.texts = fault, doubted, 0, 0

    def run(self, waveform=None, lengths=None, **inputs):
        if waveform is None:
            return self.decode(**inputs)
        self.windows += 1
        frames = np.pad(waveform[0, ::320], (0, FRAMES))[:FRAMES]
        return {"audio_values_0": frames.reshape(1, 1, -1, 1)}

    def decode(self, tokens, wanted, audio_values_0, past_values_0):
        present = np.concatenate([past_values_0, np.array(tokens)[:, None, :, None]], 2)
        logits = np.zeros((len(tokens), NO_TIMESTAMPS + FRAMES + 2))
        alignment = np.zeros((len(tokens), 1, len(tokens[0]), audio_values_0.shape[2]))
        for row, (audio, read) in enumerate(zip(audio_values_0, present, strict=True)):
            token, frame = self.next_word(audio.ravel().astype(int), read.ravel())
            logits[row, token] = alignment[row, 0, -1, frame : frame + WORD_FRAMES] = 30
            self.texts += read.size == 4
            if self.doubted in read:
                logits[row, token] = 6
        return {"logits": logits, "alignment": alignment, "present_values_0": present}

    def next_word(self, audio, read):
        starts = np.flatnonzero((np.diff(audio, prepend=0) != 0) & (audio > 0))
        if len(read) == 1:
            return DE if np.median(audio[audio > 0]) >= 50 else EN, 0
        if NO_TIMESTAMPS not in read and len(read) == 3:
            return NO_TIMESTAMPS + 1, 0
        words = self.fault([(audio[start], start) for start in starts])
        last = starts[-1] + WORD_FRAMES
        return next(itertools.islice(words, len(read) - 4, None), (END, last))


def read(fault, *sentences, gap=1, language=None, doubted=None, count="windows"):
    """The tokens that come out, each part's language, and how many windows or texts that took.

    The model is unsure of any text in the language whose token is `doubted`.
    """
    pieces = []
    for sentence in sentences:
        samples = np.repeat(np.float32([*sentence, 0]), 320 * WORD_FRAMES)
        start = pieces[-1].end + gap if pieces else 0
        pieces.append(Piece(samples, start, start + len(samples) / 16000))
    model = Model(fault, doubted)
    reader = Reader(model, model, SETTINGS, VOCABULARY, language, translate=False)
    parts = list(reader.read(pack(pieces, SETTINGS.window_samples)))
    words = [word for part in parts for word in part.words]
    for piece, sentence in zip(pieces, sentences, strict=True):
        assert sum(piece.start - 0.01 <= word.start <= piece.end for word in words) == len(sentence)
    tokens = [int(word.text.rstrip(".")) for word in words]
    return tokens, [part.language for part in parts], getattr(model, count)


def test_a_text_that_accounts_for_its_window_is_kept():
    assert read(iter, range(1, 10), range(10, 20)) == ([*range(1, 20)], ["en"], 1)


def test_a_sentence_that_was_passed_over_gets_a_window_of_its_own():
    def skips(words):
        return (word for word in words if len(words) < 10 or word[0] not in range(10, 15))

    tokens, _, windows = read(skips, range(1, 10), range(10, 15), range(15, 25))
    assert (tokens, windows) == ([*range(1, 25)], 2)


def test_a_word_that_got_only_the_full_stop_before_it_gets_a_window_of_its_own():
    def ends_early(words):
        *kept, (_, frame) = words
        return iter([*kept, (FULL_STOP, frame - 3)] if kept else words)

    assert read(ends_early, range(1, 10), [10]) == ([*range(1, 11)], ["en", "en"], 2)


def test_a_lone_word_after_a_pause_in_one_piece_is_not_lost():
    samples = np.repeat(np.float32([*range(1, 10), 0, 0, 0, 0, 10, 0]), 320 * WORD_FRAMES)
    piece = Piece(samples, 0, len(samples) / 16000, np.float32(samples[::512] > 0))
    [window] = pack([piece], SETTINGS.window_samples)
    np.testing.assert_array_equal(window.samples, samples)
    model = Model(lambda words: iter(words[:9]), None)
    reader = Reader(model, model, SETTINGS, VOCABULARY, language=None, translate=False)
    assert [part.text for part in reader.read([window])] == ["1 2 3 4 5 6 7 8 9", "10"]


def test_speech_across_a_long_gap_shares_no_window():
    assert read(iter, range(1, 10), range(10, 20), gap=3) == ([*range(1, 20)], ["en", "en"], 2)


def test_a_change_of_language_within_a_window_is_followed():
    def translates(words):
        is_german = np.median([token for token, _ in words]) >= 50
        return ((token % 50 + 50 * is_german, frame) for token, frame in words)

    english, german = range(1, 21), range(60, 70)
    tokens, languages, _ = read(translates, english, german, english[:9])
    assert (tokens, languages) == ([*english, *german, *english[:9]], ["en", "de", "en"])


@pytest.mark.parametrize(
    ("sentences", "doubted", "languages", "texts"),
    [
        ([range(60, 70)], EN, ["de"], 2),
        ([range(1, 11), range(60, 70)], EN, ["en", "de"], 3),
        ([range(1, 11)], EN, ["en"], 1),
        ([range(60, 70)], DE, ["en"], 2),
        ([range(60, 70)], None, ["en"], 2),
        ([[60, 61]], EN, ["en"], 1),
    ],
    ids=["wrong", "mixed", "right", "accent", "as_good", "too_short"],
)
def test_only_a_sure_text_shows_a_given_language_to_be_wrong(sentences, doubted, languages, texts):
    found = read(iter, *sentences, gap=3, language="en", doubted=doubted, count="texts")
    assert found[1:] == (languages, texts)


@pytest.mark.parametrize("sentences", [[[1, 2, 3]], [range(1, 8), range(8, 14)]])
def test_a_loop_is_cut_back_to_what_was_said(sentences):
    tokens, _, _ = read(itertools.cycle, *sentences)
    assert tokens == [token for sentence in sentences for token in sentence]


def test_speech_that_truly_repeats_is_all_kept():
    def cannot_count(words):
        return iter(words) if len(words) <= 12 else itertools.cycle(words[:6])

    tokens, _, _ = read(cannot_count, *[range(1, 7)] * 8)
    assert tokens == [*range(1, 7)] * 8


def test_doubt_about_a_language_is_no_other_language():
    doubtful = Impression({"en": 0.02, "tl": 0.32, "cy": 0.33, "mi": 0.33}, no_speech=0)
    sure = Impression({"en": 0.02, "de": 0.98}, no_speech=0)
    assert (doubtful.contradicts("en"), sure.contradicts("en")) == (False, True)
    assert not sure.contradicts("de")
