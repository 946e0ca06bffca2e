// What a recording's channels hold: one sound, one sound and its inverse, or different talkers.
// The rule is that of src/speechzoo/audio/channels.py, which gives the reasons for its numbers.

import { resample, soxrFilter } from "./resample.js";
import { FLOOR, HOP, RATE, REACH, analyse, findSyllables } from "./syllables.js";
import { argmax, average, dot, padded, range, sum } from "./vectors.js";

const BLOCK = 200; // the frames that are judged together
const ECHO = 56; // the frames by which one channel's copy of a syllable may be later than another's
const LATE = 20; // A copy that is later than this is no second microphone.
const MARGIN = ECHO + REACH;
const STEP = 25; // the frames by which turns are counted
const SHORTEST_TURN = 2; // steps
const [CENTRE, BASS] = [2, 3];
const WIDEST_RATIO = 60; // in decibels, as is the next
const SWING = 18;

/**
 * `{ samples, taken }`: the channel with the number `wanted`, or with "mix" the mean. Without a
 * wish, it is the mean unless the channels cancel or echo. Null if they hold different talkers.
 */
export function toMono(channels, sampleRate, wanted) {
  const taken = wanted ?? chooseChannel(channels, sampleRate);
  if (taken === null) return null;
  return { samples: taken === "mix" ? average(channels) : channels[taken], taken };
}

function chooseChannel(channels, sampleRate) {
  if (areEqual(channels)) return "mix";
  const survey = new Survey(
    channels.map((samples) => resample(samples, sampleRate, RATE, soxrFilter)),
  );
  if (survey.hasSeveralTalkers()) return null;
  return survey.onlyChannel() ?? "mix";
}

function areEqual([first, ...others]) {
  return others.every((other) => other.every((value, index) => value === first[index]));
}

class Survey {
  #channels;
  #mixed = 0;
  #unrelated = 0;

  constructor(channels) {
    this.#channels = channels.map((_, id) => ({
      id,
      strength: 0,
      syllables: [], // as `compare` gives them
      otherPeaks: 0,
      sounding: 0, // steps
      alone: 0, // those of them around which no other channel sounds
    }));
    const margin = MARGIN * HOP;
    const whole = channels.map((samples) => padded(samples, margin, margin));
    const span = BLOCK * HOP + 2 * margin;
    for (let start = 0, isLast = false; !isLast; start += BLOCK * HOP) {
      isLast = start + span + margin > whole[0].length;
      this.#hear(whole.map((samples) => samples.subarray(start, isLast ? Infinity : start + span)));
    }
  }

  hasSeveralTalkers() {
    if (this.#isSurround()) return false;
    const [first, ...others] = this.#channels
      .filter(({ syllables, otherPeaks }) => syllables.length > Math.sqrt(otherPeaks) / 2)
      .sort((a, b) => b.strength - a.strength);
    const inTurn = this.#channels.filter(
      ({ alone, sounding }) => alone >= SHORTEST_TURN && alone > sounding / 8,
    );
    return inTurn.length > 1 || others.some((other) => differ(other, first));
  }

  /** The one to take, if the others would cancel or echo it. */
  onlyChannel() {
    const isLate = ({ syllables }, other) =>
      sum(syllables.map((against) => against[other.id].delay)) >
      LATE * Math.max(syllables.length, 4);
    const source = this.#channels.find((one) => this.#channels.some((other) => isLate(one, other)));
    if (source) return source.id;
    const cancels = this.#mixed < 0.5 * this.#unrelated; // 6 dB weaker than if they were unrelated
    if (!cancels) return null;
    return this.#channels.find(({ strength }) => strength >= 0.89 * this.#greatestStrength()).id;
  }

  #greatestStrength() {
    return Math.max(...this.#channels.map(({ strength }) => strength));
  }

  /** Count what lies between the margins of a block. */
  #hear(block) {
    if (areEqual(block)) return;
    const sounds = block.map(analyse);
    const mean = analyse(average(block));
    const inner = range(MARGIN, mean.level.length + 1 - MARGIN);
    for (const frame of inner) {
      const unrelated = (_, bin) => Math.hypot(...sounds.map(({ band }) => band[frame][bin]));
      this.#mixed += block.length * sum(mean.band[frame]);
      this.#unrelated += sum(mean.band[frame].map(unrelated));
    }
    for (const channel of this.#channels) {
      const sound = sounds[channel.id];
      const { syllables, otherPeaks } = findSyllables(sound, inner);
      channel.strength += sum(inner.map((frame) => sound.level[frame]));
      channel.otherPeaks += otherPeaks;
      channel.syllables.push(
        ...syllables.map((peak) => compare(sounds, sound, peak)).filter(Boolean),
      );
    }
    for (let start = MARGIN; start < mean.level.length - MARGIN; start += STEP) {
      this.#countTurns(sounds.map(({ level }) => level.slice(start - STEP, start + 2 * STEP)));
    }
  }

  /** In the middle one of three steps. A whisper has no pitch by which to find its syllables. */
  #countTurns(levels) {
    const loud = levels.map((around) => {
      const lowest = Math.min(...around);
      return around.map((level) => level > 3 * (lowest + FLOOR));
    });
    const isOnlyOne = loud.filter((frames) => frames.includes(true)).length === 1;
    for (const channel of this.#channels) {
      if (sum(loud[channel.id].slice(STEP, -STEP)) <= REACH) continue; // a click at most
      channel.sounding += 1;
      if (isOnlyOne) channel.alone += 1;
    }
  }

  /** 5.1 and 7.1 have the dialogue in the centre, and a channel that holds only bass. */
  #isSurround() {
    if (![6, 8].includes(this.#channels.length)) return false;
    const voices = this.#channels.map(({ syllables }) => syllables.length);
    const hasBassChannel = this.#channels[BASS].strength < 0.03 * this.#greatestStrength();
    return hasBassChannel && voices[CENTRE] > Math.max(...voices) / 2;
  }
}

/** A syllable against each channel, as `{ ratio, isShared, delay }`. Null if it is an echo. */
function compare(sounds, own, peak) {
  const copies = sounds.map((sound) => findCopy(own, peak, sound));
  if (copies.some((frame) => frame !== null && frame < peak - REACH)) return null;
  const ratios = sounds.map((sound, id) => levelRatio(own, peak, sound, copies[id]));
  return ratios.map((ratio, id) => {
    // Two channels do not share a talker by both overhearing a third.
    const isShared = copies[id] !== null && Math.min(ratio, 0) < Math.min(...ratios) + SWING / 2;
    const rounded = Math.max(-WIDEST_RATIO, Math.min(Math.round(ratio), WIDEST_RATIO));
    return { ratio: rounded, isShared, delay: isShared ? copies[id] - peak : 0 };
  });
}

/** The frame at which another channel has a copy of a syllable, or null. */
function findCopy(own, peak, other) {
  const offsets = range(-REACH, REACH + 1);
  const frames = range(peak + REACH - ECHO, peak - REACH + ECHO);
  const likeness = frames.map((frame) =>
    sum(offsets.map((offset) => dot(own.ripple[peak + offset], other.ripple[frame + offset]))),
  );
  return Math.max(...likeness) > 0.5 * offsets.length ? frames[argmax(likeness)] : null;
}

/** A syllable's level over another channel's, in decibels: the mean over its strong bins. */
function levelRatio(own, peak, other, copy) {
  const ours = spectrumAround(own, peak);
  const theirs = spectrumAround(other, copy ?? peak);
  const strength = (bin) => ours[bin] * (copy === null ? 1 : theirs[bin]);
  const strong = range(0, ours.length)
    .sort((a, b) => strength(b) - strength(a))
    .slice(0, Math.ceil(ours.length / 3));
  return sum(strong.map((bin) => 20 * Math.log10(ours[bin] / theirs[bin]))) / strong.length;
}

function spectrumAround({ band }, frame) {
  const nearby = band.slice(frame - 2, frame + 3);
  return band[frame].map((_, bin) => Math.max(...nearby.map((bins) => bins[bin])) + FLOOR);
}

/** Whether the ratio of two channels' levels swings from one syllable to another. */
function differ(first, second) {
  const ours = first.syllables.map((against) => against[second.id]);
  const theirs = second.syllables.map((against) => against[first.id]);
  const [lead, theirLead] = [highestRatio(ours), highestRatio(theirs)];
  const lesserLead = Math.min(lead, theirLead);
  if (lead + theirLead < SWING || lesserLead < -SWING / 2) return false;
  if (Math.abs(lesserLead) <= 1) return false; // the same on both, until one of them drops out

  // A voice that stays in the middle of a stereo image, or moves through it, is on no side.
  const middle = Math.min(Math.max(0, SWING / 2 - theirLead), lead - SWING / 2);
  const between = (syllables, centre) =>
    syllables.filter(({ ratio, isShared }) => isShared && Math.abs(ratio - centre) <= SWING / 4);
  const beside = (syllables, centre) => syllables.filter(({ ratio }) => ratio > centre + SWING / 4);
  const inTheMiddle = between(ours, middle).length + between(theirs, -middle).length;
  return inTheMiddle < Math.min(beside(ours, middle).length, beside(theirs, -middle).length);
}

/** But for the strays that a long recording gathers. */
function highestRatio(syllables) {
  const strays = Math.floor(Math.sqrt(syllables.length) / 4);
  return syllables.map(({ ratio }) => ratio).sort((a, b) => b - a)[strays];
}
