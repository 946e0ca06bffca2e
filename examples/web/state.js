// All that the page knows, and every way in which that can change.
//
// The state is never changed in place. Each function below takes it and gives the fields that
// differ afterwards; the view, the storage and the scorer follow the store.

import { withChanges } from "./changes.js";

/**
 * @typedef {object} Bundle  A quality model whose graph matches its manifest.
 * @property {string} id
 * @property {object} manifest
 * @property {Blob} graph
 *
 * @typedef {object} Result  `error`, or else `scores` and `taken`.
 * @property {number[]} [scores]  In the order of the model's outputs.
 * @property {number | "mix"} [taken]  The channel that was scored.
 * @property {string} [error]
 * @property {number} [seconds]  This and the next three are known if the file could be decoded.
 * @property {number} [sampleRate]
 * @property {number} [channels]
 * @property {string} [checksum]  Of the file's bytes.
 * @property {number} [edition]
 *
 * @typedef {object} Clip  One row.
 * @property {number} id  Later clips have higher ones.
 * @property {string} path
 * @property {number} copy  2 for the second of two different files that have one path.
 * @property {number} size
 * @property {number} modified
 * @property {boolean} recorded  Whether it came from the microphone.
 * @property {Blob | null} audio  Null after a reload, if the browser kept no copy.
 * @property {number | "mix" | null} channel  What the user chose, if anything.
 * @property {Record<string, Result>} results  By `resultKey`.
 * @property {number} removal  0, or the number of the removal that took it from the table.
 */

// Raise it when the page comes to read or check audio differently: kept scores are then made anew.
const EDITION = 2;

export const EMPTY = {
  bundles: [],
  selected: null, // a bundle's id
  held: {}, // `manifest` and `graph`, while they wait for a partner that fits
  clips: [],
  sort: null, // { column, descending }
  paused: false,
  stalled: false, // The model did not start. Unlike a pause, a reload ends this.
  recordedSeconds: null, // null while the microphone is off
  notices: {}, // `model`, `audio` and `storage`: what went wrong there
};

export class Store {
  #listeners = [];

  constructor(state) {
    this.state = state;
  }

  /** `store.apply(selectBundle, id)` */
  apply(change, ...parameters) {
    const before = this.state;
    this.state = { ...before, ...change(before, ...parameters) };
    for (const listener of this.#listeners) listener(this.state, before, change);
  }

  follow(listener) {
    this.#listeners.push(listener);
  }
}

// Questions

export const selectedBundle = (state) => state.bundles.find(({ id }) => id === state.selected);

export const listedClips = (state) => state.clips.filter((clip) => !clip.removal);

export const validSelection = (bundles, wanted) =>
  (bundles.find(({ id }) => id === wanted) ?? bundles[0])?.id ?? null;

export const isHalted = (state) => state.paused || state.stalled;

const resultKey = ({ channel }, bundleId) =>
  channel === null ? bundleId : `${bundleId} ${channel}`;

export const resultOf = (clip, bundleId) => clip.results[resultKey(clip, bundleId)];

export const unscoredClips = (state) =>
  listedClips(state).filter((clip) => !resultOf(clip, state.selected));

/** 1 until the file has been decoded. */
export const channelCount = ({ results }) =>
  Object.values(results).find((result) => result.channels)?.channels ?? 1;

/** Of the bytes that were scored, if any. Of a file that has changed, Firefox reads new ones. */
export const scoredChecksum = ({ results }) =>
  Object.values(results).find((result) => result.checksum)?.checksum;

/** What the table and the CSV call a clip. No two listed ones have the same. */
export const clipLabel = ({ path, copy }) => (copy > 1 ? `${path} (${copy})` : path);

/** A saved clip on a new visit. `audio` is missing if the browser kept no copy. */
export function reopenedClip(saved, audio) {
  const clip = { channel: null, ...saved, audio: null };
  return audio ? withAudio(clip, audio) : clip;
}

/** The clips that Undo would bring back. */
export function lastRemoved(state) {
  const last = lastRemoval(state);
  return last ? state.clips.filter((clip) => clip.removal === last) : [];
}

const lastRemoval = (state) => state.clips.reduce((last, clip) => Math.max(last, clip.removal), 0);

const byName = new Intl.Collator(undefined, { numeric: true }).compare;

/** The table's rows in order. Those with nothing in the sorted column come last. */
export function sortedClips(state) {
  const clips = listedClips(state);
  if (!state.sort) return clips;
  const { column, descending } = state.sort;
  const direction = descending ? -1 : 1;
  if (column === "file") return clips.sort((a, b) => direction * byName(a.path, b.path));

  const output = selectedBundle(state)?.manifest.settings.outputs.indexOf(column);
  const value = (clip) => {
    const result = resultOf(clip, state.selected);
    return column === "length" ? result?.seconds : result?.scores?.[output];
  };
  const known = clips.filter((clip) => value(clip) !== undefined);
  const unknown = clips.filter((clip) => value(clip) === undefined);
  return [...known.sort((a, b) => direction * (value(a) - value(b))), ...unknown];
}

// Changes

export const set = (_, fields) => fields;

export const notify = (state, notices) => ({ notices: { ...state.notices, ...notices } });

/** What another tab has changed, with `bundles` and `clips` as `changesTo` gives them. */
export function adopt(state, changes) {
  const bundles = withChanges(state.bundles, changes.bundles).sort(byId);
  return {
    bundles,
    selected: validSelection(bundles, state.selected),
    clips: withChanges(state.clips, changes.clips).sort((a, b) => a.id - b.id),
    paused: changes.paused ?? state.paused,
  };
}

const byId = (a, b) => byName(a.id, b.id);

export function addBundles(state, bundles) {
  const others = state.bundles.filter((old) => !bundles.some(({ id }) => id === old.id));
  const all = [...others, ...bundles].sort(byId);
  return { bundles: all, held: {}, ...selectBundle(state, bundles[0].id) };
}

export const selectBundle = (state, id) => ({ selected: id, ...setPaused(state, false) });

export function setPaused(state, paused) {
  return { paused, stalled: false, ...notify(state, { model: null }) };
}

export const stall = (state, reason) => ({ stalled: true, ...notify(state, { model: reason }) });

/** Its scores stay, and are shown again if the bundle comes back. */
export function forgetBundle(state) {
  const bundles = state.bundles.filter(({ id }) => id !== state.selected);
  return { bundles, ...selectBundle(state, validSelection(bundles, null)) };
}

/** Add `{ path, file, recorded, sameAs }` items. `sameAs` is the id of a row that has the file. */
export function addClips(state, items) {
  const clips = new Map(state.clips.map((clip) => [clip.id, clip]));
  const labels = new Set(listedClips(state).map(clipLabel));
  let id = Math.max(1000 * Date.now(), state.clips.at(-1)?.id ?? 0);
  for (const { path, file, recorded = false, sameAs } of items) {
    if (clips.has(sameAs)) {
      clips.set(sameAs, withAudio(clips.get(sameAs), file));
      continue;
    }
    id += 1;
    const facts = { id, path, copy: 1, size: file.size, modified: file.lastModified, recorded };
    const clip = { ...facts, audio: file, channel: null, results: {}, removal: 0 };
    clips.set(id, withFreeLabel(clip, labels));
  }
  return { clips: [...clips.values()], ...setPaused(state, false) };
}

/** Its label joins those that are `taken`. */
function withFreeLabel(clip, taken) {
  while (taken.has(clipLabel(clip))) clip = { ...clip, copy: clip.copy + 1 };
  taken.add(clipLabel(clip));
  return clip;
}

/** With its audio at hand, a failure gets another try, and so does a score of an older page. */
function withAudio(clip, audio) {
  const holds = ([, { scores, edition }]) => scores && edition === EDITION;
  return {
    ...clip,
    audio,
    results: Object.fromEntries(Object.entries(clip.results).filter(holds)),
  };
}

/** `scored` is the clip as it was when its scoring began, with the channel that was chosen then. */
export function addResult(state, scored, bundleId, result) {
  const entry = { [resultKey(scored, bundleId)]: { ...result, edition: EDITION } };
  return editClips(state, [scored], (clip) => ({
    ...clip,
    results: { ...clip.results, ...entry },
  }));
}

/** Clips that lack this channel are left as they are. */
export function chooseChannel(state, clips, channel) {
  const fewest = Number.isInteger(channel) ? Math.max(2, channel + 1) : 2;
  const able = clips.filter((clip) => channelCount(clip) >= fewest);
  return editClips(state, able, (clip) => ({ ...clip, channel }));
}

export function removeClips(state, clips) {
  const removal = lastRemoval(state) + 1;
  return editClips(state, clips, (clip) => ({ ...clip, removal }));
}

export function undoRemoval(state) {
  const labels = new Set(listedClips(state).map(clipLabel));
  const listed = (clip) => withFreeLabel({ ...clip, removal: 0 }, labels);
  return editClips(state, lastRemoved(state), listed);
}

export function deleteClips(state, clips) {
  const ids = new Set(clips.map(({ id }) => id));
  return { clips: state.clips.filter(({ id }) => !ids.has(id)) };
}

function editClips(state, clips, edit) {
  const ids = new Set(clips.map(({ id }) => id));
  return { clips: state.clips.map((clip) => (ids.has(clip.id) ? edit(clip) : clip)) };
}

/** Lowest first, then highest first, then back to the order in which the files came. */
export function sortBy({ sort }, column) {
  if (sort?.column !== column) return { sort: { column, descending: false } };
  return { sort: sort.descending ? null : { column, descending: true } };
}
