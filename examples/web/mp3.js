// Just enough of MP3's framing to tell a file that is cut short or joined, in a Uint8Array.

import { hasText, viewOf } from "./bytes.js";
import { cutShort, joined } from "./refusals.js";

const XING_HEADER = 120; // bytes
const MISCOUNTED_BYTES = 128;
const MPEG1_KILOBITS = [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
const MPEG2_KILOBITS = [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];
const RATE_DIVISORS = [4, NaN, 2, 1]; // MPEG 2.5, 2 and 1, by the header's version bits

export function checkMp3(bytes) {
  const first = nextMp3Run(bytes, 0);
  const stated = first && statedMp3Size(bytes, first);
  if (stated) {
    const end = first.start + stated;
    if (end - (first.end - first.start) > bytes.length + MISCOUNTED_BYTES) throw cutShort();
    if (nextMp3Run(bytes, end)) throw joined();
    return;
  }
  for (
    let frame = first;
    frame;
    frame = mp3Frame(bytes, frame.end) ?? nextMp3Run(bytes, frame.end)
  ) {
    if (frame.sampleRate !== first.sampleRate) throw joined();
    if (frame.end > bytes.length) throw cutShort();
  }
}

/** Firefox trims the encoder's delay and padding only if it knows the encoder's name. */
export function nameKnownEncoder(bytes) {
  const first = nextMp3Run(bytes, 0);
  if (!first || !hasText(bytes, first.payload + XING_HEADER, "Lavf")) return;
  bytes.set(new TextEncoder().encode("Lavc"), first.payload + XING_HEADER);
}

/** The Layer III frame at `start`, if there is one. `payload` follows its side information. */
function mp3Frame(bytes, start) {
  const [sync, kind, rates, mode] = bytes.subarray(start, start + 4);
  if (sync !== 0xff || (kind & 0xe6) !== 0xe2 || mode === undefined) return null;
  const version = (kind >> 3) & 3;
  const [isMpeg1, isMono] = [version === 3, mode >> 6 === 3];
  const sampleRate = [44100, 48000, 32000][(rates >> 2) & 3] / RATE_DIVISORS[version];
  const kilobits = (isMpeg1 ? MPEG1_KILOBITS : MPEG2_KILOBITS)[(rates >> 4) - 1];
  if (!sampleRate || !kilobits) return null;
  const samples = isMpeg1 ? 1152 : 576;
  const size = Math.floor((samples * kilobits * 125) / sampleRate) + ((rates >> 1) & 1);
  const sideInformation = isMpeg1 ? (isMono ? 17 : 32) : isMono ? 9 : 17;
  return { start, end: start + size, payload: start + 4 + sideInformation, sampleRate };
}

/** The next frame that three more follow back to back, which chance bytes do not manage. */
function nextMp3Run(bytes, from) {
  const following = (frame) => frame && mp3Frame(bytes, frame.end);
  for (let at = afterTags(bytes, from); (at = bytes.indexOf(0xff, at)) >= 0; at++) {
    const frame = mp3Frame(bytes, at);
    if (following(following(following(frame)))) return frame;
  }
  return null;
}

/** The bytes of the stream by its Xing header, or 0 if it states none. */
function statedMp3Size(bytes, { payload }) {
  if (!["Xing", "Info"].some((tag) => hasText(bytes, payload, tag))) return 0;
  const [hasFrames, hasBytes] = [bytes[payload + 7] & 1, bytes[payload + 7] & 2];
  return hasBytes ? viewOf(bytes).getUint32(payload + (hasFrames ? 12 : 8)) : 0;
}

/** The offset after any ID3v2 tags at `at`. */
export function afterTags(bytes, at) {
  while (hasText(bytes, at, "ID3")) {
    const size = bytes
      .subarray(at + 6, at + 10)
      .reduce((high, low) => (high << 7) | (low & 0x7f), 0);
    const hasFooter = bytes[at + 5] & 0x10;
    at += 10 + size + (hasFooter ? 10 : 0);
  }
  return at;
}
