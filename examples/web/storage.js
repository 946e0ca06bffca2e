// Keeps the models and the rows in this browser's IndexedDB, so that a reload loses nothing.

import { createStore, delMany, entries, setMany } from "./node_modules/idb-keyval/dist/index.js";
import { EMPTY, notify } from "./state.js";

const AUDIO_BYTES = 200e6; // Beyond this, a row keeps its scores and not its audio.

const database = createStore("speechzoo-nisqa", "state-1");

/** The state as the last visit left it. */
export async function restore() {
  const saved = new Map(await entries(database).catch(() => []));
  const all = (kind) => [...saved].filter(([[of]]) => of === kind).map(([, value]) => value);
  const audio = new Map(all("audio").map(({ id, audio }) => [id, audio]));
  const clips = all("clip").map((clip) => ({ ...clip, audio: audio.get(clip.id) ?? null }));
  return { ...EMPTY, ...all("choices")[0], bundles: all("bundle"), clips };
}

/** From now on, write whatever changes. */
export function keepSaved(store) {
  const warn = () => {
    const message = "This browser does not let the page save. Download the CSV before you leave.";
    if (!store.state.notices.storage) store.apply(notify, { storage: message });
  };
  store.follow((state, before) => {
    const [written, deleted] = differences(state, before);
    if (written.length) setMany(written, database).catch(warn);
    if (deleted.length) delMany(deleted, database).catch(warn);
    const audio = newAudio(state, before);
    // Apart, so that a full disk or a missing file costs no scores.
    if (audio.length) setMany(audio, database).catch(() => {});
  });
}

function differences(state, before) {
  const written = [
    ...changed(state.bundles, before.bundles).map((bundle) => [["bundle", bundle.id], bundle]),
    ...changed(state.clips, before.clips).map(({ audio, ...clip }) => [["clip", clip.id], clip]),
  ];
  const { selected, sort, paused } = state;
  if (selected !== before.selected || sort !== before.sort || paused !== before.paused) {
    written.push([["choices"], { selected, sort, paused }]);
  }
  const deleted = [
    ...gone(state.bundles, before.bundles).map(({ id }) => ["bundle", id]),
    ...gone(state.clips, before.clips).flatMap(({ id }) => [["clip", id], ["audio", id]]),
  ];
  return [written, deleted];
}

/** A recording has no other copy, so it is always kept. */
function newAudio(state, before) {
  const known = new Set(before.clips.map((clip) => clip.audio));
  const written = [];
  let bytes = 0;
  for (const { id, audio, recorded } of state.clips.filter((clip) => clip.audio)) {
    const fits = recorded || bytes + audio.size <= AUDIO_BYTES;
    if (fits) bytes += audio.size;
    if (fits && !known.has(audio)) written.push([["audio", id], { id, audio }]);
  }
  return written;
}

function changed(items, before) {
  const old = new Set(before);
  return items.filter((item) => !old.has(item));
}

function gone(items, before) {
  const ids = new Set(items.map(({ id }) => id));
  return before.filter(({ id }) => !ids.has(id));
}
