// Digital silence, to which a model gives a middling score that means nothing. The rule is that of
// src/speechzoo/tasks/quality/silence.py.

const FRAME_SECONDS = 0.01;
const DITHER = 2 / 32768; // from a frame's lowest sample to its highest, as is the next
const LOUDEST_HISS = 128 / 32768;
const LEAST_SOUND_SECONDS = 0.1;

/** Whether a clip is zeros, a constant or a faint and steady hiss, but for a click at most. */
export function isSilent(samples, rate) {
  const size = Math.round(FRAME_SECONDS * rate);
  const ranges = new Float32Array(Math.ceil(samples.length / size))
    .map((_, frame) => peakToPeak(samples.subarray(frame * size, (frame + 1) * size)))
    .filter((range) => range > DITHER)
    .sort();
  if (!ranges.length) return true;
  const hiss = Math.min(2 * ranges[Math.floor(ranges.length / 4)], LOUDEST_HISS);
  const soundSeconds = ranges.filter((range) => range > hiss).length * FRAME_SECONDS;
  return soundSeconds < Math.min(LEAST_SOUND_SECONDS, samples.length / rate / 2);
}

const peakToPeak = (frame) => Math.max(...frame) - Math.min(...frame);
