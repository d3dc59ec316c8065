// Keeps the copy of the cluster up to date, through restarts of the controller.

import { lines, request } from "./api.js";
import { cluster, update } from "./cluster.js";

const RETRY_MS = 1000;
const indicator = document.getElementById("connection");

export async function watch(changed) {
  for (;;) {
    while (document.hidden) await new Promise((resolve) => onVisibilityChange(resolve));
    // A browser opens six connections to a host at most, so a hidden tab gives its own back.
    const hiding = new AbortController();
    onVisibilityChange(() => hiding.abort(), hiding.signal);
    try {
      // With no `since`: the next controller at this address may hold another cluster.
      for await (const line of lines(await request("watch", {}, hiding.signal))) {
        update(line);
        tell("good", `live · revision ${cluster.revision}`);
        changed();
      }
    } catch (error) {
      if (hiding.signal.aborted) continue;
      console.info("the watch ended:", error);
    }
    hiding.abort();
    tell("bad", "no controller · retrying");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function onVisibilityChange(listener, signal) {
  document.addEventListener("visibilitychange", listener, { once: true, signal });
}

function tell(state, words) {
  indicator.className = `state ${state}`;
  indicator.textContent = words;
}
