// Digital silence, to which a model gives a middling score that means nothing. The rule is that of
// src/speechzoo/tasks/quality/silence.py.

const FRAME_SECONDS = 0.01;
const DITHER = 2 / 32768;
const LEAST_SOUND_SECONDS = 0.1;

/** Whether a clip is zeros, a constant or dither, but for a click at most. */
export function isSilent(samples, rate) {
  const size = Math.round(FRAME_SECONDS * rate);
  const enough = Math.min(LEAST_SOUND_SECONDS, samples.length / rate / 2);
  let framesWithSound = 0;
  for (let start = 0; start < samples.length; start += size) {
    const frame = samples.subarray(start, start + size);
    if (Math.max(...frame) > Math.min(...frame) + DITHER) framesWithSound++;
    if (framesWithSound * FRAME_SECONDS >= enough) return false;
  }
  return true;
}
