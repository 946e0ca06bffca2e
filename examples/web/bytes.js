// Reading the headers in a Uint8Array.

export const viewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);

/** Whether `text` stands at this offset. */
export function hasText(bytes, offset, text) {
  return [...text].every((letter, index) => bytes[offset + index] === letter.charCodeAt(0));
}
