// Runs graphs on onnxruntime-web for a Python test: one JSON request a line, one reply a line.
// Start it in a folder whose node_modules holds the package.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const ort = createRequire(`${process.cwd()}/`)("onnxruntime-web");
ort.env.wasm.numThreads = 1;
ort.env.logLevel = "error";

const ARRAYS = {
  bool: Uint8Array,
  float32: Float32Array,
  int32: Int32Array,
  int64: BigInt64Array,
};
const sessions = new Map();

function unpack({ dtype, shape, data }) {
  const bytes = Uint8Array.from(Buffer.from(data, "base64"));
  return new ort.Tensor(dtype, new ARRAYS[dtype](bytes.buffer), shape);
}

function pack({ type, dims, data }) {
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  return { dtype: type, shape: dims, data: bytes.toString("base64") };
}

function mapValues(object, convert) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, convert(value)]));
}

async function run({ path, inputs }) {
  if (!sessions.has(path)) {
    sessions.set(path, await ort.InferenceSession.create(readFileSync(path)));
  }
  return mapValues(await sessions.get(path).run(mapValues(inputs, unpack)), pack);
}

for await (const line of createInterface({ input: process.stdin })) {
  const reply = await run(JSON.parse(line)).then(
    (outputs) => ({ outputs }),
    (error) => ({ error: String(error) }),
  );
  console.log(JSON.stringify(reply));
}
