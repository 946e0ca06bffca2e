// Compressed audio: its rate and length, which Mediabunny reads from its container, and its
// samples where Web Audio would give others than the command does.

import { viewOf } from "./bytes.js";
import { checkAdts, checkMp4, checkOgg } from "./framing.js";
import { checkMatroska, paddingSeconds } from "./matroska.js";
import { checkMp3, nameKnownEncoder } from "./mp3.js";
import * as media from "./node_modules/mediabunny/dist/bundles/mediabunny.min.mjs";
import { Refusal, cutShort, joined } from "./refusals.js";
import { range } from "./vectors.js";

const { ADTS, FLAC, MATROSKA, MP3, MP4, OGG, QTFF, WEBM } = media;
const CHECKS = new Map([
  [MP4, checkMp4],
  [QTFF, checkMp4],
  [MATROSKA, checkMatroska],
  [WEBM, checkMatroska],
  [OGG, checkOgg],
  [FLAC, null], // It states its exact length.
  [MP3, checkMp3],
  [ADTS, checkAdts],
]);
const OPUS_RATE = 48000;
const MATROSKA_TICK = 0.001; // Its times are rounded to this.

// In seconds, as in src/speechzoo/audio/media.py:
const JITTER = 0.1; // A frame whose timestamp is this near the end of the last follows it directly.
const PRIMING = 0.025; // A track that starts this soon after the picture starts with it.
const LONGEST_OVERLAP = 0.5;

/**
 * `{ sampleRate, seconds, leastSeconds, read }`. A file that decodes to less than `leastSeconds`
 * is cut short. `read()` gives the channels, and is null where Web Audio should decode them.
 */
export async function parseContainer(bytes) {
  const formats = [...CHECKS.keys()];
  const input = new media.Input({ source: new media.BufferSource(bytes), formats });
  try {
    if (!(await input.canRead())) {
      throw new Refusal("This is not a WAV, FLAC, MP3, Ogg, M4A or WebM file. Convert it to WAV.");
    }
    const format = await input.getFormat();
    CHECKS.get(format)?.(bytes);
    const track = await defaultTrack(input);
    const stated = await track.getDurationFromMetadata();
    const isAlone = (await input.getTracks()).length === 1; // Else the length may be a video's.
    return {
      ...(await chooseDecoder(track, format, bytes)),
      seconds: stated ?? (await track.computeDuration()),
      leastSeconds: isAlone ? leastSeconds(format, stated ?? 0) : 0,
    };
  } catch (error) {
    refuse(error);
  }
}

export function channelsOf(audioBuffer) {
  return range(0, audioBuffer.numberOfChannels).map((id) => audioBuffer.getChannelData(id));
}

function refuse(error) {
  throw error instanceof Refusal ? error : cutShort(error);
}

async function defaultTrack(input) {
  const tracks = await input.getAudioTracks();
  if (!tracks.length) throw new Refusal("This file has no audio track, or is cut short.");
  const dispositions = await Promise.all(tracks.map((track) => track.getDisposition()));
  return tracks.find((_, index) => dispositions[index].default) ?? tracks[0];
}

/** FLAC states its exact length. MP3 and ADTS may only estimate; the others include padding. */
function leastSeconds(format, stated) {
  if (format === FLAC) return stated;
  return [MP3, ADTS].includes(format) ? 0 : 0.98 * stated - 0.25;
}

/** `{ sampleRate, read }` */
async function chooseDecoder(track, format, bytes) {
  const codec = await track.getCodec();
  if (codec === "opus" && format === OGG) {
    await checkOggOpus(track);
    return { sampleRate: OPUS_RATE, read: null };
  }
  if (["aac", "opus"].includes(codec) && (await track.canDecode())) {
    const sampleRate = await firstFramesRate(track);
    const padding = [WEBM, MATROSKA].includes(format) ? paddingSeconds(bytes) : 0;
    return { sampleRate, read: () => decodeFrames(track, sampleRate, padding).catch(refuse) };
  }
  if (codec === "opus") {
    throw new Refusal("This browser cannot decode Opus exactly here. Convert the file to WAV.");
  }
  if ((await track.input.getAudioTracks()).length > 1) {
    throw new Refusal("This browser cannot choose among the file's sound tracks. Save one as WAV.");
  }
  if (format === MP3) nameKnownEncoder(bytes);
  return { sampleRate: await track.getSampleRate(), read: null };
}

/** It knows better than the header, which may give HE-AAC half its rate. */
async function firstFramesRate(track) {
  for await (const frame of new media.AudioSampleSink(track).samples()) {
    frame.close();
    return frame.sampleRate;
  }
  throw new Error("The track has no frames.");
}

/** By WebCodecs, and on a player's clock: silent before the track starts, and in its gaps. */
async function decodeFrames(track, rate, padding) {
  const frames = await Array.fromAsync(new media.AudioSampleSink(track).samples(), (frame) => {
    const decoded = { timestamp: frame.timestamp, channels: channelsOf(frame.toAudioBuffer()) };
    frame.close();
    return decoded;
  });
  // Decoders count on through a gap, so only the packets show it.
  const packets = await Array.fromAsync(new media.EncodedPacketSink(track).packets());
  const stamps = packets.slice(-frames.length).map(({ timestamp }) => timestamp);

  let end = firstPosition(frames[0], rate, Math.max(0, await track.input.getFirstTimestamp()));
  const origin = frames[0].timestamp - end / rate;
  const placed = frames.map(({ channels }, index) => {
    const stamped = Math.round((stamps[index] - origin) * rate);
    if (stamped < end - LONGEST_OVERLAP * rate) throw joined();
    const start = Math.abs(stamped - end) > JITTER * rate ? stamped : end;
    end = start + channels[0].length;
    return { start, channels };
  });
  return frames[0].channels.map((_, id) => {
    const samples = new Float32Array(end);
    for (const { start, channels } of placed) {
      samples.set(channels[id].subarray(Math.max(0, -start), end - start), Math.max(0, start));
    }
    return samples.subarray(0, end - Math.round(padding * rate));
  });
}

/** The sample at which the first frame is played. Before 0 lies the encoder's lead-in. */
function firstPosition({ timestamp, channels: [{ length }] }, rate, pictureStart) {
  if (timestamp - pictureStart > PRIMING) return Math.round((timestamp - pictureStart) * rate);
  const leadIn = Math.max(0, Math.round(-timestamp * rate));
  const wholeFrames = length * Math.round(leadIn / length);
  return Math.abs(leadIn - wholeFrames) <= MATROSKA_TICK * rate ? -wholeFrames : -leadIn;
}

/** The command decodes an Ogg Opus file at the rate that it was made from, which no browser can. */
async function checkOggOpus(track) {
  const { description: head } = await track.getDecoderConfig();
  const rate = viewOf(head).getUint32(12, true);
  if (rate <= OPUS_RATE / 2) {
    throw new Refusal(
      `Browsers decode this ${rate} Hz Opus file at 48 kHz, which changes its scores. ` +
        "Convert it to WAV.",
    );
  }
}
