// Records from the microphone, and adds the recording as a clip.

import { addClips, notify, selectedBundle, set } from "./state.js";

// The browser's own clean-up would change what is being measured.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const TYPES = { "audio/webm;codecs=opus": "webm", "audio/mp4": "m4a" };
const BITS_PER_SECOND = 256_000;
const DEFAULT_LIMIT = 300;

const PROBLEMS = {
  NotAllowedError: "The browser blocks the microphone. Allow it for this page, and try again.",
  NotFoundError: "No microphone was found. Connect one, and try again.",
  NotReadableError: "The microphone cannot be opened. Close other programs that use it.",
};

export class Recorder {
  #store;
  #recorder = null;
  #isStarting = false;

  constructor(store) {
    this.#store = store;
  }

  async toggle() {
    if (this.#recorder) return this.#recorder.stop();
    if (this.#isStarting) return;
    this.#isStarting = true;
    this.#store.apply(notify, { audio: null });
    try {
      if (!navigator.mediaDevices) throw new Error("Browsers record only on HTTPS or localhost.");
      this.#record(await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED }));
    } catch (error) {
      this.#store.apply(notify, { audio: PROBLEMS[error.name] ?? error.message });
    }
    this.#isStarting = false;
  }

  #record(stream) {
    const store = this.#store;
    const mimeType = Object.keys(TYPES).find((type) => MediaRecorder.isTypeSupported(type));
    const recorder = new MediaRecorder(stream, { mimeType, audioBitsPerSecond: BITS_PER_SECOND });
    const began = new Date();
    const chunks = [];

    // Also in a hidden tab, where timers are slowed, a chunk arrives every half second.
    recorder.ondataavailable = ({ data }) => {
      chunks.push(data);
      const seconds = (Date.now() - began) / 1000;
      const limit = selectedBundle(store.state)?.manifest.settings.max_seconds ?? DEFAULT_LIMIT;
      store.apply(set, { recordedSeconds: seconds });
      if (seconds <= limit - 2 || recorder.state === "inactive") return;
      recorder.stop();
      store.apply(notify, { audio: `The recording stopped, near the limit of ${limit} s.` });
    };
    recorder.onstop = () => {
      for (const track of stream.getTracks()) track.stop();
      this.#recorder = null;
      const name = `recording ${stamp(began)}.${TYPES[mimeType]}`;
      const file = new File(chunks, name, { type: mimeType });
      store.apply(addClips, [{ path: name, file, recorded: true }]);
      store.apply(set, { recordedSeconds: null });
    };
    recorder.start(500);
    this.#recorder = recorder;
    store.apply(set, { recordedSeconds: 0 });
  }
}

/** Local time as `2030-01-31 14.05.09`, which every file system takes as a name. */
function stamp(date) {
  const local = new Date(date - date.getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 19).replace("T", " ").replaceAll(":", ".");
}
