// onnxruntime-web, off the page's thread. The first message is the graph; each later one is a clip.

import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.bundle.min.mjs";

ort.env.wasm.numThreads = 1; // more would need a server that sends cross-origin isolation headers
ort.env.logLevel = "error";
const ERRORS_ONLY = { logSeverityLevel: 3 };

let session;

async function handle({ graph, samples, sampleRate }) {
  if (graph) {
    session = await ort.InferenceSession.create(await graph.arrayBuffer(), ERRORS_ONLY);
    return null;
  }
  const { scores } = await session.run({
    waveform: new ort.Tensor("float32", samples, [1, samples.length]),
    lengths: new ort.Tensor("int64", [samples.length], [1]),
    sample_rate: new ort.Tensor("int64", [sampleRate], []),
  });
  return [...scores.data];
}

self.onmessage = ({ data }) =>
  handle(data).then(
    (result) => self.postMessage({ result }),
    (error) => self.postMessage({ error: error.message ?? String(error) }),
  );
