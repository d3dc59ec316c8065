// Keeps the copy of the cluster up to date, through restarts of the controller.

import { get, lines, request } from "./api.js";
import { update } from "./cluster.js";
import { doubt, doubtUnlessRenewed, isDoubted } from "./freshness.js";

const RETRY_MS = 1000;
/** Ten heartbeats. A connection that a sleeping laptop has lost ends in no other way. */
const SILENCE_MS = 20_000;
/** Two heartbeats, and some slack. */
const hear = doubtUnlessRenewed("silent", 5000);

let connection;

export async function watch(changed) {
  awaitSource();
  for (;;) {
    if (!document.hidden) {
      await follow(changed).catch((error) => console.info("the watch ended:", error));
      doubt("gone");
    }
    await rest();
  }
}

/** With no `since`, as the controller now at this address may hold another cluster. */
async function follow(changed) {
  const own = (connection = new AbortController());
  const giveUpLater = () => setTimeout(() => own.abort(), SILENCE_MS);
  let silence = giveUpLater();
  const heard = () => {
    hear();
    clearTimeout(silence);
    silence = giveUpLater();
  };
  for await (const line of lines(await request("watch", {}, own.signal), heard)) {
    update(line);
    doubt("gone", false);
    changed();
  }
}

/** Only a new reply tells that etcd or the API server is back, and some views ask for nothing. */
async function awaitSource() {
  for (;;) {
    const isLost = isDoubted("etcd") || isDoubted("kubernetes");
    if (isLost && !document.hidden) await get("connection").catch(() => {});
    await rest();
  }
}

function rest() {
  return new Promise((resolve) => setTimeout(resolve, RETRY_MS));
}

// A browser opens six connections to a host at most, so a hidden tab gives its own back.
document.addEventListener("visibilitychange", () => document.hidden && connection?.abort());
