// The errors about a file that more than one reader throws.

/** Its message is for the user. */
export class Refusal extends Error {}

export const cutShort = (cause) =>
  new Refusal("This file is cut short or damaged. Save or copy it again.", { cause });

export const joined = () =>
  new Refusal("This is several recordings joined end to end. Add its parts, or convert it to WAV.");
