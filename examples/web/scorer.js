// Scores whatever the selected model has not scored yet, one clip at a time.

import { readAudio } from "./audio.js";
import { Model } from "./model.js";
import {
  addResult,
  isHalted,
  scoredChecksum,
  selectedBundle,
  setPaused,
  stall,
  unscoredClips,
} from "./state.js";

const UNREAD = "The page can no longer read this file. Add it again to score it.";

export function keepScored(store) {
  let model = null;
  let isBusy = false;

  function nextClip() {
    const { state } = store;
    return model && !isHalted(state) ? unscoredClips(state)[0] : undefined;
  }

  async function work() {
    if (isBusy) return;
    isBusy = true;
    for (let clip = nextClip(); clip; clip = nextClip()) {
      const used = model;
      try {
        await used.started;
        const result = await score(used, clip);
        if (used === model) store.apply(addResult, clip, used.bundle.id, result);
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
    store.apply(stall, error.message);
  }

  function follow(state) {
    const bundle = selectedBundle(state);
    if (model && model.bundle !== bundle) {
      model.close(); // which also ends the clip that it was busy with
      model = null;
    }
    if (bundle && !isHalted(state) && unscoredClips(state).length) model ??= new Model(bundle);
    work();
  }

  store.follow(follow);
  follow(store.state);
  window.addEventListener("online", () => store.state.stalled && store.apply(setPaused, false));
}

async function score(model, clip) {
  if (!clip.audio) return { error: UNREAD };
  try {
    const audio = await readAudio(clip.audio, model.bundle.manifest.settings.max_seconds);
    const { channels, sampleRate, checksum } = audio;
    if (checksum !== (scoredChecksum(clip) ?? checksum)) return { error: UNREAD };
    const facts = {
      seconds: channels[0].length / sampleRate,
      sampleRate,
      channels: channels.length,
      checksum,
    };
    const outcome = await model
      .score(audio, clip.channel)
      .catch(({ message }) => ({ error: message }));
    return { ...facts, ...outcome };
  } catch (error) {
    // Each browser has its own name for a file that has moved or changed.
    const isUnread = ["NotFoundError", "NotReadableError", "AbortError"].includes(error.name);
    return { error: isUnread ? UNREAD : error.message };
  }
}
