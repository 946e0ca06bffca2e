// A NISQA bundle in the browser: finding it among chosen files, and scoring clips with it.

const FORMAT_VERSION = 1;
export const MANIFEST = "manifest.json";

/** The NISQA bundles in a Map from relative paths to Files. Throws, with the reason, if none. */
export async function findBundles(files) {
  const bundles = [];
  let reason = `There is no ${MANIFEST} here. Choose a bundle's folder, or add that file.`;
  for (const [path, file] of files) {
    if (file.name !== MANIFEST) continue;
    try {
      const manifest = await readManifest(file);
      const name = manifest.graphs.model.file;
      const graph = files.get(path.slice(0, -MANIFEST.length) + name);
      if (!graph) throw new Error(`The bundle's ${name} is missing. Add that file.`);
      bundles.push({ manifest, graph });
    } catch (error) {
      reason = error.message;
    }
  }
  if (!bundles.length) throw new Error(reason);
  return bundles.sort((a, b) => a.manifest.name.localeCompare(b.manifest.name));
}

async function readManifest(file) {
  const invalid = new Error(`This ${MANIFEST} is not a bundle's. Export the bundle again.`);
  const manifest = await new Response(file).json().catch(() => null);
  if (typeof manifest?.task !== "string" || typeof manifest.name !== "string") throw invalid;
  if (manifest.task !== "nisqa") {
    throw new Error(`This is a ${manifest.task} bundle, and the page needs a NISQA one.`);
  }
  if (manifest.format_version > FORMAT_VERSION) {
    throw new Error("This bundle is newer than the page. Update speechzoo.");
  }
  const complete = manifest.files?.[manifest.graphs?.model?.file] && manifest.license;
  if (!complete || !Array.isArray(manifest.settings?.outputs)) throw invalid;
  return manifest;
}

async function sha256(bytes) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** One loaded bundle. It takes one call at a time. */
export class Nisqa {
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  #broken = new Promise((_, reject) => {
    const message = "onnxruntime-web did not start. Run npm install in the page's folder.";
    this.#worker.onerror = () => reject(new Error(message));
  });

  static async load({ manifest, graph }) {
    const bytes = new Uint8Array(await graph.arrayBuffer());
    const { size, sha256: expected } = manifest.files[graph.name];
    // Browsers offer the hash only on HTTPS and on this machine's own addresses.
    if (bytes.length !== size || (crypto.subtle && (await sha256(bytes)) !== expected)) {
      throw new Error(`${graph.name} does not match its manifest. Export or download it again.`);
    }
    const model = new Nisqa(manifest.settings);
    await model.#ask({ graph: bytes }).catch((error) => {
      model.close();
      throw error;
    });
    return model;
  }

  constructor(settings) {
    this.settings = settings;
  }

  /** The scores, in the order of `settings.outputs`. */
  async score({ samples, sampleRate }) {
    this.#check(samples, sampleRate);
    const scores = await this.#ask({ samples, sampleRate });
    if (!scores.every(Number.isFinite)) {
      throw new Error("The scores are not numbers. Check that the audio's full scale is 1.");
    }
    return scores;
  }

  close() {
    this.#worker.terminate();
  }

  #check(samples, rate) {
    const { resample_to, n_fft, hop_seconds, window_seconds, segment_frames } = this.settings;
    if (resample_to && rate !== resample_to) {
      throw new Error(`This model takes only ${resample_to} Hz, not ${rate}. Resample the file.`);
    }
    const hop = Math.floor(rate * hop_seconds);
    const window = Math.floor(rate * window_seconds);
    if (window > n_fft || window < 2 || hop < 1) {
      throw new Error(`The model cannot take ${rate} Hz. Resample the file.`);
    }
    const shortest = (segment_frames - 1) * hop + (n_fft % 2);
    if (samples.length < shortest) {
      throw new Error(`This is too short: NISQA needs ${(shortest / rate).toFixed(2)} s.`);
    }
    if (!samples.every(Number.isFinite)) {
      throw new Error("The audio contains NaN or infinity. Check the step that produced it.");
    }
  }

  #ask(message) {
    const reply = new Promise((resolve, reject) => {
      this.#worker.onmessage = ({ data }) =>
        "error" in data ? reject(new Error(data.error)) : resolve(data.result);
    });
    this.#worker.postMessage(message);
    return Promise.race([reply, this.#broken]);
  }
}
