// What a trace comes to. It is green only if every connection is sure to be made.

import { h } from "./dom.js";
import { flowText } from "./flow-text.js";
import { ownerLinks } from "./links.js";

export function verdict(trace, dropping) {
  const [look, headline] = outcome(trace);
  const detail = (name, content) => content && [h("dt", name), h("dd", content)];
  const deciders = decidersOf(trace, dropping);
  const details = [
    detail("Decided by", deciders.length > 0 && ownerLinks(deciders)),
    detail("Reply", trace.reply),
    detail("Depends on", trace.depends),
    dropping?.flow && [
      detail("Flow", flowText(dropping.flow)),
      detail("Owner", dropping.owners.length > 0 && ownerLinks(dropping.owners)),
    ],
  ].filter(Boolean);
  return h(
    "section.verdict",
    { class: look, role: "status" },
    h("h2", headline),
    h("p", trace.reason.replace(`${trace.verdict} `, "")),
    details.length > 0 && h("dl", details),
  );
}

/** The owners of earlier flows that the reason names: one flow carries out many policies' denials. */
function decidersOf({ hops, reason }, dropping) {
  if (!dropping) return [];
  const owners = new Set(hops.at(-1).steps.flatMap((step) => step.owners));
  const words = ` ${reason.replace(/[,;:]/g, " ")} `;
  return [...owners].filter((one) => words.includes(` ${one} `) && !dropping.owners.includes(one));
}

/** Of a trace, or of one of its backends. */
export function connects({ verdict, reply }) {
  return verdict === "delivered" && !reply;
}

function outcome(trace) {
  const reached = trace.backends.filter(connects).length;
  if (trace.verdict === "unknown") return ["unsure", "? Unknown"];
  if (reached && reached < trace.backends.length) return ["unsure", "△ Some connections fail"];
  if (trace.depends) return ["unsure", `? Perhaps ${trace.verdict}`];
  if (trace.reply) return ["dropped", "✕ No connection"];
  return connects(trace) ? ["delivered", "✓ Delivered"] : ["dropped", "✕ Dropped"];
}
