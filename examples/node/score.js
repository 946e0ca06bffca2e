// Scores WAV files with NISQA's model.onnx alone:
//   npm install && node score.js model.onnx speech.wav ...

import { readFile } from "node:fs/promises";
import * as ort from "onnxruntime-web";
import { toMono } from "../web/channels.js";
import { isSilent } from "../web/silence.js";
import { parseWav } from "../web/wav.js";

const NAMES = ["mos", "noisiness", "discontinuity", "coloration", "loudness"];
const ERRORS_ONLY = { logSeverityLevel: 3 }; // The optimiser warns of what it tidies away.

async function score(session, path) {
  const wav = parseWav(await readFile(path));
  if (!wav?.read) throw new Error("This is not a PCM or float WAV file. Convert it.");
  const mono = toMono(wav.read(), wav.sampleRate);
  if (!mono) throw new Error("This has different talkers on its channels. Save each by itself.");
  const { samples } = mono; // at the file's own rate: resampling would change the scores
  if (isSilent(samples, wav.sampleRate)) throw new Error("Digital silence has no quality.");
  const { scores } = await session.run({
    waveform: new ort.Tensor("float32", samples, [1, samples.length]),
    lengths: new ort.Tensor("int64", [samples.length], [1]),
    sample_rate: new ort.Tensor("int64", [wav.sampleRate], []),
  });
  if (!scores.data.every(Number.isFinite)) throw new Error("This is too short, or holds NaN.");
  return Object.fromEntries([...scores.data].map((value, index) => [NAMES[index], value]));
}

function fail(path, error) {
  console.error(`${path}: ${error.message}`);
  process.exitCode = 1;
}

const [model, ...files] = process.argv.slice(2);
if (!files.length) {
  console.error("usage: node score.js MODEL.onnx FILE.wav...");
  process.exit(2);
}
try {
  const session = await ort.InferenceSession.create(await readFile(model), ERRORS_ONLY);
  for (const file of files) {
    await score(session, file).then(
      (scores) => console.log(JSON.stringify({ file, ...scores })),
      (error) => fail(file, error),
    );
  }
} catch (error) {
  fail(model, error);
}
