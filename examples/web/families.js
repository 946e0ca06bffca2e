// What the page knows of each family of quality models, beyond what its manifest states.

import { soxrFilter, torchaudioFilter } from "./resample.js";

const FILTERS = { nisqa: soxrFilter, distill_mos: torchaudioFilter, dnsmos: soxrFilter };

// `short` is the title on a narrow screen, and `column` the command's, if not `NAME_pred`.
const SCORES = {
  mos: { title: "MOS", meaning: "overall quality" },
  noisiness: {
    title: "Noisiness",
    short: "Noise",
    column: "noi_pred",
    meaning: "freedom from noise",
  },
  discontinuity: {
    title: "Discontinuity",
    short: "Disc.",
    column: "dis_pred",
    meaning: "freedom from interruptions",
  },
  coloration: {
    title: "Coloration",
    short: "Color.",
    column: "col_pred",
    meaning: "a full, even sound",
  },
  loudness: {
    title: "Loudness",
    short: "Loud.",
    column: "loud_pred",
    meaning: "a comfortable level",
  },
  signal: { title: "Signal", meaning: "undistorted speech (SIG)" },
  background: { title: "Background", short: "Noise", meaning: "freedom from noise (BAK)" },
  p808: { title: "P.808", meaning: "overall quality, by a second network" },
};
const NATURALNESS = {
  title: "Naturalness",
  meaning: "how human a synthetic voice sounds, not how clean",
};

export const isQualityModel = ({ task }) => Object.hasOwn(FILTERS, task);

export const isScore = (name) => Object.hasOwn(SCORES, name);

export const resamplingFilter = ({ task }) => FILTERS[task];

/** A model's scores in the order of its outputs, as `{ name, title, short, column, meaning }`. */
export function scoresOf(manifest) {
  return manifest.settings.outputs.map((name) => {
    const score = name === "mos" && measuresNaturalness(manifest) ? NATURALNESS : SCORES[name];
    return { name, short: score.title, column: `${name}_pred`, ...score };
  });
}

/** NISQA-TTS calls its one output MOS too, but its listeners were asked something else. */
export function measuresNaturalness({ task, name, settings }) {
  return task === "nisqa" && /(^|[^a-z])tts([^a-z]|$)/i.test(`${name} ${settings.name}`);
}

/** The length of the shortest clip that is scored. It throws if the model cannot take this rate. */
export function fewestSamples({ task, settings }, sampleRate) {
  if (task !== "nisqa") return Math.ceil(0.1 * sampleRate);
  const { resample_to, n_fft, hop_seconds, window_seconds, segment_frames } = settings;
  const analysedRate = resample_to ?? sampleRate;
  const hop = Math.floor(analysedRate * hop_seconds);
  const window = Math.floor(analysedRate * window_seconds);
  if (window > n_fft || window < 2 || hop < 1) {
    throw new Error(`The model cannot take ${sampleRate} Hz. Resample the file.`);
  }
  const oneSegment = (segment_frames - 1) * hop + (n_fft % 2);
  return Math.ceil((oneSegment * sampleRate) / analysedRate);
}
