// One packet's way: the question, the verdict, a drawing of the path, and every step.

import { href, varied } from "./address.js";
import { get } from "./api.js";
import { every } from "./cluster.js";
import { h } from "./dom.js";
import { declaredPort, endpoints } from "./endpoints.js";
import { path } from "./path.js";
import { steps } from "./steps.js";
import { connects, verdict } from "./verdict.js";
import { choice, empty, field, heading, notices, orProblem, portField, table } from "./widgets.js";

export const title = "Trace";

export async function render({ query: { from, to, protocol, port, ipv6, steps: everyStep } }) {
  const ask = async () => answer(await get("trace", { from, to, protocol, port, ipv6 }), everyStep);
  return [
    heading(title, "Follow a connection’s first packet through every table that it meets."),
    question(),
    from && to ? await orProblem(ask) : example(),
  ];
}

function question() {
  const hasIpv6 = every("LogicalSwitch").some((one) => one.spec?.subnet6);
  const end = { suggest: "endpoints", placeholder: "pod, port, node or address" };
  return h(
    "form.card.question",
    field("From", "from", end),
    h("button", { type: "button", "data-swap": true, "aria-label": "Swap the ends" }, "⇄"),
    field("To", "to", end),
    choice("Protocol", "protocol", [["", "auto"], "tcp", "udp", "sctp", "icmp", "arp"]),
    hasIpv6 &&
      choice("Family", "ipv6", [
        ["", "IPv4"],
        ["true", "IPv6"],
      ]),
    portField("ping"),
    h("button.primary", "Trace"),
  );
}

function example() {
  const plugged = endpoints().filter((one) => one.ip);
  const [from, to] = [plugged[0]?.name, plugged.at(-1)?.name];
  const link = href("trace", { from, to, port: declaredPort(to)?.containerPort });
  const offer = from !== to && [" Or try ", h("a", { href: link }, `${from} → ${to}`), "."];
  return empty("Pick two endpoints. With no port, the packet is a ping.", offer);
}

export function answer(whole, everyStep) {
  const dropping = droppingStep(whole);
  const matters = (step, index) => everyStep || step.says || step === dropping || !index;
  const trace = {
    ...whole,
    hops: whole.hops.map((hop) => ({ ...hop, steps: hop.steps.filter(matters) })),
  };
  const hasIdleSteps = whole.hops.some((hop) => hop.steps.some((step) => !step.says));
  const toggle = everyStep ? "Hide the steps that only continue" : "Show every step";
  return [
    notices(trace.notices),
    verdict(trace, dropping),
    path(trace, dropping),
    hasIdleSteps && h("p", h("a", { href: varied({ steps: everyStep ? "" : "all" }) }, toggle)),
    trace.backends.length > 1 && backends(trace.backends),
    trace.hops.map((hop) => steps(hop, dropping)),
  ];
}

/** None if the packet arrives, or is lost outside the tables, as in a node's netfilter. */
function droppingStep({ verdict, reason, hops }) {
  const last = hops.at(-1)?.steps.at(-1);
  return verdict === "dropped" && reason.includes(`table ${last?.table} `) ? last : null;
}

function backends(branches) {
  const row = (branch) => [
    branch.backend,
    h(
      "span.state",
      { class: connects(branch) ? "good" : "bad" },
      branch.reason,
      branch.reply && `, but the reply is ${branch.reply}`,
    ),
  ];
  return table(["Backend", "If the node chooses it"], branches.map(row));
}
