// Results in the form that `speechzoo score` writes.

const COLUMNS = ["mos_pred", "noi_pred", "dis_pred", "col_pred", "loud_pred"];
const FORMULA = /^ *[=+\-@\t\r]/; // what a spreadsheet would run

/** One line for each clip, with what `bundle` gave for it. */
export function toCsv(clips, bundle, separator = ",") {
  const { name, settings } = bundle.manifest;
  const columns = COLUMNS.slice(0, settings.outputs.length);
  const rows = clips.map(({ path, results }) => {
    const { scores, error } = results[bundle.id] ?? { error: "Not scored yet." };
    const numbers = columns.map((_, index) => (scores ? shortest(scores[index]) : ""));
    return [asPath(path), ...numbers, asText(String(settings.name || name)), asText(error ?? "")];
  });
  const line = (cells) => cells.map((cell) => quoted(cell, separator)).join(separator) + "\n";
  return [["deg", ...columns, "model", "error"], ...rows].map(line).join("");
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
