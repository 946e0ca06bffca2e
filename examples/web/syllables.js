// Finding spoken syllables in a spectrogram: peaks of a voice whose pitch glides. The rule is that
// of src/speechzoo/audio/syllables.py, which gives the reasons for its numbers.

import { dot, range, sum, unit } from "./vectors.js";

export const RATE = 4000;
export const HOP = 80; // A frame is 20 ms.
export const FLOOR = 1e-4;
export const REACH = 4; // the frames on each side of a peak that belong to its syllable

const BAND = [16, 120]; // the bins from 250 to 1,875 Hz
const WINDOW = 2 * HOP;
const FFT = 256;
const PAUSE = 13; // the frames within which the sound falls away, on each side of a peak
const PITCH_STEP = 0.0125;
const LOG_BINS = range(0, 190).map((step) => (180 * (1 + PITCH_STEP) ** step * FFT) / RATE - 3);
const MOST_STEPS = 6;
const GLIDE = 0.015; // the least change of pitch from one frame to the next

const hann = (index) => Math.sin((Math.PI * index) / (WINDOW - 1)) ** 2;
const WAVES = range(0, FFT / 2 + 1).map((bin) =>
  [Math.cos, Math.sin].map((wave) =>
    Float32Array.from(range(0, WINDOW), (at) => hann(at) * wave((2 * Math.PI * bin * at) / FFT)),
  ),
);

/** For each frame of samples at `RATE`: its `band` of magnitudes, their `level` and its `ripple`. */
export function analyse(samples) {
  const magnitudes = range(0, Math.floor(samples.length / HOP) - 1).map((frame) =>
    WAVES.map(([cosine, sine]) =>
      Math.sqrt(dot(cosine, samples, frame * HOP) ** 2 + dot(sine, samples, frame * HOP) ** 2),
    ),
  );
  const band = magnitudes.map((bins) => bins.slice(...BAND));
  const level = band.map((bins) => sum(bins) / bins.length);
  return { band, level, ripple: magnitudes.map(harmonics) };
}

/** A frame's ripple of harmonics as a unit vector, which gain and filters hardly change. */
function harmonics(magnitudes) {
  const root = Float32Array.from(magnitudes, Math.sqrt);
  return unit(root.slice(3, -3).map((middle, bin) => 2 * middle - root[bin] - root[bin + 6]));
}

/** A frame in the glide of each syllable `among` some frames, and the count of other peaks. */
export function findSyllables({ level, ripple }, among) {
  const peaks = among.filter((frame) => isPeak(level, frame));
  const spoken = peaks.flatMap((peak) => nearestGlide(ripple, peak) ?? []);
  const isChance = spoken.length === 1 && peaks.length > 4;
  return { syllables: isChance ? [] : spoken, otherPeaks: peaks.length - spoken.length };
}

function isPeak(level, frame) {
  const highest = Math.max(...level.slice(frame + 1 - REACH, frame + REACH));
  const before = Math.min(...level.slice(frame + 1 - PAUSE, frame + 1));
  const after = Math.min(...level.slice(frame, frame + PAUSE));
  return level[frame] === highest && highest > 3 * FLOOR && highest > 1.6 * Math.max(before, after);
}

/** The frame nearest to a peak through which the harmonics move one way, if there is one. */
function nearestGlide(ripple, peak) {
  const byPitch = (frame) =>
    unit(Float32Array.from(LOG_BINS, (bin) => between(ripple[frame], bin)));
  const after = (frame) => direction(byPitch(frame), byPitch(frame + 1));
  return range(peak + 1 - REACH, peak + REACH)
    .sort((a, b) => Math.abs(a - peak) - Math.abs(b - peak))
    .find((frame) => after(frame - 1) * after(frame) > 0);
}

function between(values, place) {
  const [below, fraction] = [Math.floor(place), place % 1];
  return values[below] * (1 - fraction) + values[below + 1] * fraction;
}

/** 1 if the pitch rises from one frame to the next, -1 if it falls, and else 0. */
function direction(earlier, later) {
  const middle = earlier.subarray(MOST_STEPS, -MOST_STEPS);
  const shifts = range(-MOST_STEPS, MOST_STEPS + 1);
  const likeness = shifts.map((shift) => dot(middle, later, MOST_STEPS + shift));
  const best = Math.max(...likeness);
  // The shifts near the best one, weighted, place it between two steps.
  const weights = likeness.map((value) => Math.max(0, value - 0.8 * best) + 1e-9);
  const change =
    (sum(weights.map((weight, at) => weight * shifts[at])) / sum(weights)) * PITCH_STEP;
  return best > 0.6 && Math.abs(change) > GLIDE ? Math.sign(change) : 0;
}
