// Which tenant has which VNID, and which datapath which key.

import { href } from "./address.js";
import { get } from "./api.js";
import { every, untilChanged } from "./cluster.js";
import { h } from "./dom.js";
import { resourceLink } from "./links.js";
import { mark, switchTenant, vnidLook } from "./tenants.js";
import { filters, heading, paged, pagedTable, searchField, table } from "./widgets.js";
import { counted, hex, matcher, number } from "./words.js";

export const title = "VNIDs";

const MOST_NAMESPACES = 8;
const NAMESPACES_ON_A_PAGE = 200;
const DATAPATHS_ON_A_PAGE = 50;

const listVnids = untilChanged(() => get("vnids"));

export function render({ parts: [vnid], query }) {
  return vnid ? members(vnid, matcher(query.q)) : overview(matcher(bareNumbers(query.q)));
}

/** Of what a flow says, such as `reg0=0xb` or `load:0xb->NXM_NX_REG1[]`, keeps the number. */
function bareNumbers(search = "") {
  const term = /\w+[=:](0x[\da-f]+|\d+)(->\S*|,)?/gi;
  return search.replace(term, (_, value) => ` ${hex(Number(value))} `);
}

async function overview(matches) {
  const { items } = await listVnids();
  const row = ({ vnid, namespaces, pods, network }) => [
    h(
      "a.group",
      { href: href(`vnids/${vnid}`) },
      mark(vnidLook(vnid)),
      h("b", vnid),
      !vnid && h("small", "global"),
      network && h("small", network),
    ),
    h("code", hex(vnid)),
    namespaceLinks(vnid, namespaces),
    number(pods),
  ];
  const found = items.filter((one) =>
    matches([one.vnid, hex(one.vnid), ...one.namespaces].join(" ")),
  );
  return [
    heading(
      title,
      `${counted(items.length, "VNID")}. On br0, reg0 holds the source’s and reg1 the destination’s.`,
      filters(searchField("namespace, 10 or 0xa")),
    ),
    pagedTable(["VNID", "In a flow", "Namespaces", "Pods#"], found, row),
    datapaths(matches),
  ];
}

function namespaceLinks(vnid, names) {
  const links = names.slice(0, MOST_NAMESPACES).map((name) => resourceLink("Namespace", name));
  const rest = names.length - links.length;
  const more = h("a", { href: href(`vnids/${vnid}`) }, `and ${number(rest)} more`);
  return h("span.several", links, rest > 0 && more);
}

function everyNamespace(names) {
  const { shown, pager } = paged(names, NAMESPACES_ON_A_PAGE, {
    name: "namespaces",
    noun: "namespaces",
  });
  const links = shown.map((name) => resourceLink("Namespace", name));
  return [h("nav.several", { "aria-label": "Namespaces" }, links), pager];
}

function datapaths(matches) {
  const found = [...every("LogicalSwitch"), ...every("LogicalRouter")]
    .map(({ kind, metadata: { name }, status: { key } }) => ({ kind, name, key }))
    .filter(({ name, key }) => matches(`${key} ${hex(key)} ${name}`))
    .sort((one, other) => one.key - other.key);
  const row = ({ kind, name, key }) => [
    h(
      "span.group",
      mark(kind === "LogicalSwitch" ? switchTenant(name).look : "global"),
      h("b", key),
    ),
    h("code", hex(key)),
    resourceLink(kind, name),
    kind,
  ];
  const { shown, pager } = paged(found, DATAPATHS_ON_A_PAGE, { name: "datapaths", noun: "keys" });
  const list = table(["Geneve VNI", "In a flow", "Datapath", "Kind"], shown.map(row));
  return (
    found.length > 0 && h("section.aside", h("h2", "Logical datapaths, on br-int"), list, pager)
  );
}

async function members(asked, matches) {
  const { vnid, namespaces, members: pods } = await get(`vnids/${encodeURIComponent(asked)}`);
  const row = ({ namespace, name, ip, mac, node, port, ofport }) => [
    resourceLink("Pod", `${namespace}/${name}`),
    h("code", ip),
    mac ? h("code", mac) : h("small", "not yet learned"),
    resourceLink("Node", node),
    h("code", port),
    ofport ?? h("small", "not plugged in"),
  ];
  return [
    heading(
      [mark(vnidLook(vnid)), `VNID ${vnid}`],
      `${hex(vnid)} · ${counted(pods.length, "pod")} · ${counted(namespaces.length, "namespace")}`,
      filters(searchField("name, address or node")),
    ),
    everyNamespace(namespaces),
    pagedTable(
      ["Pod", "Address", "MAC", "Node", "Port", "OpenFlow port#"],
      pods.filter((pod) => matches(Object.values(pod).join(" "))),
      row,
    ),
  ];
}
