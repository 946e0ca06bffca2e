// One NISQA bundle, running in a worker. It takes one call at a time.

import { isSilent } from "./silence.js";

export class Nisqa {
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  #waiting = null; // settles the call in progress
  #failure = null;

  constructor(bundle) {
    this.bundle = bundle;
    this.settings = bundle.manifest.settings;
    this.#worker.onmessage = ({ data }) =>
      "error" in data
        ? this.#waiting.reject(new Error(data.error))
        : this.#waiting.resolve(data.result);
    this.#worker.onerror = () =>
      this.#fail("onnxruntime-web did not start. Run npm install in the page's folder.");
    /** Await this before the first `score`. */
    this.started = this.#ask({ graph: bundle.graph });
    this.started.catch(() => {}); // Whoever needs the model hears of it then.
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
    this.#fail("The model was closed.");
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
    if (isSilent(samples, rate)) {
      throw new Error("This is digital silence, which has no quality. Check the recording.");
    }
  }

  #ask(message) {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      this.#waiting = { resolve, reject };
      this.#worker.postMessage(message);
    });
  }

  #fail(reason) {
    this.#failure = new Error(reason);
    this.#waiting?.reject(this.#failure);
  }
}
