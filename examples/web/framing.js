// What browsers and Mediabunny pass over in silence: a file that ends in the middle of a frame,
// page or box, or that is several files joined. Each function takes the file as a Uint8Array.

import { hasText, viewOf } from "./bytes.js";
import { afterTags } from "./mp3.js";
import { cutShort, joined } from "./refusals.js";

const OGG_HEADER = 27;
const OGG_FIRST_PAGE = 0x02;
const ADTS_HEADER = 7;

export function checkOgg(bytes) {
  let hasGoneOn = false; // Streams that play together all begin before any goes on.
  for (let at = 0; hasText(bytes, at, "OggS");) {
    const isFirstPage = bytes[at + 5] & OGG_FIRST_PAGE;
    if (isFirstPage && hasGoneOn) throw joined();
    hasGoneOn ||= !isFirstPage;
    const count = bytes[at + OGG_HEADER - 1] ?? 0;
    const segments = bytes.subarray(at + OGG_HEADER, at + OGG_HEADER + count);
    at += segments.reduce((size, segment) => size + segment, OGG_HEADER + count);
    if (at > bytes.length) throw cutShort();
  }
}

export function checkMp4(bytes) {
  const view = viewOf(bytes);
  for (let at = 0; at + 16 <= bytes.length;) {
    if (at && hasText(bytes, at + 4, "ftyp")) throw joined();
    const size = view.getUint32(at) === 1 ? Number(view.getBigUint64(at + 8)) : view.getUint32(at);
    if (size < 8) return; // Zero means to the end of the file.
    const holdsSound = ["mdat", "moof"].some((tag) => hasText(bytes, at + 4, tag));
    at += size;
    if (holdsSound && at > bytes.length) throw cutShort();
  }
}

export function checkAdts(bytes) {
  let at = afterTags(bytes, 0);
  while (bytes[at] === 0xff && bytes[at + 1] >> 4 === 0xf) {
    const size = ((bytes[at + 3] & 3) << 11) | (bytes[at + 4] << 3) | (bytes[at + 5] >> 5);
    if (at + Math.max(size, ADTS_HEADER) > bytes.length) throw cutShort();
    at = afterTags(bytes, at + Math.max(size, ADTS_HEADER));
  }
}
