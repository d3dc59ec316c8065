// What the names of the matrix's rows and columns stand for.

import { h } from "./dom.js";
import { folded } from "./widgets.js";

const MOST_MEMBERS = 50;
const MEANINGS = [
  [/^\(dns\)$/, "The cluster’s DNS pods."],
  [/^\(api-server\)$/, "The Kubernetes API server."],
  [/^\(nodes\)$/, "The nodes, and any hostNetwork pod, except the server’s own node."],
  [/^\(internet\)$/, "A client outside that comes by a Route, an Ingress or an exposed port."],
  [/^\(outside\)$/, "The addresses outside the cluster that no other group holds."],
  [
    /^\(any pod\)$/,
    "A pod that may come later: with no labels, in a namespace that no rule names.",
  ],
  [/^\(any pod: /, "A pod that may come later, with these labels and in such a namespace."],
  [/^[\d.]+\/\d+\+\d+$/, "Outside ranges that policy treats alike:", true],
  [/\[[A-Z]\w*\]$/, "The pods of this kind of workload, as two kinds share the name:", true],
  [/\]$/, "Those of a workload’s pods that policy tells from the others:", true],
  [/\+\d+$/, "Endpoints that policy treats alike:", true],
];

/** Explains each of the names that is not simply a workload's or an address. */
export function glossary(names, groups) {
  const entries = [...new Set(names)].flatMap((name) => {
    const [, meaning, listsMembers] = MEANINGS.find(([form]) => form.test(name)) ?? [];
    if (!meaning) return [];
    return [[h("dt", name), h("dd", meaning, " ", listsMembers && members(groups[name]))]];
  });
  return entries.length > 0 && h("dl.card.glossary", { "aria-label": "The groups" }, entries);
}

function members(all) {
  const names = all.slice(0, MOST_MEMBERS).map((name) => [h("code", name), " "]);
  return folded(all.length > MOST_MEMBERS ? [...names, "…"] : names, 4);
}
