// One packet's way: the question, the verdict, a drawing of the path, and every step.

import { href } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { declaredPort, endpoints } from "./endpoints.js";
import { flowText } from "./flow-text.js";
import { ownerLink } from "./links.js";
import { path, registerText, tableHref } from "./path.js";
import { choice, empty, field, heading, notices, orProblem, table } from "./widgets.js";

export const title = "Trace";

const MOST_OWNERS = 4;

export async function render({ query: { from, to, protocol, port } }) {
  const ask = async () => answer(await get("trace", { from, to, protocol, port }));
  return [
    heading(title, "Follow a connection’s first packet through every table that it meets."),
    question(),
    from && to ? await orProblem(ask) : example(),
  ];
}

function question() {
  const end = { suggest: "endpoints", required: true, placeholder: "pod, port, node or address" };
  return h(
    "form.card.question",
    field("From", "from", end),
    h("button", { type: "button", "data-swap": true, "aria-label": "Swap the ends" }, "⇄"),
    field("To", "to", end),
    choice("Protocol", "protocol", [["", "auto"], "tcp", "udp", "sctp", "icmp", "arp"]),
    field("Port", "port", { type: "number", min: 1, max: 65535, placeholder: "ping" }),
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

function answer(trace) {
  const dropping = droppingStep(trace);
  return [
    notices(trace.notices),
    verdict(trace, dropping),
    path(trace, dropping),
    trace.backends.length > 1 && backends(trace.backends),
    trace.hops.map((hop) => steps(hop, dropping)),
  ];
}

/** None if the packet arrives, or is lost outside the tables, as in a node's netfilter. */
function droppingStep({ verdict, reason, hops }) {
  const last = hops.at(-1)?.steps.at(-1);
  return verdict === "dropped" && reason.includes(`table ${last?.table} `) ? last : null;
}

function verdict({ verdict, reason }, dropping) {
  return h(
    "section.verdict",
    { class: verdict, role: "status" },
    h("h2", verdict === "delivered" ? "✓ Delivered" : "✕ Dropped"),
    h("p", reason.replace(`${verdict} `, "")),
    dropping?.flow && [
      h(
        "dl",
        h("dt", "Flow"),
        h("dd", flowText(dropping.flow)),
        h("dt", "Owner"),
        h("dd", owners(dropping)),
      ),
    ],
  );
}

function owners({ owners: all }) {
  const rest = all.length - MOST_OWNERS;
  return [all.slice(0, MOST_OWNERS).map(ownerLink), rest > 0 && h("small", `and ${rest} more`)];
}

function backends(branches) {
  const row = ({ backend, verdict, reason }) => [
    backend,
    h("span.state", { class: verdict === "delivered" ? "good" : "bad" }, reason),
  ];
  return table(["Backend", "If the node chooses it"], branches.map(row));
}

function steps(hop, dropping) {
  const registers = Object.keys(hop.steps[0].registers);
  const row = (step) =>
    h(
      "tr",
      { class: step === dropping && "dropping" },
      h(
        "th",
        { scope: "row" },
        h("a", { href: tableHref(hop, step) }, h("b", step.table), " ", step.name),
      ),
      h(
        "td",
        h("p", step === dropping && h("strong.bad", "✕ Dropped here: "), step.says),
        flowText(step.flow),
      ),
      registers.map((name) => h("td.number", h("code", registerText(step.registers[name])))),
      h("td", owners(step)),
    );
  const head = [
    ["Table", "What the flow says"].map((words) => h("th", words)),
    registers.map((name) => h("th.number", name)),
    h("th", "Owner"),
  ];
  return h(
    "section.card.scrolls.steps",
    h("header", h("h2", `${hop.node} ${hop.bridge}`), h("span", hop.arrival)),
    h("table.list", h("thead", h("tr", head)), h("tbody", hop.steps.map(row))),
  );
}
