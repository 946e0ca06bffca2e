// Files as they arrive, by drop or by dialog: sorting them into models and audio.
// An item is `{ path, file }`. The path includes the folder, if a folder was given.

import { findBundles, isGraph, isManifest, whyNoBundle } from "./bundles.js";
import { checksumOf } from "./bytes.js";
import { addBundles, addClips, listedClips, notify, scoredChecksum, set } from "./state.js";

// What the command takes from a folder. A format that the page cannot read then gets its message.
const AUDIO_NAME = new RegExp(
  "\\.(wave?|rf64|w64|bwf|aif[fc]?|au|snd|caf|sph|nist|flac|og[ga]|opus|mp3" +
    "|m4[ab]|mp4|mov|aac|webm|mk[av]|wma|amr|3gp|wv)$",
  "i",
);
const HIDDEN = /\/(\.|__MACOSX\/)/;

/** The items of a file dialog. */
export function chosenItems(files) {
  const items = [...files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
  return files[0]?.webkitRelativePath ? tidy(items) : items;
}

/** The items of a drop. Call it during the event, since the browser then empties the list. */
export async function droppedItems(transfer) {
  const dropped = [...transfer.items]
    .filter((item) => item.kind === "file")
    .map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const groups = dropped.map(async ({ entry, file }) =>
    entry?.isDirectory ? tidy(await walk(entry)) : [{ path: file.name, file }],
  );
  return (await Promise.all(groups)).flat();
}

async function walk(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = entry.createReader();
  const next = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  const children = [];
  for (let some = await next(); some.length; some = await next()) children.push(...some);
  const visible = children.filter(({ name }) => !name.startsWith("."));
  return (await Promise.all(visible.map(walk))).flat();
}

function tidy(items) {
  return items.filter(({ path }) => !HIDDEN.test(path)).sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Take the items as `"model"`, as `"audio"`, or as `"anything"` that they turn out to hold. */
export async function receive(store, items, meant) {
  const found = await findBundles(items, store.state.held);
  const audio = meant === "model" ? [] : await recognise(audioAmong(items), store.state);

  const notices = { model: found.problem, audio: null };
  if (!found.bundles.length && !found.problem && !audio.length) {
    const wantsModel = meant === "model" || (meant === "anything" && items.some(isManifest));
    if (wantsModel) notices.model = whyNoBundle(items);
    else notices.audio = "There are no audio files here.";
  }
  if (found.bundles.length) store.apply(addBundles, found.bundles);
  else store.apply(set, { held: found.held });
  if (audio.length) store.apply(addClips, audio);
  store.apply(notify, notices);
}

/** A file that was picked by hand is tried whatever its name, unless a bundle came with it. */
function audioAmong(items) {
  const isLoose = ({ path }) => !path.includes("/");
  const hasBundle = items.some((item) => isLoose(item) && (isManifest(item) || isGraph(item)));
  return items.filter((item) => AUDIO_NAME.test(item.path) || (isLoose(item) && !hasBundle));
}

/** Mark the items that already have a row, so that a second drop does not double the table. */
async function recognise(items, state) {
  const rows = Map.groupBy(listedClips(state), (clip) => clip.path);
  const marked = [];
  for (const item of items) {
    let sameAs;
    for (const clip of rows.get(item.path) ?? []) {
      if (await isSameFile(clip, item.file)) sameAs = clip.id;
    }
    marked.push({ ...item, sameAs });
  }
  return marked;
}

async function isSameFile(clip, file) {
  if (clip.size !== file.size) return false;
  const known = scoredChecksum(clip) ?? (await readChecksum(clip.audio).catch(() => null));
  return known ? known === (await readChecksum(file)) : clip.modified === file.lastModified;
}

const readChecksum = async (file) => checksumOf(new Uint8Array(await file.arrayBuffer()));
