// One bridge's flows, table by table, with the packets that each has counted.

import { varied } from "./address.js";
import { get } from "./api.js";
import { pathsOf, untilChanged } from "./cluster.js";
import { h } from "./dom.js";
import { endpoints } from "./endpoints.js";
import { flowText, logicalText } from "./flow-text.js";
import { ownerLink } from "./links.js";
import * as ui from "./widgets.js";
import { counted, number } from "./words.js";

export const title = "Flows";

const FLOWS_ON_A_PAGE = 100;
const DIFFERENCES = {
  missing: "Not on the bridge: deleted or replaced by hand",
  changed: "Changed by hand",
  stray: "Added by hand",
};

const browse = (node, query) => get(`nodes/${encodeURIComponent(node)}/tables`, query);
/** A bridge that is not connected is compiled for each request, and counts nothing. */
const browseOnce = untilChanged(browse);

export async function render({ query }) {
  const { node = pathsOf("Node")[0], bridge = endpoints()[0]?.bridge ?? "br0" } = query;
  if (!node) return [ui.heading(title), ui.empty("The cluster has no nodes.")];
  const { items: switches } = await get("switches");
  const state = switches.find((one) => one.node === node && one.bridge === bridge) ?? {};
  const asked = { bridge, search: query.q, counted: query.counted, limit: FLOWS_ON_A_PAGE };
  const list = async (table = query.table, page = ui.pageAsked()) => {
    const offset = (page - 1) * FLOWS_ON_A_PAGE;
    const reply = await (state.connected ? browse : browseOnce)(node, { ...asked, table, offset });
    if (!reply.items.length && page > 1) return list(table, 1);
    if (!reply.items.length && table && reply.tables.length) return list("", 1);
    const notices = [
      !reply.counting && whyUncounted(state),
      state.drift && whatDiffers(state, reply.counting),
      query.table && !table && `Table ${query.table} has no such flow, so these are all tables.`,
    ];
    return [ui.notices(notices.filter(Boolean)), listing(reply, table, page)];
  };
  const holds = state.connected ? "holds" : "would hold";
  return [
    ui.heading(
      title,
      `What ${bridge} of ${node} ${holds}, and whom each flow is for.`,
      ui.filters(
        ui.searchField("match, action, cookie or owner"),
        ui.choice("Node", "node", pathsOf("Node"), node),
        ui.choice(
          "Bridge",
          "bridge",
          [...new Set([...switches.map((one) => one.bridge), bridge])],
          bridge,
        ),
        ui.choice("Show", "counted", [
          ["", "all flows"],
          ["true", "with packets"],
        ]),
      ),
    ),
    await ui.orProblem(list),
  ];
}

function whyUncounted({ connected, controller }) {
  return connected
    ? `This bridge’s packets are counted on the page of its controller, ${controller}.`
    : "This bridge is not connected. These are the flows that it would be given.";
}

function whatDiffers({ node, bridge, drift }, isMarked) {
  const search = h("a", { href: varied({ q: "by-hand", table: "" }) }, "marked in the list");
  return [
    `${counted(drift, "flow")} changed by hand, `,
    isMarked ? search : "which only that page shows",
    ". To undo it: ",
    h("code", `ryushift flows ${node} --bridge ${bridge} --repair`),
  ];
}

function listing({ counting, tables, total, items, definitions }, table, page) {
  const sections = [...Map.groupBy(items, (flow) => flow.tableName)].map(([name, flows]) =>
    section(
      tables.find((one) => one.name === name),
      flows,
      counting,
    ),
  );
  return h(
    "div.split",
    index(tables, table),
    h(
      "div.stack",
      sections.length ? sections : ui.empty("No flow matches."),
      ui.pager(page, FLOWS_ON_A_PAGE, total, { noun: "flows" }),
      definitions.length > 0 && groupsAndMeters(definitions),
    ),
  );
}

export function index(tables, chosen) {
  const sum = (name) => tables.reduce((total, one) => total + one[name], 0);
  const all = { table: "", name: "All tables", flows: sum("flows"), packets: sum("packets") };
  const entry = ({ table, name, id = name, flows, packets }) => ({
    href: varied({ table: table === "" ? "" : id }),
    current: [String(table), name].includes(chosen ?? ""),
    label: [
      h("code.table-number", table),
      " ",
      h("span.name", name),
      " ",
      packets > 0 && h("small.packets", `${number(packets)} pkt`),
      " ",
      h("small", { title: counted(flows, "flow") }, number(flows)),
    ],
  });
  return ui.sidebar("Tables", [all, ...tables].map(entry));
}

export function section({ table, name, purpose }, flows, counting, origin = "Owner") {
  const row = ({ flow, logical, says, owner, packets, difference }) =>
    h(
      "tr",
      { class: difference ?? (packets > 0 && "busy") },
      h("td.number.packets", counting ? number(packets) : "–"),
      h("td", { title: flow }, flowText(flow), logicalText(logical), h("p.says", sentence(says))),
      h("td", ownerLink(owner), difference && h("strong.bad", DIFFERENCES[difference])),
    );
  const head = h("tr", h("th.number", "Packets"), h("th", "Flow"), h("th", origin));
  return h(
    "section.card.scrolls.flows",
    { tabindex: 0 },
    h("header", h("h2", `${table} ${name}`), h("span", purpose)),
    h("table.list", h("thead", head), h("tbody", flows.map(row))),
  );
}

function groupsAndMeters(definitions) {
  const row = ({ text, owner }) =>
    h("tr", h("td", h("code.flow", text)), h("td", ownerLink(owner)));
  const head = h("tr", h("th", "Group or meter"), h("th", "Owner"));
  return h(
    "section.card.scrolls",
    h("header", h("h2", "Apps’ groups and meters")),
    h("table.list", h("thead", head), h("tbody", definitions.map(row))),
  );
}

/** What only a packet could fill in, such as "{src_vnid}", is set as a variable. */
function sentence(says) {
  return says.split(/\{(\w+)\}/).map((piece, at) => (at % 2 ? h("var", piece) : piece));
}
