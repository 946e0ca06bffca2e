// Scores whatever the selected model has not scored yet, one clip at a time.

import { readAudio } from "./audio.js";
import { Nisqa } from "./nisqa.js";
import { addResult, notify, selectedBundle, set, unscoredClips } from "./state.js";

const UNREAD = "The page can no longer read this file. Add it again to score it.";

export function keepScored(store) {
  let model = null;
  let isBusy = false;

  function nextClip() {
    const { state } = store;
    return model && !state.paused ? unscoredClips(state)[0] : undefined;
  }

  async function work() {
    if (isBusy) return;
    isBusy = true;
    for (let clip = nextClip(); clip; clip = nextClip()) {
      const used = model;
      try {
        await used.started;
        const result = await score(used, clip);
        if (used === model) store.apply(addResult, clip.id, used.bundle.id, result);
      } catch (error) {
        if (used === model) giveUp(error);
      }
    }
    isBusy = false;
  }

  /** The model did not start. Resuming tries a new one. */
  function giveUp(error) {
    model.close();
    model = null;
    store.apply(set, { paused: true });
    store.apply(notify, { model: error.message });
  }

  function follow(state) {
    const bundle = selectedBundle(state);
    if (model && model.bundle !== bundle) {
      model.close(); // which also ends the clip that it was busy with
      model = null;
    }
    if (bundle && !state.paused && unscoredClips(state).length) model ??= new Nisqa(bundle);
    work();
  }

  store.follow(follow);
  follow(store.state);
}

async function score(model, clip) {
  try {
    if (!clip.audio) return { error: UNREAD, unread: true };
    const audio = await readAudio(clip.audio, model.settings.max_seconds);
    const { samples, sampleRate } = audio;
    const facts = { seconds: samples.length / sampleRate, sampleRate };
    return { scores: await model.score(audio), ...facts };
  } catch (error) {
    // Each browser has its own name for a file that has moved or changed.
    const unread = ["NotFoundError", "NotReadableError", "AbortError"].includes(error.name);
    return unread ? { error: UNREAD, unread } : { error: error.message };
  }
}
