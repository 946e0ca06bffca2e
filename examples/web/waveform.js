// From a file's channels to what a graph takes, with the command's checks on the way.

import { toMono } from "./channels.js";
import { fewestSamples, resamplingFilter } from "./families.js";
import { resample } from "./resample.js";
import { isSilent } from "./silence.js";

const HIGHEST_PEAK = 16; // beyond any overshoot, and below any speech at the scale of PCM

/** `{ samples, rate, taken }`, where `channel` and `taken` are as for `toMono`. */
export function toWaveform({ channels, sampleRate }, channel, manifest) {
  const fewest = fewestSamples(manifest, sampleRate);
  if (channels[0].length < fewest) {
    throw new Error(`This is too short: the model needs ${(fewest / sampleRate).toFixed(2)} s.`);
  }
  for (const samples of Number.isInteger(channel) ? [channels[channel]] : channels) {
    checkLevel(samples);
  }
  const mono = toMono(channels, sampleRate, channel);
  if (!mono) throw new Error("This has different talkers on its channels. Choose a channel.");
  if (isSilent(mono.samples, sampleRate)) {
    throw new Error("This is digital silence, which has no quality. Check the recording.");
  }
  const rate = manifest.settings.resample_to ?? sampleRate;
  const samples = resample(mono.samples, sampleRate, rate, resamplingFilter(manifest));
  return { samples, rate, taken: mono.taken };
}

function checkLevel(samples) {
  const peak = samples.reduce((highest, value) => Math.max(highest, Math.abs(value)), 0);
  if (!Number.isFinite(peak)) {
    throw new Error("The audio contains NaN or infinity. Check the step that produced it.");
  }
  if (peak > HIGHEST_PEAK) {
    throw new Error(`This reaches ${peak.toFixed(0)}, but full scale is 1. Scale it down.`);
  }
}
