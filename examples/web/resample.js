// Changing the sample rate as each model's original does, since its scores depend on the filter.
//
// A filter is a sinc under a window, for `step` old samples that give `phases` new ones. Its
// `cutoff` is a share of the lower Nyquist frequency. `response` takes a place counted in the sinc's
// zeros, and is 0 beyond `crossings` of them. `round` is the precision in which it keeps time.

import { dot, padded, sum } from "./vectors.js";

/** torchaudio's default. */
export function torchaudioFilter() {
  const crossings = 6;
  const hann = (place) => Math.cos((Math.PI * place) / crossings / 2) ** 2;
  return {
    cutoff: 0.99,
    crossings,
    response: (place) => sinc(place) * hann(place),
    round: Math.fround,
  };
}

/** librosa's default, soxr's high quality. The numbers are fitted to its impulse responses. */
export function soxrFilter(step, phases) {
  const interpolates = phases > 4; // which weakens the top of the band by 0.01 dB
  const hasStages = interpolates || step > 3;
  const [crossings, beta] = hasStages ? [97.425, 13.724] : [93.056, 13.04];
  const droop = interpolates ? 0.012464 : 0;
  const top = (place) =>
    sum(EIGHTH_DIFFERENCE.map((weight, at) => weight * sinc(place + (at - 4) / 4)));
  const kaiser = (place) =>
    besselI0(beta * Math.sqrt(1 - (place / crossings) ** 2)) / besselI0(beta);
  const response = (place) => (sinc(place) - droop * top(place)) * kaiser(place);
  return { cutoff: 0.956871, crossings, response, round: (time) => time };
}

const EIGHTH_DIFFERENCE = [1, -8, 28, -56, 70, -56, 28, -8, 1];

/** Resample a Float32Array from `source` to `target` Hz. */
export function resample(samples, source, target, designFilter) {
  if (source === target) return samples;
  // Each period of `step` samples gives `phases` new ones, each by taps of its own.
  const common = greatestCommonDivisor(source, target);
  const [step, phases] = [source / common, target / common];
  const filter = designFilter(step, phases);
  const cutoff = filter.cutoff * Math.min(1, target / source); // in zeros to an old sample
  const reach = Math.ceil(filter.crossings / cutoff);
  const surrounded = padded(samples, reach, reach + 1);

  const resampled = new Float32Array(Math.ceil(filter.round((samples.length * phases) / step)));
  for (let phase = 0; phase < phases; phase++) {
    const centre = filter.round(phase / phases) * step;
    const nearest = Math.floor((phase * step) / phases);
    const taps = new Float32Array(2 * reach + 1).map((_, tap) => {
      const place = (nearest + tap - reach - centre) * cutoff;
      return Math.abs(place) < filter.crossings ? cutoff * filter.response(place) : 0;
    });
    for (let at = phase, from = nearest; at < resampled.length; at += phases, from += step) {
      resampled[at] = dot(taps, surrounded, from);
    }
  }
  return resampled;
}

const sinc = (place) => (place ? Math.sin(Math.PI * place) / (Math.PI * place) : 1);

function besselI0(x) {
  let total = 1;
  for (let k = 1, term = 1; term > 1e-12 * total; k++) {
    term *= (x / 2 / k) ** 2;
    total += term;
  }
  return total;
}

const greatestCommonDivisor = (a, b) => (b ? greatestCommonDivisor(b, a % b) : a);
