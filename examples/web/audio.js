// Audio files to mono samples at the file's own rate.
//
// Web Audio resamples whatever it decodes to the rate of its context, which changes NISQA's
// scores, and never tells the rate that the file had. So the rate is read from the header first,
// and the context is made to match. A format whose rate cannot be read is refused.

import { hasText, parseWav } from "./wav.js";

const LARGEST_FILE = 2 ** 30;
const MPEG_SEARCH = 2 ** 16;
const MPEG_RATES = { 3: [44100, 48000, 32000], 2: [22050, 24000, 16000], 0: [11025, 12000, 8000] };
const MPEG1_KILOBITS = [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
const MPEG2_KILOBITS = [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];

/** Decode a File of at most `maxSeconds` to `{ samples, sampleRate }`. */
export async function readAudio(file, maxSeconds) {
  if (file.size === 0) throw new Error("This file is empty.");
  if (file.size > LARGEST_FILE) throw new Error("This file is over 1 GB. Cut it into clips.");
  const bytes = new Uint8Array(await file.arrayBuffer());
  const header = parseWav(bytes) ?? parseCompressed(bytes.subarray(afterTags(bytes)));
  if (!header) throw new Error("This is not a WAV, FLAC, MP3 or Ogg file. Convert it to WAV.");

  const checkLength = (seconds) => {
    if (seconds > maxSeconds) {
      throw new Error(`This is longer than the model's limit of ${maxSeconds} s. Cut it up.`);
    }
  };
  const { sampleRate, seconds, read } = header;
  checkLength(seconds);
  const samples = read ? read() : await decode(bytes, sampleRate);
  checkLength(samples.length / sampleRate);
  if (samples.length < Math.round(header.exactSeconds * sampleRate)) {
    throw new Error("This file is cut short. Save or copy it again.");
  }
  return { samples, sampleRate };
}

async function decode(bytes, sampleRate) {
  let audio;
  try {
    audio = await new OfflineAudioContext(1, 1, sampleRate).decodeAudioData(bytes.buffer);
  } catch {
    throw new Error("This browser cannot decode the file. If it plays, convert it to PCM WAV.");
  }
  const mono = new Float32Array(audio.length);
  for (let channel = 0; channel < audio.numberOfChannels; channel++) {
    audio.getChannelData(channel).forEach((value, index) => (mono[index] += value));
  }
  return mono.map((sum) => sum / audio.numberOfChannels);
}

/** The offset after any ID3 tags, whose pictures may look like anything. */
function afterTags(bytes) {
  let at = 0;
  while (hasText(bytes, at, "ID3")) {
    const size = bytes.subarray(at + 6, at + 10).reduce((sum, byte) => sum * 128 + byte, 0);
    at += size + (bytes[at + 5] & 0x10 ? 20 : 10);
  }
  return at;
}

function parseCompressed(bytes) {
  if (bytes.length < 64) return null;
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  if (hasText(bytes, 0, "fLaC")) {
    const sampleRate = view.getUint32(18) >>> 12;
    const seconds = Number(view.getBigUint64(18) % 2n ** 36n) / sampleRate;
    return { sampleRate, seconds, exactSeconds: seconds };
  }
  if (hasText(bytes, 0, "OggS")) {
    const packet = 27 + bytes[26];
    if (packet + 16 > bytes.length) return null;
    const stated = view.getUint32(packet + 12, true);
    if (hasText(bytes, packet, "\x01vorbis")) return { sampleRate: stated };
    if (!hasText(bytes, packet, "OpusHead")) return null;
    if (stated > 24000) return { sampleRate: 48000 };
    throw new Error(
      `Browsers decode this ${stated} Hz Opus file at 48 kHz, which changes its scores. ` +
        "Convert it to WAV.",
    );
  }
  return hasText(bytes, 4, "ftyp") ? null : parseMpeg(bytes);
}

/** Chance bytes can pass for one MP3 frame, but not for three in a row. */
function parseMpeg(bytes) {
  for (let at = 0; at < Math.min(bytes.length, MPEG_SEARCH); at++) {
    const first = mpegFrame(bytes, at);
    let frames = 0;
    for (let frame = first; frame && frame.sampleRate === first.sampleRate; frames++) {
      frame = mpegFrame(bytes, frame.end);
    }
    if (frames >= 3) {
      // Up to four frames are a header and the encoder's padding.
      return { sampleRate: first.sampleRate, seconds: (frames - 4) * first.seconds };
    }
  }
  return null;
}

function mpegFrame(bytes, at) {
  if (bytes[at] !== 0xff || (bytes[at + 1] & 0xe6) !== 0xe2) return null;
  const version = (bytes[at + 1] >> 3) & 3;
  const sampleRate = MPEG_RATES[version]?.[(bytes[at + 2] >> 2) & 3];
  const kilobits = (version === 3 ? MPEG1_KILOBITS : MPEG2_KILOBITS)[(bytes[at + 2] >> 4) - 1];
  if (!sampleRate || !kilobits) return null;
  const samples = version === 3 ? 1152 : 576;
  const size = Math.floor((samples * kilobits * 125) / sampleRate) + ((bytes[at + 2] >> 1) & 1);
  return { sampleRate, seconds: samples / sampleRate, end: at + size };
}
