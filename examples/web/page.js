// Starts the page: restores its state, lets the parts follow that, and connects the user's actions.

import { toCsv } from "./csv.js";
import { chosenItems, droppedItems, receive } from "./intake.js";
import { render } from "./node_modules/lit-html/lit-html.js";
import { Recorder } from "./recorder.js";
import { keepScored } from "./scorer.js";
import * as change from "./state.js";
import { keepSaved, restore } from "./storage.js";
import { keepInStep } from "./tabs.js";
import { view } from "./view.js";

const BYTE_ORDER_MARK = "\ufeff"; // Without it, Excel does not read a CSV as UTF-8.

const store = new change.Store(await restore());
const recorder = new Recorder(store);
const root = document.querySelector("#app");

const actions = {
  choose(input, meant) {
    const items = chosenItems(input.files);
    input.value = ""; // so that the same file can be chosen again
    if (items.length) take(items, meant);
  },
  select: (id) => store.apply(change.selectBundle, id),
  forget: () => store.apply(change.forgetBundle),
  release: () => store.apply(change.set, { held: {} }),
  dismiss: (where) => store.apply(change.notify, { [where]: null }),
  record: () => recorder.toggle(),
  pause: (paused) => store.apply(change.setPaused, paused),
  sort: (column) => store.apply(change.sortBy, column),
  chooseChannel: (clips, channel) => store.apply(change.chooseChannel, clips, channel),
  chooseChannelForAll: (channel) => actions.chooseChannel(change.listedClips(store.state), channel),
  remove(clip) {
    const rows = change.sortedClips(store.state);
    const place = rows.findIndex(({ id }) => id === clip.id);
    store.apply(change.removeClips, [clip]);
    keepFocus(rows[place + 1] ?? rows[place - 1]);
  },
  clear() {
    store.apply(change.removeClips, change.listedClips(store.state));
    keepFocus();
  },
  undo() {
    const [first] = change.lastRemoved(store.state);
    store.apply(change.undoRemoval);
    keepFocus(first);
  },
  deleteForGood(clips) {
    store.apply(change.deleteClips, clips);
    keepFocus();
  },
  saveRecording: (clip) => download(clip.audio, clip.path),
  saveCsv() {
    const bundle = change.selectedBundle(store.state);
    const text = toCsv(change.sortedClips(store.state), bundle);
    const file = new Blob([BYTE_ORDER_MARK, text], { type: "text/csv" });
    download(file, `${bundle.manifest.name}.csv`);
  },
};

/** When a button goes, the focus passes to this clip's row, or else the next best place. */
function keepFocus(clip) {
  draw();
  if (root.contains(document.activeElement)) return;
  const places = [`[data-id="${clip?.id}"] .remove button`, "#undo", "#clear", "#audio"];
  const next = places.map((selector) => root.querySelector(selector)).find(Boolean);
  next.focus({ preventScroll: true });
}

let intake = Promise.resolve(); // One choice at a time, so that they take effect in order.

function take(items, meant) {
  intake = Promise.all([items, intake])
    .then(([arrived]) => receive(store, arrived, meant))
    .catch((error) => {
      const where = meant === "model" ? "model" : "audio";
      store.apply(change.notify, { [where]: `These files cannot be read. ${error.message}` });
    });
}

function download(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Rows that are selected and copied paste into a spreadsheet as the CSV would open. */
function copyRows(event) {
  const bundle = change.selectedBundle(store.state);
  const selection = getSelection();
  const isSelected = (node) => selection.containsNode(node, true);
  const cells = [...root.querySelectorAll("tbody tr > *")].filter(isSelected);
  if (!bundle || cells.length < 2) return;
  const ids = new Set(cells.map((cell) => Number(cell.parentElement.dataset.id)));
  const clips = change.sortedClips(store.state).filter(({ id }) => ids.has(id));
  event.clipboardData.setData("text/plain", toCsv(clips, bundle, "\t"));
  event.preventDefault();
}

function onDrag(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") take(droppedItems(event.dataTransfer), "anything");
}

function undoByKeyboard({ key, ctrlKey, metaKey, shiftKey }) {
  if (key === "z" && (ctrlKey || metaKey) && !shiftKey) actions.undo();
}

function draw() {
  render(view(store.state, actions), root);
}

let frame = 0;
store.follow(() => {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
});
keepSaved(store);
keepInStep(store);
keepScored(store);

for (const type of ["dragover", "dragleave", "drop"]) document.addEventListener(type, onDrag);
document.addEventListener("copy", copyRows);
document.addEventListener("keydown", undoByKeyboard);
window.addEventListener("beforeunload", (event) => {
  const { recordedSeconds, notices, clips } = store.state;
  const hasUnsaved = notices.storage && clips.some(({ recorded }) => recorded);
  if (recordedSeconds !== null || hasUnsaved) event.preventDefault();
});
document.querySelector("#serve-hint").remove();
draw();
