"""Seeded recordings of several channels, each made from voices that the caller supplies.

A builder takes a `Studio` and returns `[channels, samples]`.
"""

import numpy as np


def decibels(value):
    return 10 ** (value / 20)


def convolved(signal, response):
    size = 1 << (len(signal) + len(response)).bit_length()
    return np.fft.irfft(np.fft.rfft(signal, size) * np.fft.rfft(response, size))[: len(signal)]


class Studio:
    """Voices, rooms, music and noise. Each sound lasts `seconds` and is about -26 dBFS."""

    def __init__(self, voices, rate, seconds, seed):
        self.random = np.random.default_rng(seed)
        self.uniform = self.random.uniform
        self.rate, self.length = rate, int(rate * seconds)
        self._voices = [voices[index] for index in self.random.permutation(len(voices))]

    def voice(self, who=0):
        voice = self._voices[who]
        return np.resize(np.roll(voice, self.random.integers(len(voice))), self.length) * (
            0.05 / voice.std()
        )

    def turns(self, talkers=2):
        """Talkers who speak in turn, for 2 to 4 s each."""
        turn = int(min(self.uniform(2, 4) * self.rate, self.length / talkers))
        whose = np.arange(self.length) // turn % talkers
        return np.stack([self.voice(who) * (whose == who) for who in range(talkers)])

    def noise(self, level):
        return self.random.normal(0, 0.05 * decibels(level), self.length)

    def noises(self, *levels):
        return np.stack([self.noise(level) for level in levels])

    def delayed(self, signal, seconds):
        return np.pad(signal, (int(seconds * self.rate), 0))[: self.length]

    def room(self, signal, direct):
        """As a microphone hears it, with the direct sound `direct` dB over the reverberation."""
        decay = self.uniform(0.2, 1.2)
        times = np.arange(int(decay * self.rate)) / self.rate
        response = self.random.normal(size=len(times)) * 1e-3 ** (times / decay) * (times > 0.003)
        response *= decibels(-direct) / np.linalg.norm(response)
        response[0] = 1
        return convolved(signal, response / np.linalg.norm(response))

    def filtered(self, signal, low, high, order=2):
        hertz = np.fft.rfftfreq(self.length, 1 / self.rate) + 1e-3
        gain = (1 + (low / hertz) ** (2 * order)) * (1 + (hertz / high) ** (2 * order))
        return np.fft.irfft(np.fft.rfft(signal) / np.sqrt(gain), self.length)

    def instrument(self):
        """Plucked or held notes or chords, some with vibrato, or drums."""
        beat = int(self.uniform(0.15, 0.6) * self.rate)
        times = np.arange(beat) / self.rate
        envelope = np.exp(-times * self.uniform(1, 15)) * np.minimum(1, times[::-1] * 50)
        envelope *= np.minimum(1, times * self.random.choice([15, 300]))
        vibrato = self.random.choice([0, 0, 0.01]) * np.sin(2 * np.pi * 5.5 * times)
        phase = 2 * np.pi * np.cumsum(1 + vibrato) / self.rate
        chord = self.random.choice([0, 1, 1, 3])
        sounds = [np.zeros(beat)]
        for _ in range(7):
            pitches = 110 * 2 ** (self.random.integers(0, 25, chord) / 12)
            tones = [np.sin(phase * pitch * k) / k for pitch in pitches for k in range(1, 9)]
            sounds.append(envelope * (sum(tones) if tones else self.random.normal(size=beat)))
        played = np.concatenate(self.random.choice(sounds, self.length // beat + 1))[: self.length]
        return played * (0.05 / (played.std() + 1e-9))

    def music(self):
        """Three instruments: at the far left, at the far right, and between."""
        places = (0, 1, self.uniform())
        return sum(np.outer([1 - place, place], self.instrument()) for place in places)


def two_microphones(s):
    voice = s.voice()
    far = s.delayed(s.room(voice, s.uniform(-10, 10)), s.uniform(0, 0.04))
    far = s.filtered(far, s.uniform(20, 300), s.uniform(2000, 8000)) + s.noise(s.uniform(-60, -10))
    near = s.room(voice, s.uniform(-3, 30)) + s.noise(s.uniform(-60, -20))
    return [near, far * decibels(s.uniform(-25, 5))]


def delayed_copy(s):
    voice = s.voice()
    return [voice, s.delayed(voice, 10 ** s.uniform(-4, -0.45)) * decibels(s.uniform(-20, 0))]


def music_under_a_voice(s):
    return s.voice() + s.music() * decibels(s.uniform(-25, 0))


def music_beside_a_voice(s):
    return [s.voice(), s.instrument() * decibels(s.uniform(-20, 0))]


def panned_voice(s):
    return np.outer([1, decibels(s.uniform(-50, 0))], s.voice()) + s.noises(-45, -45)


def moving_voice(s):
    angle = np.linspace(s.uniform(0, 0.4), s.uniform(1.2, 1.57), s.length)
    return s.voice() * [np.cos(angle), np.sin(angle)]


def talkers_in_one_image(s):
    leak = decibels(s.uniform(-5, 0))
    return np.array([[1, leak], [leak, 1]]) @ s.turns()


def dual_mono(s):
    return [s.turns().sum(axis=0)] * 2


def dead_channel(s):
    hum = 0.01 * np.sign(np.sin(2 * np.pi * 50 * np.arange(s.length) / s.rate))
    clicks = s.noise(20) * (s.uniform(size=s.length) < 2 / s.rate)
    return [s.voice(), s.random.choice([0 * hum, hum, clicks, s.noise(-40), s.noise(0)])]


def channel_that_drops_out(s):
    voice = s.voice()
    return s.noises(-50, -50) + np.array([voice, voice * (np.arange(s.length) < s.length / 2)])


def surround(s):
    voice, music = s.voice(), s.music() * decibels(s.uniform(-15, 0))
    front = music + voice * s.random.choice([0, 0.2])
    rear = [0.3 * s.room(side, -10) for side in front]
    return [*front, voice, s.filtered(music[0] + voice, 10, 100, order=4), *rear]


def stereo_music(s):
    music = s.music()
    return [s.room(side, s.uniform(0, 30)) for side in music]


def call(s):
    return s.turns() + s.noises(*s.uniform(-70, -15, 2))


def telephone_call(s):
    return [s.filtered(side, 300, 3400, order=6) for side in call(s)]


def crosstalk(s):
    leak = decibels(s.uniform(-35, -12))
    return np.array([[1, leak], [leak, 1]]) @ s.turns() + s.noises(-45, -45)


def headsets_in_one_room(s):
    talkers, leak = s.turns(), decibels(s.uniform(-25, -15))
    return talkers + [leak * s.room(s.delayed(other, 0.005), 0) for other in talkers[::-1]]


def echo(s):
    near, far = call(s)
    return [near + s.delayed(far, s.uniform(0.03, 0.4)) * decibels(s.uniform(-30, -10)), far]


def overlap(s):
    return [s.voice(0), s.voice(1)]


def soft_talker(s):
    return s.turns() * [[1], [decibels(s.uniform(-45, -20))]] + s.noises(-65, -65)


def brief_answer(s):
    is_late = np.arange(s.length) > s.length - 2 * s.rate
    return [s.voice(0) * ~is_late + s.noise(-40), s.voice(1) * is_late + s.noise(-40)]


def whispered_answer(s):
    is_late = np.arange(s.length) > s.length - 3 * s.rate
    first, second = s.voice(0) * ~is_late, s.voice(1) * is_late
    loudness = np.sqrt(np.abs(convolved(second**2, np.hanning(s.rate // 25))))
    breath = s.noise(0) * loudness / loudness.max()
    return np.array([first, breath]) + s.noises(-50, -50)


def meeting(s):
    leak = decibels(s.uniform(-40, -18))
    return (np.eye(3) + leak) @ s.turns(3)


def call_among_other_channels(s):
    first, second = call(s)
    return [first, second, 0.5 * first, s.noise(-30)]


def inverted(s):
    voice = s.voice()
    return [voice + s.noise(-30), s.noise(-30) - voice * s.uniform(0.7, 1) + 0.05]


ORDINARY = [
    two_microphones,
    delayed_copy,
    music_under_a_voice,
    music_beside_a_voice,
    panned_voice,
    moving_voice,
    channel_that_drops_out,
    talkers_in_one_image,
    dual_mono,
    dead_channel,
    surround,
    stereo_music,
]
TALKERS = {
    call: [0, 1],
    telephone_call: [0, 1],
    crosstalk: [0, 1],
    headsets_in_one_room: [0, 1],
    echo: [0, 1],
    overlap: [0, 1],
    soft_talker: [0, 1],
    brief_answer: [0, 1],
    whispered_answer: [0, 1],
    meeting: [0, 1, 2],
    call_among_other_channels: [0, 1],
}
