// The page's tabs share one storage, so each tells the others what it changes. Each has its own
// selected model and its own order of the rows.

import { changesTo } from "./changes.js";
import { adopt } from "./state.js";

export function keepInStep(store) {
  const others = new BroadcastChannel("speechzoo");
  others.onmessage = ({ data }) => store.apply(adopt, data);
  store.follow((state, before, change) => {
    const isShared = ["bundles", "clips", "paused"].some((name) => state[name] !== before[name]);
    if (change === adopt || !isShared) return;
    others.postMessage({
      bundles: changesTo(before.bundles, state.bundles),
      clips: changesTo(before.clips, state.clips),
      paused: state.paused === before.paused ? null : state.paused,
    });
  });
}
