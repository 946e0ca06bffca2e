// Audio files to samples at the file's own rate.
//
// Web Audio resamples whatever it decodes to the rate of its context, which changes the
// scores, and never tells the rate that the file had. So the rate is read from the container
// first, and the context is made to match. A format whose rate cannot be read is refused.

import { checksumOf } from "./bytes.js";
import { channelsOf, parseContainer } from "./containers.js";
import { cutShort } from "./refusals.js";
import { parseWav } from "./wav.js";

const LARGEST_FILE = 2 ** 30;

/** Decode a Blob of at most `maxSeconds` to `{ channels, sampleRate, checksum }`. */
export async function readAudio(file, maxSeconds) {
  if (file.size > LARGEST_FILE) throw new Error("This file is over 1 GB. Cut it into clips.");
  const bytes = new Uint8Array(await file.arrayBuffer());
  if (!bytes.length) throw new Error("This file is empty.");
  const checksum = checksumOf(bytes); // now, since decoding takes the bytes away
  const checkLength = (seconds) => {
    if (seconds > maxSeconds) {
      throw new Error(`This is longer than the model's limit of ${maxSeconds} s. Cut it up.`);
    }
  };

  const header = parseWav(bytes) ?? (await parseContainer(bytes));
  const { sampleRate, seconds, read, leastSeconds = 0 } = header;
  checkLength(seconds);
  const channels = await (read ? read() : decode(bytes, sampleRate));
  checkLength(channels[0].length / sampleRate);
  if (channels[0].length < Math.round(leastSeconds * sampleRate)) throw cutShort();
  return { channels, sampleRate, checksum };
}

async function decode(bytes, sampleRate) {
  let audio;
  try {
    audio = await new OfflineAudioContext(1, 1, sampleRate).decodeAudioData(bytes.buffer);
  } catch {
    throw new Error("This browser cannot decode the file. If it plays, convert it to PCM WAV.");
  }
  return channelsOf(audio);
}
