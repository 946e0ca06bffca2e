// What Mediabunny does not tell of a Matroska or WebM file, given as a Uint8Array.

import { cutShort, joined } from "./refusals.js";

const HEADER = 0x1a45dfa3;
const SEGMENT = 0x18538067;
const CLUSTER = 0x1f43b675;
const BLOCK_GROUP = 0xa0;
const DISCARD_PADDING = 0x75a2;

export function checkMatroska(bytes) {
  for (const { id, start, end } of elements(bytes)) {
    if (id === HEADER && start > 12) throw joined();
    // A live recording states no size, and so cannot be told from one that is cut short.
    if (id === SEGMENT && Number.isFinite(end) && end > bytes.length) throw cutShort();
  }
}

/** The seconds with which an encoder filled up its last frame. */
export function paddingSeconds(bytes) {
  const last = [...elements(bytes)].findLast(({ id }) => id === DISCARD_PADDING);
  return last ? bigEndian(bytes.subarray(last.start, last.end)) / 1e9 : 0;
}

/** Each element's id and where its content lies, down to those beside a block. */
function* elements(bytes) {
  for (let at = 0; bytes[at];) {
    const id = field(bytes, at);
    const size = field(bytes, at + id.length);
    if (!size[0]) return;
    const start = at + id.length + size.length;
    const element = { id: bigEndian(id), start, end: start + statedSize(size) };
    yield element;
    at = [SEGMENT, CLUSTER, BLOCK_GROUP].includes(element.id) ? start : element.end;
  }
}

/** An id or a size takes a byte, and one more for each zero bit at its start. */
const field = (bytes, at) => bytes.subarray(at, at + Math.clz32(bytes[at]) - 23);

function statedSize([first, ...rest]) {
  const mask = 0x7f >> rest.length;
  const isUnknown = (first & mask) === mask && rest.every((byte) => byte === 0xff);
  return isUnknown ? Infinity : bigEndian([first & mask, ...rest]);
}

const bigEndian = (bytes) => bytes.reduce((high, low) => 256 * high + low, 0);
