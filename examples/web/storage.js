// Keeps the models and the rows in this browser's IndexedDB, so that a reload loses nothing.

import { changesTo } from "./changes.js";
import { createStore, entries, promisifyRequest } from "./node_modules/idb-keyval/dist/index.js";
import { EMPTY, adopt, listedClips, notify, reopenedClip, validSelection } from "./state.js";

const AUDIO_BYTES = 500e6; // Beyond this, a row keeps its scores and not its audio.
const UNSAVED =
  "This browser does not let the page save. " +
  "Download the CSV and save your recordings before you leave.";

const database = createStore("speechzoo-nisqa", "state-1");

/** The state as the last visit left it. */
export async function restore() {
  const saved = new Map(await entries(database).catch(() => []));
  const all = (kind) => [...saved].filter(([[of]]) => of === kind).map(([, value]) => value);
  const audio = new Map(all("audio").map(({ id, audio }) => [id, audio]));
  const clips = all("clip").map((clip) => reopenedClip(clip, audio.get(clip.id)));
  const state = { ...EMPTY, ...all("choices")[0], bundles: all("bundle"), clips };
  return { ...state, selected: validSelection(state.bundles, state.selected) };
}

/** From now on, write whatever this tab changes. */
export function keepSaved(store) {
  const warn = () => {
    if (!store.state.notices.storage) store.apply(notify, { storage: UNSAVED });
  };
  store.follow((state, before, change) => {
    if (change === adopt) return;
    const differs = (...names) => names.some((name) => state[name] !== before[name]);
    if (differs("selected", "sort", "paused")) saveChoices(state).catch(warn);
    if (differs("bundles"))
      saveList("bundle", changesTo(before.bundles, state.bundles)).catch(warn);
    if (differs("clips")) {
      saveClips(changesTo(before.clips, state.clips)).catch(warn);
      // Apart, so that a full disk or a missing file costs no scores.
      const audio = changesTo(keptAudio(before), keptAudio(state));
      saveAudio(audio).catch(() => audio.added.some(({ recorded }) => recorded) && warn());
    }
  });
}

function saveChoices({ selected, sort, paused }) {
  return transact((table) => table.put({ selected, sort, paused }, ["choices"]));
}

async function saveList(kind, { added, edited, deleted }) {
  if (!added.length && !edited.length && !deleted.length) return;
  await transact((table) => {
    for (const item of added) table.put(item, [kind, item.id]);
    for (const fields of edited) {
      const key = [kind, fields.id];
      ifSaved(table, key, (item) => table.put({ ...item, ...fields }, key));
    }
    for (const id of deleted) table.delete([kind, id]);
  });
}

async function saveClips({ added, edited, deleted }) {
  const withoutAudio = (clips) => clips.map(({ audio, ...fields }) => fields);
  await Promise.all([
    saveList("clip", { added: withoutAudio(added), edited: withoutAudio(edited), deleted }),
    saveList("audio", { added: [], edited: [], deleted }),
  ]);
}

async function saveAudio({ added, edited, deleted }) {
  const written = [...added, ...edited.filter(({ audio }) => audio)];
  if (!written.length && !deleted.length) return;
  await transact((table) => {
    for (const id of deleted) table.delete(["audio", id]);
    for (const item of written) {
      ifSaved(table, ["clip", item.id], () => table.put(item, ["audio", item.id]));
    }
  });
}

/** Listed rows have the first claim to the space. A recording has no other copy, and always fits. */
function keptAudio(state) {
  const removed = state.clips.filter((clip) => clip.removal);
  const kept = [];
  let bytes = 0;
  for (const { id, audio, recorded } of [...listedClips(state), ...removed]) {
    if (!audio || (!recorded && bytes + audio.size > AUDIO_BYTES)) continue;
    bytes += audio.size;
    kept.push({ id, audio, recorded });
  }
  return kept;
}

function transact(write) {
  return database("readwrite", (table) => {
    write(table);
    return promisifyRequest(table.transaction);
  });
}

/** Another tab may have deleted it a moment ago. */
function ifSaved(table, key, use) {
  table.get(key).onsuccess = ({ target: { result } }) => result && use(result);
}
