// The rate and length of compressed audio, which Mediabunny reads from its container.

import * as media from "./node_modules/mediabunny/dist/bundles/mediabunny.min.mjs";
import { toMono } from "./mono.js";

const { ADTS, FLAC, MATROSKA, MP3, MP4, OGG, QTFF, WEBM } = media;
const FORMATS = [MP4, QTFF, MATROSKA, WEBM, OGG, FLAC, MP3, ADTS];
const OPUS_RATE = 48000;

/**
 * `{ sampleRate, seconds, leastSeconds, read }`. A file that decodes to less than `leastSeconds`
 * is cut short. `read()` gives mono samples, and is null where Web Audio should decode them.
 */
export async function describe(bytes) {
  const input = new media.Input({ source: new media.BufferSource(bytes), formats: FORMATS });
  try {
    if (!(await input.canRead())) {
      throw new Refusal("This is not a WAV, FLAC, MP3, Ogg, M4A or WebM file. Convert it to WAV.");
    }
    const [track] = await input.getAudioTracks();
    if (!track) throw new Refusal("This file has no audio track, or is cut short.");
    const format = await input.getFormat();
    const stated = await track.getDurationFromMetadata();
    const isAlone = (await input.getTracks()).length === 1; // Else the length may be a video's.
    return {
      ...(await chooseDecoder(track, format, stated)),
      seconds: stated ?? (await track.computeDuration()),
      leastSeconds: isAlone ? leastSeconds(format, stated ?? 0) : 0,
    };
  } catch (error) {
    if (error instanceof Refusal) throw error;
    damaged(error);
  }
}

function damaged(cause) {
  throw new Error("This file is cut short or damaged. Save or copy it again.", { cause });
}

class Refusal extends Error {}

/** FLAC states its exact length. MP3 and ADTS may only estimate; the others include padding. */
function leastSeconds(format, stated) {
  if (format === FLAC) return stated;
  return [MP3, ADTS].includes(format) ? 0 : 0.98 * stated - 0.25;
}

/** `{ sampleRate, read }`. For two codecs, Web Audio would trim other samples than Python does. */
async function chooseDecoder(track, format, stated) {
  const codec = await track.getCodec();
  if (codec === "opus" && format === OGG) await checkOggOpus(track);
  const isWebmOpus = codec === "opus" && [WEBM, MATROSKA].includes(format);
  if (codec === "aac" && (await track.canDecode())) {
    const sampleRate = await firstFramesRate(track);
    const leadIn = Math.max(0, Math.round(-(await track.getFirstTimestamp()) * sampleRate));
    return { sampleRate, read: () => decodeFrames(track, leadIn) };
  }
  if (isWebmOpus && (await track.canDecode())) {
    // The decoder drops the lead-in itself. A live recording states no length.
    const end = stated ? Math.round(stated * OPUS_RATE) : undefined;
    return { sampleRate: OPUS_RATE, read: () => decodeFrames(track, 0, end) };
  }
  return { sampleRate: codec === "opus" ? OPUS_RATE : await track.getSampleRate(), read: null };
}

/** It knows better than the header, which may give HE-AAC half its rate. */
async function firstFramesRate(track) {
  for await (const frame of new media.AudioSampleSink(track).samples()) {
    frame.close();
    return frame.sampleRate;
  }
  throw new Error("The track has no frames.");
}

/** The mono samples from `start` to `end`, by WebCodecs. */
async function decodeFrames(track, start, end) {
  const parts = [];
  try {
    for await (const frame of new media.AudioSampleSink(track).samples()) {
      parts.push(toMono(frame.toAudioBuffer()));
      frame.close();
    }
  } catch (error) {
    damaged(error);
  }
  return new Float32Array(await new Blob(parts).arrayBuffer()).slice(start, end);
}

/** Python decodes an Ogg Opus file at the rate that it was made from, which no browser can. */
async function checkOggOpus(track) {
  const { description: head } = await track.getDecoderConfig();
  const rate = new DataView(head.buffer, head.byteOffset).getUint32(12, true);
  if (rate <= OPUS_RATE / 2) {
    throw new Refusal(
      `Browsers decode this ${rate} Hz Opus file at 48 kHz, which changes its scores. ` +
        "Convert it to WAV.",
    );
  }
}
