// The rate and length of compressed audio, which Mediabunny reads from its container.

import * as media from "./node_modules/mediabunny/dist/bundles/mediabunny.min.mjs";

const { ADTS, FLAC, MATROSKA, MP3, MP4, OGG, QTFF, WEBM } = media;
const FORMATS = [MP4, QTFF, MATROSKA, WEBM, OGG, FLAC, MP3, ADTS];
const OPUS_RATE = 48000;

/** `{ sampleRate, seconds, leastSeconds }`. A file that decodes to less than the last is cut. */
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
      sampleRate: await decodedRate(track, format),
      seconds: stated ?? (await track.computeDuration()),
      leastSeconds: isAlone ? leastSeconds(format, stated ?? 0) : 0,
    };
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Error("This file is cut short or damaged. Save or copy it again.", { cause: error });
  } finally {
    input.dispose();
  }
}

class Refusal extends Error {}

/** FLAC states its exact length. MP3 and ADTS may only estimate; the others include padding. */
function leastSeconds(format, stated) {
  if (format === FLAC) return stated;
  return [MP3, ADTS].includes(format) ? 0 : 0.98 * stated - 0.25;
}

async function decodedRate(track, format) {
  const codec = await track.getCodec();
  if (codec === "opus") {
    if (format === OGG) await checkOggOpus(track);
    return OPUS_RATE;
  }
  if (codec === "aac" && (await track.canDecode())) {
    // The first frame knows better than the header, which may give HE-AAC half its rate.
    for await (const frame of new media.AudioSampleSink(track).samples()) {
      frame.close();
      return frame.sampleRate;
    }
  }
  return track.getSampleRate();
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
