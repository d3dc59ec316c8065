// A pasted dump of any bridge's flows: what it reveals, each flow in words, and a packet's way.

import { varied } from "./address.js";
import { askAbout } from "./api.js";
import { h } from "./dom.js";
import { index, section } from "./flows.js";
import { pasted, pasteField } from "./pasted.js";
import { answer } from "./trace.js";
import * as ui from "./widgets.js";
import { counted, matcher } from "./words.js";

export const title = "Explain";

const FLOWS_ON_A_PAGE = 100;
const MOST_IN_A_FINDING = 200;

/** The last answer of each kind. No change to the cluster bears on a dump. */
const answers = new Map();

function ask(kind, question) {
  const [dump, key, last] = [pasted("dump"), JSON.stringify(question), answers.get(kind)];
  if (last?.dump === dump && last.key === key) return last.reply;
  const reply = askAbout(dump, "explain", question);
  answers.set(kind, { dump, key, reply });
  reply.catch((error) => error.isLasting || answers.delete(kind));
  return reply;
}

export async function render({ query }) {
  return [
    ui.heading(title, "Read any bridge’s flows, and trace a packet through them."),
    h(
      "form.card.question",
      pasteField("Dump", "dump", "What ovs-ofctl -O OpenFlow13 dump-flows printed"),
      h("button.primary", "Explain"),
    ),
    pasted("dump").trim() && (await ui.orProblem(() => explanation(query))),
  ];
}

async function explanation(query) {
  const { items: bridges, notices } = await ask("flows", {});
  const place = bridges[query.bridge - 1] ? query.bridge : "1";
  const bridge = bridges[place - 1];
  const { from, to, protocol, port, vnid, packet } = query;
  const question = packet ? { packet } : from && to && { from, to, protocol, port, vnid };
  const traced = async () =>
    answer(await ask("trace", { ...question, bridge: query.bridge && place }), query.steps);
  return [
    ui.notices(question ? [] : notices),
    traceForm(bridges, place),
    question ? await ui.orProblem(traced) : [findings(bridge), flows(bridge, query)],
    question && h("p", h("a", { href: flowsHref() }, "Back to the flows")),
  ];
}

function flowsHref() {
  return varied({ from: "", to: "", packet: "" });
}

function traceForm(bridges, place) {
  const option = ({ bridge, layout }, at) => [String(at + 1), `${at + 1}: ${bridge ?? layout}`];
  return h(
    "form.card.question",
    bridges.length > 1 && ui.choice("Bridge", "bridge", bridges.map(option), place),
    ui.field("From", "from", { placeholder: "IPv4 address" }),
    ui.field("To", "to", { placeholder: "IPv4 address" }),
    ui.choice("Protocol", "protocol", [["", "auto"], "tcp", "udp", "sctp", "icmp", "arp"]),
    ui.portField("ping"),
    ui.field("VNID", "vnid", { class: "short", placeholder: "if remote" }),
    ui.field("Or a packet", "packet", { placeholder: "in_port=3,arp,…" }),
    h("button.primary", "Show"),
  );
}

function findings({ description, flows, findings, drops }) {
  const facts = Object.entries(findings).filter(([, value]) => [value ?? []].flat().length);
  const fact = ([name, value]) => {
    const all = [value].flat();
    const lines = all.slice(0, MOST_IN_A_FINDING).map((one) => h("p", factText(one)));
    const rest = all.length > lines.length && h("p", `The first ${lines.length} of ${all.length}.`);
    return [h("dt", spaced(name)), h("dd", ui.folded(lines, 4), rest)];
  };
  const dropped = (drops ?? []).map(
    ({ packets, line, says, routine }) =>
      `${counted(packets, "packet")} at line ${line}: ${says}${routine ? ` (${routine})` : ""}`,
  );
  return [
    h("h2", `${counted(flows, "flow")} of ${description}`),
    h("dl.card.glossary", [...facts, ...(dropped.length ? [["dropped", dropped]] : [])].map(fact)),
  ];
}

function factText(fact) {
  if (typeof fact !== "object") return String(fact);
  const known = Object.entries(fact).filter(([, value]) => (value || value === 0) && `${value}`);
  return known.map(([name, value]) => (value === true ? name : `${name} ${value}`)).join(" · ");
}

function spaced(camelCase) {
  return camelCase.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
}

function flows({ tables, drops }, query) {
  const matches = matcher(query.q);
  const isFound = ({ flow, says }) => matches(`${flow} ${says}`.replaceAll(",", " "));
  const found = tables
    .map((one) => ({ ...one, name: one.name ?? "unnamed", flows: one.flows.filter(isFound) }))
    .filter((one) => one.flows.length);
  const chosen = found.filter((one) => String(one.table) === query.table);
  const rows = (chosen.length ? chosen : found).flatMap((table) =>
    table.flows.map((flow) => ({ ...flow, table, owner: `line ${flow.line}` })),
  );
  const { shown, pager } = ui.paged(rows, FLOWS_ON_A_PAGE, { noun: "flows" });
  const sections = [...Map.groupBy(shown, (flow) => flow.table)].map(([table, own]) =>
    section(table, own, drops !== null, "In the dump"),
  );
  const summary = ({ table, name, flows }) => {
    const packets = flows.reduce((sum, flow) => sum + flow.packets, 0);
    return { table, name, id: String(table), flows: flows.length, packets };
  };
  return [
    ui.filters(ui.searchField("match, action or meaning")),
    h(
      "div.split",
      index(found.map(summary), chosen.length ? query.table : ""),
      h("div.stack", sections.length ? sections : ui.empty("No flow matches."), pager),
    ),
  ];
}
