// WAV files, read sample for sample as libsndfile reads them. Works in browsers and in Node.

import { hasText, viewOf } from "./bytes.js";
import { cutShort } from "./refusals.js";

const PCM = 1;
const FLOAT = 3;
const EXTENSIBLE = 0xfffe;
const UNKNOWN_SIZE = 0x7fff0000; // or more: what programs state when they write into a pipe

const READERS = {
  [`${PCM}/8`]: (view, at) => (view.getUint8(at) - 128) / 2 ** 7,
  [`${PCM}/16`]: (view, at) => view.getInt16(at, true) / 2 ** 15,
  [`${PCM}/24`]: (view, at) => (view.getInt32(at - 1, true) >> 8) / 2 ** 23,
  [`${PCM}/32`]: (view, at) => view.getInt32(at, true) / 2 ** 31,
  [`${FLOAT}/32`]: (view, at) => view.getFloat32(at, true),
  [`${FLOAT}/64`]: (view, at) => view.getFloat64(at, true),
};

/**
 * Parse a Uint8Array as `{ sampleRate, seconds, read }`, or give null if it is not a WAV file.
 * `read()` gives a Float32Array for each channel. It is null if the samples are compressed.
 */
export function parseWav(bytes) {
  if (!["RIFF", "RF64"].some((id) => hasText(bytes, 0, id)) || !hasText(bytes, 8, "WAVE")) {
    return null;
  }
  const view = viewOf(bytes);
  let format = null;
  let largeSize = null; // RF64 states the size of its data ahead of the chunk
  for (let at = 12; at + 8 <= bytes.length;) {
    const start = at + 8;
    const left = bytes.length - start;
    let size = view.getUint32(at + 4, true);
    if (hasText(bytes, at, "data") && format) {
      if (largeSize) size = largeSize;
      else if (size === 0 || size >= UNKNOWN_SIZE) size = left;
      if (size > left) break;
      return describe(view, format, start, size);
    }
    if (size >= 16 && size <= left) {
      if (hasText(bytes, at, "fmt ")) format = parseFormat(view, start, size);
      if (hasText(bytes, at, "ds64")) largeSize = Number(view.getBigUint64(start + 8, true));
    }
    at = start + size + (size % 2);
  }
  throw cutShort();
}

function parseFormat(view, at, size) {
  const short = (offset) => view.getUint16(at + offset, true);
  const format = {
    encoding: short(0) === EXTENSIBLE && size >= 26 ? short(24) : short(0),
    channels: short(2),
    sampleRate: view.getUint32(at + 4, true),
    bytesPerSecond: view.getUint32(at + 8, true),
    width: Math.ceil(short(14) / 8),
  };
  return format.channels && format.sampleRate ? format : null;
}

function describe(view, { encoding, channels, sampleRate, bytesPerSecond, width }, start, size) {
  const reader = READERS[`${encoding}/${8 * width}`];
  if (!reader) return { sampleRate, seconds: size / bytesPerSecond, read: null };
  const length = Math.floor(size / (channels * width));
  const readChannel = (_, channel) =>
    new Float32Array(length).map((_, at) =>
      reader(view, start + (at * channels + channel) * width),
    );
  const read = () => Array.from({ length: channels }, readChannel);
  return { sampleRate, seconds: length / sampleRate, read };
}
