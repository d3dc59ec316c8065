// A flow's text, with its actions set apart from its match.

import { h } from "./dom.js";

export function flowText(flow) {
  const [match, actions] = flow.replace(/^cookie=\w+, table=\d+, /, "").split(/ actions=(.*)/);
  const verb = h(
    "span.actions",
    { class: actions === "drop" && "bad" },
    breakable(`actions=${actions}`),
  );
  return h("code.flow", flow && [breakable(match), " ", verb]);
}

export function logicalText(logical) {
  return logical && h("code.flow.logical", logical);
}

/** Lets a long line break after its commas, rather than inside a "->". */
function breakable(text) {
  return text.split(/(?<=,)/).map((piece) => h("span.term", piece));
}
