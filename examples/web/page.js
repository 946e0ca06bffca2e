// The page. Names and messages enter it as text only, never as markup.

import { readAudio } from "./audio.js";
import { findBundles, MANIFEST, Nisqa } from "./nisqa.js";

const $ = (selector) => document.querySelector(selector);

const looseFiles = new Map(); // a bundle's files, which may be chosen one at a time
let bundles = [];
let model = null;
let clips = [];
let queue = Promise.resolve(); // one job at a time, so that one clip's samples are in memory

function enqueue(job) {
  queue = queue.then(job).catch((error) => setStatus(error.message, "error"));
}

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function setStatus(text, className = "") {
  Object.assign($("#model-status"), { textContent: text, className });
}

function offerBundles(files) {
  enqueue(async () => {
    bundles = await findBundles(files);
    looseFiles.clear();
    $("#bundles").replaceChildren(...bundles.map(({ manifest }) => new Option(manifest.name)));
    $("#bundles").hidden = false;
    $("#model-hint").hidden = true;
    await useBundle(bundles[0]);
  });
}

function offerLooseFiles(files) {
  for (const file of files) looseFiles.set(file.name, file);
  offerBundles(new Map(looseFiles));
}

async function useBundle(bundle) {
  model?.close();
  model = null;
  redraw();
  setStatus("Loading…");
  model = await Nisqa.load(bundle);
  const { id, commercial } = bundle.manifest.license;
  const use = commercial === false ? ", for non-commercial use only" : "";
  setStatus(`Ready. Licence of the weights: ${id}${use}.`);
  redraw();
}

function addClips(files) {
  for (const file of files) {
    const clip = { file, row: document.createElement("tr") };
    clips.push(clip);
    $("tbody").append(clip.row);
    $("#results").hidden = false;
    schedule(clip);
  }
}

function redraw() {
  $("#model-card").classList.toggle("ready", model !== null);
  const names = model?.settings.outputs ?? ["scores"];
  const titles = names.map((n) => (n === "mos" ? "MOS" : n[0].toUpperCase() + n.slice(1)));
  $("thead tr").replaceChildren(...["File", ...titles].map((title) => element("th", "", title)));
  clips.forEach(schedule);
}

function schedule(clip) {
  const scorer = model;
  show(clip, "", messageCell(scorer ? "Scoring…" : "Waiting for a model", "pending"));
  enqueue(async () => {
    if (!scorer || scorer !== model || !clips.includes(clip)) return;
    try {
      const audio = await readAudio(clip.file, scorer.settings.max_seconds);
      const scores = await scorer.score(audio);
      show(clip, describe(audio), ...scores.map(scoreCell));
    } catch (error) {
      show(clip, "", messageCell(error.message, "error"));
    }
  });
}

function describe({ samples, sampleRate }) {
  const facts = [`${(samples.length / sampleRate).toFixed(1)} s`, `${sampleRate / 1000} kHz`];
  if (!samples.some(Boolean)) facts.push("silent, so the scores mean little");
  return facts.join(" · ");
}

function show({ file, row }, facts, ...cells) {
  const name = element("th", "", element("bdi", "", file.name), element("small", "", facts));
  name.scope = "row";
  row.replaceChildren(name, ...cells);
}

function messageCell(text, className) {
  return Object.assign(element("td", className, text), { colSpan: $("thead tr").cells.length - 1 });
}

function scoreCell(value) {
  const number = Object.assign(element("data", "", value.toFixed(2)), { value });
  const bar = element("div", "bar");
  const grade = value >= 3.5 ? "good" : value >= 2.5 ? "fair" : "poor";
  bar.style.setProperty("--colour", `var(--${grade})`);
  bar.style.setProperty("--fill", `${(100 * value) / 5}%`);
  return element("td", "score", number, bar);
}

/** Add the files under a dropped entry to a Map from paths to Files. */
async function collect(entry, files) {
  if (entry.isFile) {
    files.set(entry.fullPath, await new Promise((...settle) => entry.file(...settle)));
    return;
  }
  const reader = entry.createReader();
  const next = () => new Promise((...settle) => reader.readEntries(...settle));
  for (let children; (children = await next()).length; ) {
    for (const child of children) if (!child.name.startsWith(".")) await collect(child, files);
  }
}

/** A drop anywhere: a bundle's folder or files, and audio files or folders of them. */
async function receive(items) {
  const dropped = [...items] // the browser empties the list at the first await
    .filter((item) => item.kind === "file")
    .map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const inFolders = new Map();
  const loose = [];
  for (const { entry, file } of dropped) {
    if (entry?.isDirectory) await collect(entry, inFolders);
    else loose.push(file);
  }
  const isOfBundle = (file) => file.name === MANIFEST || file.name.endsWith(".onnx");
  if ([...inFolders.values()].some(isOfBundle)) offerBundles(inFolders);
  else addClips([...inFolders.keys()].sort().map((path) => inFolders.get(path)));
  if (loose.some(isOfBundle)) offerLooseFiles(loose.filter(isOfBundle));
  addClips(loose.filter((file) => !isOfBundle(file)));
}

function onFiles(selector, handle) {
  $(selector).onchange = ({ target }) => {
    handle([...target.files]);
    target.value = ""; // so that the same file can be chosen again
  };
}

onFiles("#audio", addClips);
onFiles("#bundle-files", offerLooseFiles);
onFiles("#bundle-folder", (all) => offerBundles(new Map(all.map((f) => [f.webkitRelativePath, f]))));
$("#bundles").onchange = ({ target }) => {
  const chosen = bundles[target.selectedIndex];
  enqueue(() => useBundle(chosen));
};
$("#clear").onclick = () => {
  clips = [];
  $("tbody").replaceChildren();
  $("#results").hidden = true;
};
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") {
      receive(event.dataTransfer.items).catch((error) => setStatus(error.message, "error"));
    }
  });
}
$("#serve-hint").remove();
redraw();
