// onnxruntime-web, off the page's thread. The first message is a bundle; each later one is a clip.

import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.bundle.min.mjs";
import { toWaveform } from "./waveform.js";

ort.env.wasm.numThreads = 1; // more would need a server that sends cross-origin isolation headers
ort.env.logLevel = "error";
const ERRORS_ONLY = { logSeverityLevel: 3 };

let session, manifest;

async function start(bundle) {
  manifest = bundle.manifest;
  session = await ort.InferenceSession.create(await bundle.graph.arrayBuffer(), ERRORS_ONLY);
}

async function score(audio, channel) {
  const { samples, rate, taken } = toWaveform(audio, channel, manifest);
  const { scores } = await session.run({
    waveform: new ort.Tensor("float32", samples, [1, samples.length]),
    lengths: new ort.Tensor("int64", [samples.length], [1]),
    // Only NISQA works at any rate.
    ...(manifest.task === "nisqa" && { sample_rate: new ort.Tensor("int64", [rate], []) }),
  });
  if (!scores.data.every(Number.isFinite)) {
    throw new Error("The scores are not numbers. Check that the audio's full scale is 1.");
  }
  return { scores: [...scores.data], taken };
}

self.onmessage = ({ data: { bundle, audio, channel } }) =>
  (bundle ? start(bundle) : score(audio, channel)).then(
    (result) => self.postMessage({ result }),
    (error) => self.postMessage({ error: error.message ?? String(error) }),
  );
