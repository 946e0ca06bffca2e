// The page as a function of its state. lit-html inserts names and messages as text, never markup.

import { bundleLabel, graphEntry } from "./bundles.js";
import { measuresNaturalness } from "./families.js";
import { keyed } from "./node_modules/lit-html/directives/keyed.js";
import { live } from "./node_modules/lit-html/directives/live.js";
import { html, nothing } from "./node_modules/lit-html/lit-html.js";
import { clipLabel, lastRemoved, listedClips, selectedBundle } from "./state.js";
import { results } from "./table.js";

export function view(state, actions) {
  return html`
    <div class="steps">${modelCard(state, actions)} ${audioCard(state, actions)}</div>
    ${notice("storage", state, actions)}
    ${listedClips(state).length ? results(state, actions) : nothing} ${undoBar(state, actions)}
  `;
}

function modelCard(state, actions) {
  const bundle = selectedBundle(state);
  const choose = ({ target }) => actions.choose(target, "model");
  return html`
    <section class="card ${bundle ? "ready" : ""}" aria-labelledby="model-title">
      <h2 id="model-title"><span class="step" aria-hidden="true">1</span>Model</h2>
      ${bundle ? modelFacts(bundle, state, actions) : MODEL_HINT} ${notice("model", state, actions)}
      ${heldFiles(state.held, actions)}
      <div class="actions">
        <label class="button ${bundle ? "" : "primary"}">
          ${bundle ? "Add a model" : "Choose its folder"}
          <input id="bundle-folder" type="file" webkitdirectory @change=${choose} />
        </label>
        <label class="link">
          or its files
          <input id="bundle-files" type="file" accept=".json,.onnx" multiple @change=${choose} />
        </label>
      </div>
    </section>
  `;
}

const MODEL_HINT = html`
  <p>Get a model with this command, then drop the folder here.</p>
  <code class="command">speechzoo download nisqa -o nisqa</code>
  <p>
    NISQA is for non-commercial use. A company can take <code>distill_mos</code> or
    <code>dnsmos</code> in the same way.
  </p>
`;

function modelFacts(bundle, { bundles }, actions) {
  const { manifest } = bundle;
  const { name, size, sha256 } = graphEntry(manifest);
  const option = (one) => html`
    <option value=${one.id} .selected=${live(one === bundle)}>${bundleLabel(one, bundles)}</option>
  `;
  const select = ({ target }) => actions.select(target.value);
  return html`
    <div class="choice">
      <select id="bundles" aria-label="Model" @change=${select}>
        ${bundles.map(option)}
      </select>
      <button id="forget" class="link" @click=${actions.forget}>Forget this model</button>
    </div>
    <dl id="model-facts">
      <dt>Measures</dt>
      <dd>
        ${measuresNaturalness(manifest) ? "Naturalness of synthetic speech" : "Speech quality"}
      </dd>
      <dt>Licence</dt>
      <dd>${licence(manifest.license)}</dd>
      <dt>File</dt>
      <dd>${name}, ${(size / 1e6).toFixed(1)} MB, SHA-256 ${sha256.slice(0, 8)}…</dd>
    </dl>
  `;
}

const USES = { true: ", also for commercial use", false: ", for non-commercial use only" };

function licence({ id, commercial, note }) {
  const terms = note
    ? html`<details>
        <summary>Terms and credit</summary>
        ${note}
      </details>`
    : nothing;
  return html`${String(id).toUpperCase()}${USES[commercial]} ${terms}`;
}

function heldFiles({ manifest, graph }, actions) {
  if (!manifest && !graph) return nothing;
  const text = manifest
    ? `Holding the manifest.json of ${manifest.name}, until its ${graphEntry(manifest).name} comes.`
    : `Holding ${graph.name}, until its manifest.json comes.`;
  return html`
    <p id="held">${text} <button class="link" @click=${actions.release}>Cancel</button></p>
  `;
}

function audioCard(state, actions) {
  const choose = ({ target }) => actions.choose(target, "audio");
  const seconds = state.recordedSeconds;
  const isRecording = seconds !== null;
  return html`
    <section class="card" aria-labelledby="audio-title">
      <h2 id="audio-title"><span class="step" aria-hidden="true">2</span>Audio</h2>
      <p>
        Drop files or folders here: WAV, FLAC, MP3, Ogg, M4A or WebM. Ordinary stereo is averaged;
        for a call, you choose the channel.
      </p>
      <div class="actions">
        <label class="button ${selectedBundle(state) ? "primary" : ""}">
          Choose files <input id="audio" type="file" multiple @change=${choose} />
        </label>
        <label class="link">
          or a folder <input id="audio-folder" type="file" webkitdirectory @change=${choose} />
        </label>
        <button id="record" class="button ${isRecording ? "on" : ""}" @click=${actions.record}>
          ${isRecording ? html`Stop <span role="timer">${clock(seconds)}</span>` : "Record"}
        </button>
      </div>
      ${notice("audio", state, actions)}
    </section>
  `;
}

function clock(seconds) {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}

function notice(where, { notices }, actions) {
  if (!notices[where]) return nothing;
  return html`
    <div id="${where}-notice" class="notice">
      <p role="alert">${notices[where]}</p>
      <button class="icon" aria-label="Dismiss" @click=${() => actions.dismiss(where)}>×</button>
    </div>
  `;
}

/** It offers the last removal, and then the one before that. */
function undoBar(state, actions) {
  const removed = lastRemoved(state);
  if (!removed.length) return nothing;
  const [first] = removed;
  const what =
    removed.length === 1 ? html`<bdi>${clipLabel(first)}</bdi>` : `${removed.length} rows`;
  const warning = removed.some((clip) => clip.recorded) ? RECORDING_WARNING : "";
  // Neither a double click nor a held key may go on to delete the removal before.
  const deleteOnce = ({ detail: clicks }) => clicks < 2 && actions.deleteForGood(removed);
  const button = html`<button id="delete" class="link" @click=${deleteOnce}>
    Delete for good
  </button>`;
  return html`
    <div class="undo">
      <p id="removed" role="status">Removed ${what}. ${warning}</p>
      <button id="undo" class="button" aria-describedby="removed" @click=${actions.undo}>
        Undo
      </button>
      ${keyed(first.removal, button)}
    </div>
  `;
}

const RECORDING_WARNING = "A recording that you have not saved has no other copy.";
