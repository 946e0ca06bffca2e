// The results: a line of progress, and a table of what the selected model gave for each clip.

import { bundleLabel, measuresNaturalness } from "./bundles.js";
import { guard } from "./node_modules/lit-html/directives/guard.js";
import { repeat } from "./node_modules/lit-html/directives/repeat.js";
import { html, nothing } from "./node_modules/lit-html/lit-html.js";
import { selectedBundle, sortedClips, unscoredClips } from "./state.js";

export function results(state, actions) {
  const bundle = selectedBundle(state);
  const clips = sortedClips(state);
  const outputs = bundle?.manifest.settings.outputs ?? [];
  const model = bundle ? bundleLabel(bundle, state.bundles) : "";
  const heading = (column, title, kind) => sortHeading(column, title, kind, state.sort, actions);
  const waiting = !bundle ? "Waiting for a model" : state.paused ? "Paused" : "Waiting…";
  const shared = { bundle, model, waiting, span: outputs.length || 1, actions };
  const cachedRow = (clip) => guard([clip, bundle, model, waiting], () => row(clip, shared));
  return html`
    <section id="results" aria-label="Results">
      ${toolbar(state, clips, model, actions)}
      <table class=${outputs.length > 1 ? "many" : "one"}>
        <thead>
          <tr>
            ${heading("file", "File", "name")}
            ${outputs.map((name) => heading(name, title(name, bundle.manifest), "score"))}
            ${bundle ? nothing : html`<th scope="col" class="score">Scores</th>`}
            ${heading("length", "Length", "facts")}
            <th scope="col" class="model">Model</th>
            <th scope="col" class="remove"><span class="unseen">Remove</span></th>
          </tr>
        </thead>
        <tbody>
          ${repeat(clips, (clip) => clip.id, cachedRow)}
        </tbody>
      </table>
      ${bundle ? html`<footer>${explanation(bundle.manifest)}</footer>` : nothing}
    </section>
  `;
}

function title(output, manifest) {
  if (output === "mos") return measuresNaturalness(manifest) ? "Naturalness" : "MOS";
  return output[0].toUpperCase() + output.slice(1);
}

function explanation(manifest) {
  if (measuresNaturalness(manifest)) {
    return "Naturalness runs from about 1 to 5: how human a synthetic voice sounds, not how clean.";
  }
  const others = manifest.settings.outputs.length > 1 ? " in every column, noisiness too" : "";
  return `MOS is the overall quality. Scores run from about 1 to 5, and higher is better${others}.`;
}

function toolbar(state, clips, model, actions) {
  const done = clips.length - unscoredClips(state).length;
  const failed = clips.filter((clip) => clip.results[state.selected]?.error).length;
  const isUnfinished = Boolean(model) && done < clips.length;
  const count = `${done - failed} of ${clips.length} scored` + (model ? ` by ${model}` : "");
  return html`
    <div class="toolbar">
      <p id="progress" role="status" aria-busy=${isUnfinished && !state.paused}>
        ${count}${failed ? `, ${failed} failed` : ""}
      </p>
      ${isUnfinished ? progressBar(done, clips.length, state.paused, actions) : nothing}
      <div class="tools">
        <button id="csv" class="button" ?disabled=${!model} @click=${actions.saveCsv}>
          Download CSV
        </button>
        <button id="clear" class="link" @click=${() => actions.remove(clips)}>Clear</button>
      </div>
    </div>
  `;
}

function progressBar(done, total, paused, actions) {
  return html`
    <progress aria-labelledby="progress" max=${total} value=${done}></progress>
    <button id="pause" class="link" @click=${() => actions.pause(!paused)}>
      ${paused ? "Resume" : "Pause"}
    </button>
  `;
}

function sortHeading(column, text, kind, sort, actions) {
  const order = sort?.descending ? "descending" : "ascending";
  return html`
    <th scope="col" class=${kind} aria-sort=${sort?.column === column ? order : nothing}>
      <button data-column=${column} @click=${() => actions.sort(column)}>${text}</button>
    </th>
  `;
}

function row(clip, { bundle, model, waiting, span, actions }) {
  const result = clip.results[bundle?.id];
  const message = html`
    <td class="message ${result ? "error" : ""}" colspan=${span}>${result?.error ?? waiting}</td>
  `;
  const save = html`<button class="link" @click=${() => actions.saveRecording(clip)}>Save</button>`;
  return html`
    <tr data-id=${clip.id}>
      <th scope="row" class="name">
        <bdi>${clip.path}</bdi> ${clip.copy > 1 ? html`<small>(${clip.copy})</small>` : nothing}
        ${clip.recorded && clip.audio ? save : nothing}
      </th>
      ${result?.scores?.map(scoreCell) ?? message}
      <td class="facts">${result?.scores ? describe(result) : nothing}</td>
      <td class="model">${result ? model : nothing}</td>
      <td class="remove">
        <button class="icon" aria-label="Remove ${clip.path}" @click=${() => actions.remove([clip])}>
          ×
        </button>
      </td>
    </tr>
  `;
}

function describe({ seconds, sampleRate }) {
  return `${seconds.toFixed(1)} s · ${sampleRate / 1000} kHz`;
}

function scoreCell(value) {
  const grade = value >= 3.5 ? "good" : value >= 2.5 ? "fair" : "poor";
  return html`
    <td class="score">
      <data value=${value}>${value.toFixed(2)}</data>
      <div class="bar ${grade}" .style=${`--fill: ${(100 * value) / 5}%`}></div>
    </td>
  `;
}
