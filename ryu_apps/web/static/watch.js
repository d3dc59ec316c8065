// Keeps the copy of the cluster up to date, through restarts of the controller.

import { lines, request } from "./api.js";
import { cluster, update } from "./cluster.js";

const RETRY_MS = 1000;
/** Ten heartbeats. A connection that a sleeping laptop has lost ends in no other way. */
const SILENCE_MS = 20_000;
const indicator = document.getElementById("connection");

let connection;

export async function watch(changed) {
  for (;;) {
    if (!document.hidden) {
      await follow(changed).catch((error) => console.info("the watch ended:", error));
      tell(...(document.hidden ? ["off", "paused"] : ["bad", "no controller · retrying"]));
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** With no `since`, as the controller now at this address may hold another cluster. */
async function follow(changed) {
  const own = (connection = new AbortController());
  let silence;
  const heard = () => {
    clearTimeout(silence);
    silence = setTimeout(() => own.abort(), SILENCE_MS);
  };
  for await (const line of lines(await request("watch", {}, own.signal), heard)) {
    update(line);
    tell("good", `live · revision ${cluster.revision}`);
    changed();
  }
}

function tell(state, words) {
  indicator.className = `state ${state}`;
  indicator.textContent = words;
}

// A browser opens six connections to a host at most, so a hidden tab gives its own back.
document.addEventListener("visibilitychange", () => document.hidden && connection?.abort());
