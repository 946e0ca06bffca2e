// Results in the form that `speechzoo score` writes.

import { scoresOf } from "./families.js";
import { clipLabel, resultOf } from "./state.js";

const FORMULA = /^ *[=+\-@\t\r]/; // what a spreadsheet would run

/** One line for each clip, with what `bundle` gave for it. */
export function toCsv(clips, bundle, separator = ",") {
  const { name, settings } = bundle.manifest;
  const columns = scoresOf(bundle.manifest).map(({ column }) => column);
  const hasChannels = clips.some(({ channel }) => channel !== null);
  const rows = clips.map((clip) => {
    const { scores, error = "" } = resultOf(clip, bundle.id) ?? { error: "Not scored yet." };
    const numbers = columns.map((_, index) => (scores ? shortest(scores[index]) : ""));
    const input = [asPath(clipLabel(clip)), ...(hasChannels ? [String(clip.channel ?? "")] : [])];
    return [...input, ...numbers, asText(String(settings.name || name)), asText(error)];
  });
  const header = ["deg", ...(hasChannels ? ["channel"] : []), ...columns, "model", "error"];
  const line = (cells) => cells.map((cell) => quoted(cell, separator)).join(separator) + "\n";
  return [header, ...rows].map(line).join("");
}

/** With `./` before it, a name is no formula and still a path. */
const asPath = (path) => (FORMULA.test(path) ? `./${path}` : path);

const asText = (text) => (FORMULA.test(text) ? `'${text}` : text);

function quoted(cell, separator) {
  const needsQuotes = cell.includes(separator) || /["\r\n]/.test(cell);
  return needsQuotes ? `"${cell.replaceAll('"', '""')}"` : cell;
}

/** The fewest digits that give this float32 back. */
function shortest(value) {
  for (let digits = 1; ; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) !== value) continue;
    return Number.isInteger(rounded) ? rounded.toFixed(1) : String(rounded);
  }
}
