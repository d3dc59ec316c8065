// Reading from the controller, and asking it about pasted text. Neither changes anything.

import { queryString } from "./address.js";
import { doubt } from "./freshness.js";
import { askForToken, credentials } from "./token.js";

const PATIENCE_MS = 10_000;
/** For calls that the controller goes on working at, whoever has stopped waiting. */
export const LONG_PATIENCE_MS = 120_000;

/** Why a request has no answer, in words for the user. */
export class Problem extends Error {
  /** Whether the question itself is at fault, so that asking again would not help. */
  isLasting = false;
}

export async function request(path, query = {}, signal = null, body = null) {
  const response = await fetch(`v1/${path}${queryString(query)}`, {
    method: body === null ? "GET" : "POST",
    headers: credentials(),
    body,
    signal,
  }).catch(unanswered);
  const lost = response.headers.get("Ryushift-Stale");
  doubt("kubernetes", lost === "kubernetes");
  doubt("etcd", lost !== null && lost !== "kubernetes");
  if (response.status === 401 || response.status === 403) {
    await askForToken();
    return request(path, query, signal, body);
  }
  if (response.ok) return response;
  const problem = new Problem((await response.json().catch(unanswered)).detail);
  problem.isLasting = response.status !== 429 && response.status < 500;
  throw problem;
}

/** A request that hangs is made again, with twice the patience. */
export async function get(path, query, patience = PATIENCE_MS) {
  const signal = AbortSignal.timeout(patience);
  try {
    return await (await request(path, query, signal)).json().catch(unanswered);
  } catch (error) {
    if (signal.aborted) return get(path, query, 2 * patience);
    throw error;
  }
}

export async function askAbout(text, path, query) {
  const signal = AbortSignal.timeout(LONG_PATIENCE_MS);
  return (await request(path, query, signal, text)).json().catch(unanswered);
}

function unanswered() {
  throw new Problem("the controller does not answer");
}

/** The documents of a stream of JSON lines. `heard` is called for heartbeats too. */
export async function* lines(response, heard) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let begun = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    heard();
    const pieces = chunk.value.split("\n");
    pieces[0] = begun + pieces[0];
    begun = pieces.pop();
    for (const line of pieces) yield JSON.parse(line);
  }
}
