// Reading from the controller. The page makes no other kind of request.

import { queryString } from "./address.js";
import { askForToken, credentials } from "./token.js";

/** Why a request has no answer, in words for the user. */
export class Problem extends Error {}

export async function request(path, query = {}, signal = null) {
  const response = await fetch(`v1/${path}${queryString(query)}`, {
    headers: credentials(),
    signal,
  }).catch(unanswered);
  if (response.status === 401 || response.status === 403) {
    await askForToken();
    return request(path, query, signal);
  }
  if (!response.ok) throw new Problem((await response.json().catch(unanswered)).detail);
  return response;
}

export async function get(path, query) {
  return (await request(path, query)).json().catch(unanswered);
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
