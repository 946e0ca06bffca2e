// The results: a line of progress, and a table of what the selected model gave for each clip.

import { bundleLabel } from "./bundles.js";
import { scoresOf } from "./families.js";
import { guard } from "./node_modules/lit-html/directives/guard.js";
import { live } from "./node_modules/lit-html/directives/live.js";
import { repeat } from "./node_modules/lit-html/directives/repeat.js";
import { html, nothing } from "./node_modules/lit-html/lit-html.js";
import {
  channelCount,
  clipLabel,
  isHalted,
  resultOf,
  selectedBundle,
  sortedClips,
  unscoredClips,
} from "./state.js";

export function results(state, actions) {
  const bundle = selectedBundle(state);
  const clips = sortedClips(state);
  const scores = bundle ? scoresOf(bundle.manifest) : [];
  const model = bundle ? bundleLabel(bundle, state.bundles) : "";
  const heading = (column, title, kind) => sortHeading(column, title, kind, state.sort, actions);
  const waiting = !bundle ? "Waiting for a model" : isHalted(state) ? "Paused" : "Waiting…";
  const shared = { bundle, model, waiting, span: scores.length || 1, actions };
  const cachedRow = (clip) => guard([clip, bundle, model, waiting], () => row(clip, shared));
  return html`
    <section id="results" aria-label="Results">
      ${toolbar(state, clips, model, actions)}
      <table class=${scores.length > 1 ? "many" : "one"} .style=${`--scores: ${shared.span}`}>
        <thead>
          <tr>
            ${heading("file", "File", "name")}
            ${scores.map((score) => heading(score.name, scoreTitle(score), "score"))}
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
      ${bundle ? explanation(scores, bundle.manifest) : nothing}
    </section>
  `;
}

/** A narrow screen shows the short title. */
const scoreTitle = ({ title, short }) =>
  html`<span data-short=${short}><span>${title}</span></span>`;

function explanation(scores, { task }) {
  return html`
    <footer>
      Scores run from about 1 to 5, and higher is better.
      ${scores.map(({ title, meaning }) => html`<b>${title}</b>: ${meaning}. `)}
      ${task === "dnsmos" ? "Even clean speech gets a MOS of only about 3.3." : nothing}
    </footer>
  `;
}

function toolbar(state, clips, model, actions) {
  const done = clips.length - unscoredClips(state).length;
  const failed = clips.filter((clip) => resultOf(clip, state.selected)?.error).length;
  const isUnfinished = Boolean(model) && done < clips.length;
  const count = `${done - failed} of ${clips.length} scored` + (model ? ` by ${model}` : "");
  return html`
    <div class="toolbar">
      <p id="progress" role="status" aria-busy=${isUnfinished && !isHalted(state)}>
        ${count}${failed ? `, ${failed} failed` : ""}
      </p>
      ${isUnfinished ? progressBar(done, clips.length, isHalted(state), actions) : nothing}
      <div class="tools">
        <button id="csv" class="button" ?disabled=${!model} @click=${actions.saveCsv}>
          Download CSV
        </button>
        <button id="clear" class="link" @click=${actions.clear}>Clear</button>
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
  const result = resultOf(clip, bundle?.id);
  const message = html`
    <td class="message ${result ? "error" : ""}" colspan=${span}>${result?.error ?? waiting}</td>
  `;
  const remove = () => actions.remove(clip);
  const save = html`<button class="link" @click=${() => actions.saveRecording(clip)}>Save</button>`;
  return html`
    <tr data-id=${clip.id}>
      <th scope="row" class="name">
        <bdi>${clip.path}</bdi> ${clip.copy > 1 ? html`<small>(${clip.copy})</small>` : nothing}
        ${clip.recorded && clip.audio ? save : nothing}
        ${channelCount(clip) > 1 ? channelChoice(clip, result, actions) : nothing}
      </th>
      ${result?.scores?.map(scoreCell) ?? message}
      <td class="facts">${result?.seconds ? describe(result) : nothing}</td>
      <td class="model">${result ? model : nothing}</td>
      <td class="remove">
        <button class="icon" aria-label="Remove ${clipLabel(clip)}" @click=${remove}>×</button>
      </td>
    </tr>
  `;
}

function channelChoice(clip, result, actions) {
  const count = channelCount(clip);
  const choices = [null, ...Array(count).keys(), "mix"];
  const taken = clip.channel === null ? result?.taken : undefined;
  const found = taken === undefined ? "" : taken === "mix" ? ": mean" : `: channel ${taken}`;
  const option = (channel) => html`
    <option .selected=${live(channel === clip.channel)}>
      ${channel === null ? `Automatic${found}` : channelName(channel, count)}
    </option>
  `;
  const choose = ({ target }) => actions.chooseChannel([clip], choices[target.selectedIndex]);
  const forAll = html`
    <button class="link" @click=${() => actions.chooseChannelForAll(clip.channel)}>
      For all rows
    </button>
  `;
  return html`
    <div class="channel">
      <select aria-label="Channel of ${clipLabel(clip)}" @change=${choose}>
        ${choices.map(option)}
      </select>
      ${clip.channel === null ? nothing : forAll}
    </div>
  `;
}

function channelName(channel, count) {
  if (channel === "mix") return "Mean of channels";
  return `Channel ${channel}` + (count === 2 ? [" (left)", " (right)"][channel] : "");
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
