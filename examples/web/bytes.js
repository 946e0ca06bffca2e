// Reading a file that is held in a Uint8Array.

export const viewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);

/** Whether `text` stands at this offset. */
export function hasText(bytes, offset, text) {
  return [...text].every((letter, index) => bytes[offset + index] === letter.charCodeAt(0));
}

/** FNV-1a. Browsers offer their own hashes only on HTTPS. */
export function checksumOf(bytes) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < bytes.length; at++) hash = Math.imul(hash ^ bytes[at], 0x01000193);
  return (hash >>> 0).toString(16);
}
