/** The average of an AudioBuffer's channels. */
export function toMono(audio) {
  const sums = new Float32Array(audio.length);
  for (let channel = 0; channel < audio.numberOfChannels; channel++) {
    audio.getChannelData(channel).forEach((value, index) => (sums[index] += value));
  }
  return sums.map((sum) => sum / audio.numberOfChannels);
}
