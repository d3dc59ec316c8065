// Who can connect to whom, as a matrix whose cells open their traces.

import { href } from "./address.js";
import { get, LONG_PATIENCE_MS } from "./api.js";
import { tryAChange } from "./change.js";
import { addressIn } from "./cidrs.js";
import { untilChanged } from "./cluster.js";
import { h } from "./dom.js";
import { declaredPort, endpointNamed, endpoints } from "./endpoints.js";
import { glossary } from "./groups.js";
import { mark } from "./tenants.js";
import { choice, empty, field, heading, notices, orProblem, paged, portField } from "./widgets.js";
import { counted } from "./words.js";

export const title = "Reach";

const SIDE = 24;
const MOST_LEVEL_HEADINGS = 10;
/** Past this many endpoints the matrix of everything is slow to make, and too large to read. */
const MOST_UNASKED = 200;
const MOST_RANGES_IN_A_CELL = 3;
const FALLBACK_PORT = 80;
const EVERY_PORT = "1–65535";

const ask = untilChanged(async (question) => {
  const report = await get("reach", { ...question, by: "workload" }, LONG_PATIENCE_MS);
  const allowed = report.items.filter((item) => item.allowed);
  return { ...report, allowed: Map.groupBy(allowed, (item) => `${item.from} ${item.to}`) };
});

export async function render({ query }) {
  const { protocol = "tcp", port } = query;
  const [from, to] = [query.from, query.to].map((names) => names?.match(/\(.*?\)|[^\s,]+/g) ?? []);
  const sample = from.length || to.length ? [] : firstTenants();
  const question = { protocol, port, from: [...from, ...sample], to: [...to, ...sample] };
  const end = { suggest: "groups", placeholder: "namespaces or workloads" };
  const cutDown = `The cluster is large, so this is only ${sample.join(", ")}. Name others in From and To.`;
  return [
    heading(title, "Who can connect to whom. A cell opens its trace."),
    h(
      "form.card.question",
      field("From", "from", end),
      field("To", "to", end),
      choice("Protocol", "protocol", ["tcp", "udp", "sctp", "icmp"], protocol),
      portField("any"),
      h("button.primary", "Show"),
    ),
    notices(sample.length ? [cutDown] : []),
    await orProblem(async () => matrix(await ask(question), question)),
    await tryAChange({ protocol, port, from, to }),
  ];
}

function firstTenants() {
  if (endpoints().length <= MOST_UNASKED) return [];
  const first = endpoints().slice(0, MOST_UNASKED);
  return [...new Set(first.map((one) => one.tenant.name))].slice(0, 4);
}

function matrix(report, question) {
  const { sources = [], destinations = [] } = report;
  if (!sources.length || !destinations.length)
    return [notices(report.notices), empty("Nothing matches.")];
  const rows = paged(sources, SIDE, { noun: "sources" });
  const columns = paged(destinations, SIDE, { name: "columns", noun: "destinations" });
  const label = (name) => groupLabel(name, report.groups[name]);
  const row = (from) =>
    h(
      "tr",
      h("th", { scope: "row" }, label(from)),
      columns.shown.map((to) => cell(report, question, from, to)),
    );
  const head = h(
    "tr",
    h("td.corner", "from ↓ to →"),
    columns.shown.map((name) => h("th", { scope: "col" }, h("div", label(name)))),
  );
  const table = h(
    "table.matrix",
    { class: columns.shown.length > MOST_LEVEL_HEADINGS && "dense" },
    h("thead", head),
    h("tbody", rows.shown.map(row)),
  );
  // The matrix is one stop for Tab; the arrows move within it.
  table.querySelector("td a")?.setAttribute("tabindex", 0);
  return [
    notices(report.notices),
    h("div.pagers", rows.pager, columns.pager),
    h("div.card.scrolls", table),
    key(question),
    glossary([...rows.shown, ...columns.shown], report.groups),
  ];
}

function groupLabel(name, members) {
  const size =
    members.length > 1 &&
    !name.includes("+") &&
    endpointNamed(members[0]) &&
    h("small", `×${members.length}`);
  const look = endpointNamed(members[0])?.tenant.look ?? "global";
  const pieces = name.split(/(?<=\D\/)/).map((piece) => h("span", piece));
  return h("span.group", { title: name }, mark(look), h("span.name", pieces), " ", size);
}

function key({ protocol, port }) {
  const open =
    port || protocol === "icmp"
      ? "✓ allowed"
      : `✓ every ${protocol} port · numbers: only those ports`;
  return h(
    "p.key",
    `${open} · ? depends · ✕ blocked · empty: no such connection · arrow keys move between cells`,
  );
}

function cell(report, question, source, destination) {
  const [from, to] = [
    [source, 0],
    [destination, -1],
  ].map(([name, at]) => member(report, name, at));
  if (!isJudged(report, source, destination)) return h("td");
  const open = report.allowed.get(`${source} ${destination}`) ?? [];
  const [state, sign, words] = verdict(open);
  const { protocol } = question;
  const port = protocol === "icmp" ? "" : (question.port ?? tellingPort(to, open));
  const said = `${source} to ${destination}: ${words}`;
  // No bridge carries IPv6 to a pod, so there is no trace to open.
  const target = !isIpv6(from) && !isIpv6(to) && href("trace", { from, to, protocol, port });
  const link = { href: target, tabindex: -1, title: said };
  return h("td", h("a", { ...link, class: state, "aria-label": said }, sign));
}

/** A cell's class, its sign, and the same in words. */
function verdict(open) {
  if (!open.length) return ["closed", "✕", "blocked"];
  const sure = open.filter((item) => !item.depends);
  const shown = (sure.length ? sure : open).filter((item) => item.endPort);
  const ranges = distinct(shown.map(rangeText));
  const isPartial = ranges.length > 0 && ranges[0] !== EVERY_PORT;
  const doubts = distinct(open.map((item) => item.depends));
  const words = [
    isPartial ? `allowed on ${ranges.join(", ")}` : "allowed",
    ...distinct(open.map((item) => item.via)).map((via) => `via ${via}`),
    ...doubts.map((doubt) => `${sure.length ? "more " : ""}depending on ${doubt}`),
  ].join(", ");
  const mark = doubts.length ? "?" : "";
  if (isPartial) return ["partial", abridged(ranges) + mark, words];
  return mark ? ["partial", mark, words] : ["open", "✓", words];
}

function distinct(texts) {
  return [...new Set(texts.filter(Boolean))];
}

/** Pods and logical ports each meet their own kind, and the outside. */
function isJudged({ groups, networks = {}, thinned }, source, destination) {
  if (thinned && [source, destination].every((end) => end.startsWith("(any pod:"))) return false;
  const [client, server] = [groups[source][0], groups[destination][0]];
  if (source === destination && groups[source].length === 1) return source.startsWith("(any pod");
  if (source in networks || destination in networks)
    return ![client, server].some((one) => one.startsWith("(") || isPod(one));
  if (source === "(internet)") return !server.startsWith("(") && isPod(server);
  return isPod(client) || isPod(server);
}

function isPod(member) {
  return /^(\(dns\)|\(any pod|[^(.:/]+\/)/.test(member);
}

function isIpv6(member) {
  return /^[\da-f]*:[\da-f:]*\/\d+$/.test(member);
}

function member({ groups, excluded = [] }, name, at) {
  const members = groups[name];
  return /^[\d.]+\/\d+$/.test(members[0]) && !endpointNamed(members[0])
    ? addressIn(members, excluded)
    : members.at(at);
}

function rangeText({ port, endPort }) {
  return port === endPort ? String(port) : `${port}–${endPort}`;
}

function abridged(ranges) {
  return ranges.length > MOST_RANGES_IN_A_CELL ? counted(ranges.length, "range") : ranges.join(" ");
}

/** The port that the destination serves, unless only others are open. */
function tellingPort(to, open) {
  const port = declaredPort(to)?.containerPort ?? FALLBACK_PORT;
  const fits = !open.length || open.some((item) => item.port <= port && port <= item.endPort);
  return fits ? port : open.at(-1).port;
}
