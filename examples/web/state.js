// All that the page knows, and every way in which that can change.
//
// The state is never changed in place. Each function below takes it and gives the fields that
// differ afterwards; the view, the storage and the scorer follow the store.

/**
 * @typedef {object} Bundle  A NISQA model whose graph matches its manifest.
 * @property {string} id
 * @property {object} manifest
 * @property {Blob} graph
 *
 * @typedef {object} Result  `error`, or else all the others.
 * @property {number[]} [scores]  In the order of the model's outputs.
 * @property {number} [seconds]
 * @property {number} [sampleRate]
 * @property {string} [error]
 * @property {boolean} [unread]  The audio was out of reach, so another try may succeed.
 *
 * @typedef {object} Clip  One row.
 * @property {number} id  Later clips have higher ones.
 * @property {string} path
 * @property {number} copy  2 for the second of two different files that have one path.
 * @property {number} size
 * @property {number} modified
 * @property {boolean} recorded  Whether it came from the microphone.
 * @property {Blob | null} audio  Null after a reload, if the browser kept no copy.
 * @property {Record<string, Result>} results  By the id of the bundle that gave them.
 * @property {number} removal  0, or the number of the removal that took it from the table.
 */

export const EMPTY = {
  bundles: [],
  selected: null, // a bundle's id
  held: {}, // `manifest` and `graph`, while they wait for a partner that fits
  clips: [],
  sort: null, // { column, descending }
  paused: false,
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
    for (const listener of this.#listeners) listener(this.state, before);
  }

  follow(listener) {
    this.#listeners.push(listener);
  }
}

// Questions

export const selectedBundle = (state) => state.bundles.find(({ id }) => id === state.selected);

export const listedClips = (state) => state.clips.filter((clip) => !clip.removal);

export const unscoredClips = (state) =>
  listedClips(state).filter((clip) => !clip.results[state.selected]);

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
  const value = ({ results: { [state.selected]: result } }) =>
    column === "length" ? result?.seconds : result?.scores?.[output];
  const known = clips.filter((clip) => value(clip) !== undefined);
  const unknown = clips.filter((clip) => value(clip) === undefined);
  return [...known.sort((a, b) => direction * (value(a) - value(b))), ...unknown];
}

// Changes

export const set = (_, fields) => fields;

export const notify = (state, notices) => ({ notices: { ...state.notices, ...notices } });

export function addBundles(state, bundles) {
  const others = state.bundles.filter((old) => !bundles.some(({ id }) => id === old.id));
  const all = [...others, ...bundles].sort((a, b) => byName(a.id, b.id));
  return { bundles: all, held: {}, ...selectBundle(state, bundles[0].id) };
}

export function selectBundle(state, id) {
  return { selected: id, paused: false, ...notify(state, { model: null }) };
}

export const setPaused = (state, paused) => ({ paused, ...notify(state, { model: null }) });

/** Its scores stay, and are shown again if the bundle comes back. */
export function forgetBundle(state) {
  const bundles = state.bundles.filter(({ id }) => id !== state.selected);
  return { bundles, ...selectBundle(state, bundles[0]?.id ?? null) };
}

/** Add `{ path, file, recorded, sameAs }` items. `sameAs` is the id of a row that has the file. */
export function addClips(state, items) {
  const clips = new Map(state.clips.map((clip) => [clip.id, clip]));
  const copies = new Map(listedClips(state).map((clip) => [clip.path, clip.copy]));
  let id = Math.max(1000 * Date.now(), state.clips.at(-1)?.id ?? 0);
  for (const { path, file, recorded = false, sameAs } of items) {
    if (clips.has(sameAs)) {
      clips.set(sameAs, withAudio(clips.get(sameAs), file));
      continue;
    }
    id += 1;
    copies.set(path, (copies.get(path) ?? 0) + 1);
    const facts = { path, copy: copies.get(path), size: file.size, modified: file.lastModified };
    clips.set(id, { id, ...facts, recorded, audio: file, results: {}, removal: 0 });
  }
  return { clips: [...clips.values()], paused: false };
}

function withAudio(clip, audio) {
  const lasting = Object.entries(clip.results).filter(([, result]) => !result.unread);
  return { ...clip, audio, results: Object.fromEntries(lasting) };
}

export function addResult(state, clipId, bundleId, result) {
  const scored = (clip) => ({ ...clip, results: { ...clip.results, [bundleId]: result } });
  return { clips: state.clips.map((clip) => (clip.id === clipId ? scored(clip) : clip)) };
}

export function removeClips(state, clips) {
  return setRemoval(state, clips, lastRemoval(state) + 1);
}

export const undoRemoval = (state) => setRemoval(state, lastRemoved(state), 0);

export const deleteRemoved = (state) => ({ clips: listedClips(state) });

function setRemoval(state, clips, removal) {
  const ids = new Set(clips.map(({ id }) => id));
  return { clips: state.clips.map((clip) => (ids.has(clip.id) ? { ...clip, removal } : clip)) };
}

/** Lowest first, then highest first, then back to the order in which the files came. */
export function sortBy({ sort }, column) {
  if (sort?.column !== column) return { sort: { column, descending: false } };
  return { sort: sort.descending ? null : { column, descending: true } };
}
