// One bundle, running in a worker. It takes one call at a time.

const NOT_LOADED =
  "The page could not load onnxruntime-web. Check the connection, and press Resume. " +
  "If you serve the page yourself, run npm install in its folder.";

export class Model {
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  #waiting = null; // settles the call in progress
  #failure = null;

  constructor(bundle) {
    this.bundle = bundle;
    this.#worker.onmessage = ({ data }) => {
      if (!("error" in data)) this.#waiting.resolve(data.result);
      else if (data.error.startsWith("no available backend"))
        this.#fail(NOT_LOADED); // its .wasm
      else this.#waiting.reject(new Error(data.error));
    };
    this.#worker.onerror = () => this.#fail(NOT_LOADED);
    /** Await this before the first `score`. */
    this.started = this.#ask({ bundle });
    this.started.catch(() => {}); // Whoever needs the model hears of it then.
  }

  /** `{ scores, taken }` for `{ channels, sampleRate }`. `channel` is as for `toMono`. */
  score(audio, channel) {
    return this.#ask({ audio, channel });
  }

  close() {
    this.#worker.terminate();
    this.#fail("The model was closed.");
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
