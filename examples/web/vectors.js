// The arithmetic on arrays that numpy does for the command.

/** The whole numbers from `start` up to, but without, `end`. */
export const range = (start, end) => Array.from({ length: end - start }, (_, step) => start + step);

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export const argmax = (values) => values.indexOf(Math.max(...values));

/** The products of `weights` and of `values` from `offset` on, added up. Both are Float32Arrays. */
export function dot(weights, values, offset = 0) {
  const { length } = weights;
  let total = 0;
  for (let index = 0; index < length; index++) total += weights[index] * values[offset + index];
  return total;
}

export function unit(vector) {
  const length = Math.sqrt(dot(vector, vector)) + 1e-12;
  return vector.map((value) => value / length);
}

/** The mean of several Float32Arrays of one length, sample by sample. */
export function average([first, ...others]) {
  const sums = first.slice();
  for (const other of others) other.forEach((value, index) => (sums[index] += value));
  return sums.map((total) => total / (1 + others.length));
}

/** A copy with zeros before and after it. */
export function padded(samples, before, after) {
  const longer = new Float32Array(before + samples.length + after);
  longer.set(samples, before);
  return longer;
}
