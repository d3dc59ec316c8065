// Says whether what is on the screen is live. It is stale for as long as anything casts a doubt.

import { cluster } from "./cluster.js";

const indicator = document.getElementById("connection");
/** In the order in which they are told: a cause before its effects. */
const DOUBTS = {
  gone: "no controller",
  silent: "the controller is silent",
  etcd: "the controller has lost etcd",
  kubernetes: "the controller has lost the API server",
  behind: "waiting for an answer",
};
const raised = new Set();

export function doubt(name, isRaised = true) {
  raised[isRaised ? "add" : "delete"](name);
  tellFreshness();
}

export function isDoubted(name) {
  return raised.has(name);
}

/** Returns a function that settles the doubt. It is raised again `ms` after the last call. */
export function doubtUnlessRenewed(name, ms) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(doubt, ms, name);
    doubt(name, false);
  };
}

function tellFreshness() {
  const [state, words] = freshness();
  indicator.className = `state ${state}`;
  if (indicator.textContent !== words) indicator.textContent = words;
}

function freshness() {
  if (document.hidden) return ["off", "paused"];
  const cause = Object.keys(DOUBTS).find(isDoubted);
  if (cause) return ["bad", `stale · ${DOUBTS[cause]}`];
  if (cluster.revision === null) return ["off", "connecting"];
  return ["good", `live · revision ${cluster.revision}`];
}
