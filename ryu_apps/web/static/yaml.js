// A manifest as YAML, with its keys marked.

import { h } from "./dom.js";

const PLAIN = /^[a-z_][\w./-]*$|^\d+(\.\d+){3}(\/\d+)?$/i;
const RESERVED = /^(true|false|null|yes|no|on|off|y|n)$/i;

export function yaml(value) {
  return linesOf(value).map((line) => [line, "\n"]);
}

/** Each line is a list of strings and elements. */
function linesOf(value) {
  if (!isBlock(value)) return [[scalar(value)]];
  if (Array.isArray(value)) {
    return value.flatMap((item) => linesOf(item).map((line, at) => [at ? "  " : "- ", line]));
  }
  return Object.entries(value).flatMap(([name, item]) => {
    const key = h("span.yaml-key", `${scalar(name)}:`);
    if (!isBlock(item)) return [[key, " ", scalar(item)]];
    return [[key], ...linesOf(item).map((line) => ["  ", line])];
  });
}

function isBlock(value) {
  return typeof value === "object" && value !== null && Object.keys(value).length > 0;
}

function scalar(value) {
  const isPlain = typeof value === "string" && PLAIN.test(value) && !RESERVED.test(value);
  return isPlain ? value : JSON.stringify(value);
}
