// The nodes, with what is plugged into each.

import { here, href, varied } from "./address.js";
import { get } from "./api.js";
import { every, find, labelsOf, naturally, pathOf, pathsOf } from "./cluster.js";
import { h } from "./dom.js";
import { endpointNamed, endpoints, outerAddresses, stepOf } from "./endpoints.js";
import { clusterNotices, following } from "./kubernetes.js";
import { resourceHref, resourceLink } from "./links.js";
import { switchTenant, tenantLabel } from "./tenants.js";
import { endpointLink, indexed, underlaySection, uplinks } from "./underlay.js";
import { empty, filters, heading, paged, searchField } from "./widgets.js";
import { counted, matcher, number } from "./words.js";

export const title = "Nodes";

const NODES_ON_A_PAGE = 24;
const MOST_IN_LEGEND = 12;
const MOST_IN_A_CARD = 24;
const MOST_BARS = 6;
const MOST_ON_A_PAGE = 600;
const NOUNS = { Pod: "pod", LogicalPort: "logical port", Server: "server" };

export async function render({ query }) {
  const [switches, underlay, followed] = await Promise.all([
    get("switches"),
    get("underlay").then(indexed),
    following(),
  ]);
  const bridges = Map.groupBy(switches.items, (bridge) => bridge.node);
  const matches = matcher(query.q);
  const found = endpoints().filter(
    (one) => (!query.node || one.node === query.node) && (!query.q || matches(searchText(one))),
  );
  const chosen = found.filter((one) => !query.tenant || one.tenant.id === query.tenant);
  const onNode = Map.groupBy(chosen, (one) => one.node);
  const isNarrowed = Boolean(query.q || query.tenant);
  const isNamed = (node) => !query.tenant && matches(nodeText(node));
  const names = pathsOf("Node").filter((name) =>
    query.node ? name === query.node : !isNarrowed || onNode.has(name) || isNamed(name),
  );
  const { shown, pager } = paged(names, NODES_ON_A_PAGE, { noun: "nodes" });
  const unplugged = new Set(shown.length ? (await get("unplugged", { node: shown })).items : []);
  const state = (one) => ({
    ...one,
    isUnplugged: unplugged.has(one.owner),
    links: endpointLink(underlay, one.name),
  });
  const cards = shown.map((name) =>
    nodeCard(
      name,
      [
        bridges.get(name)?.map(bridgeState),
        uplinks(underlay, name, find("Node", name), find("HostSubnet", name)),
      ],
      onNode.get(name)?.map(state) ?? [],
      Boolean(query.node),
    ),
  );
  const sections = [unplacedPods, unplacedServers, routers, externalHosts, underlaySection];
  const asides = (query.tenant || query.node ? [] : sections)
    .map((section) => section(matches, underlay))
    .filter(Boolean);
  return [
    heading(
      query.node ?? title,
      [
        census(names, chosen),
        query.node && [" · ", h("a", { href: varied({ node: "" }) }, "all nodes")],
      ],
      filters(searchField("name, address or label")),
    ),
    clusterNotices(followed),
    legend(found, query.tenant),
    cards.length ? h("div.nodes", cards) : !asides.length && empty("Nothing matches."),
    pager,
    asides,
  ];
}

function searchText(endpoint) {
  const { name, node, ip, ip6, tenant, resource } = endpoint;
  const addresses = [ip, ip6, ...outerAddresses(endpoint), find("HostSubnet", node)?.hostIP];
  return [name, node, tenant.name, ...addresses, ...labelsOf(resource)].join(" ");
}

function nodeText(name) {
  const { hostIP, subnet, egressIPs = [] } = find("HostSubnet", name) ?? {};
  return [name, hostIP, subnet, ...egressIPs, ...labelsOf(find("Node", name))].join(" ");
}

/** Of what is on no node's card. */
function resourceText(resource) {
  const { ip, ports = [], nat = [] } = resource.spec ?? {};
  const own = ports.flatMap((one) => [one.ip, one.ip6]);
  const addresses = [ip, ...own, ...nat.map((one) => one.externalIP)];
  return [pathOf(resource), ...addresses, ...labelsOf(resource)].join(" ");
}

function census(nodes, members) {
  const kinds = [...Map.groupBy(new Set(members.map((one) => one.resource)), (one) => one.kind)];
  return [
    counted(nodes.length, "node"),
    ...kinds.map(([kind, all]) => counted(all.length, NOUNS[kind])),
    counted(byTenant(members).length, "tenant"),
  ].join(" · ");
}

/** Lists of members, the longest first. */
function byTenant(members) {
  const groups = [...Map.groupBy(members, (one) => one.tenant.id).values()];
  return groups.sort((one, other) => other.length - one.length);
}

function legend(members, chosen) {
  const groups = byTenant(members);
  const shown = groups.filter(([{ tenant }], at) => at < MOST_IN_LEGEND || tenant.id === chosen);
  const chip = (id, ...label) =>
    h("a.chip", { href: varied({ tenant: id }), "aria-current": id === chosen && "true" }, label);
  const rest = groups.length - shown.length;
  return h(
    "nav.chips",
    { "aria-label": "Tenants" },
    chip(undefined, "All tenants"),
    shown.map(([{ tenant }]) => chip(tenant.id, tenantLabel(tenant))),
    rest > 0 && h("a", { href: href("vnids") }, `and ${number(rest)} more`),
  );
}

function nodeCard(name, states, members, isAlone) {
  const { hostIP, subnet } = find("HostSubnet", name) ?? {};
  let body = members.length
    ? tenantLists(members.slice(0, MOST_IN_A_CARD))
    : empty(here().query.q ? "Nothing on it matches." : "Nothing is plugged in.");
  if (isAlone && members.length) {
    const { shown, pager } = paged(members, MOST_ON_A_PAGE);
    body = [tenantLists(shown), pager];
  } else if (members.length > MOST_IN_A_CARD) {
    body = tenantBars(name, members);
  }
  return h(
    "section.card.node",
    { "aria-label": name },
    h("header", h("h2", resourceLink("Node", name)), h("code", `${hostIP} · ${subnet}`)),
    h("div.members", body),
    h("footer", states),
  );
}

function bridgeState({ node, bridge, connected, flows, drift, error }) {
  const held = counted(flows, "flow") + (drift ? `, ${number(drift)} changed by hand` : "");
  const words = error ?? (connected ? held : "not connected");
  const state = error || drift ? "bad" : connected ? "good" : "off";
  return h(
    "a.state",
    { class: state, href: href("flows", { node, bridge }) },
    `${bridge} · ${words}`,
  );
}

function tenantLists(members) {
  const groups = [...Map.groupBy(members, (one) => one.tenant.id).values()];
  groups.sort(([one], [other]) => naturally(one.tenant.id, other.tenant.id));
  return groups.map((group) =>
    h(
      "section.tenant",
      { class: group[0].tenant.look },
      h("h3", tenantLabel(group[0].tenant)),
      h("ul.tiles", group.map(tile)),
    ),
  );
}

function tile({ resource, name, ip, ip6, note, links, isUnplugged }) {
  const link = { href: resourceHref(resource), title: name };
  return h(
    "li",
    h(
      "a.tile",
      link,
      h("b", name.split("/").pop()),
      " ",
      h("code", ip),
      ip6 && [" ", h("code", ip6)],
      note && [" ", h("small", note)],
      links && [" ", links],
      isUnplugged && [" ", h("small.state.bad", "not plugged in")],
    ),
  );
}

function tenantBars(node, members) {
  const groups = byTenant(members);
  const bar = ([{ tenant }], count) =>
    h(
      "a.bar",
      { class: tenant.look, href: varied({ node, tenant: tenant.id }) },
      h("span.label", tenantLabel(tenant)),
      h("progress", { value: count, max: members.length, "aria-hidden": "true" }),
      h("span.number", number(count)),
    );
  const all = `All ${number(members.length)}, of ${counted(groups.length, "tenant")}`;
  const unplugged = members.filter((one) => one.isUnplugged).length;
  return [
    groups.slice(0, MOST_BARS).map((group) => bar(group, group.length)),
    unplugged > 0 && h("small.state.bad", `${number(unplugged)} not plugged in`),
    h("a.all", { href: varied({ node }) }, all),
  ];
}

function unplacedPods(matches) {
  const pod = (resource) => {
    const name = pathOf(resource);
    return tile({ resource, name, note: endpointNamed(name).note });
  };
  const tiles = (all) => h("ul.tiles.global", all.map(pod));
  const unplaced = every("Pod").filter((one) => !find("Node", one.spec?.nodeName));
  return aside(unplaced, matches, "Pods that are on no node", tiles);
}

function unplacedServers(matches) {
  const server = (resource) => tile({ resource, name: pathOf(resource), note: stepOf(resource) });
  const tiles = (all) => h("ul.tiles.global", all.map(server));
  const unplaced = every("Server").filter((one) => !endpointNamed(pathOf(one)));
  return aside(unplaced, matches, "Servers that have no port", tiles);
}

function routers(matches) {
  const chip = ({ switch: name, ip, ip6 }) => {
    const link = { href: href(`resources/LogicalSwitch/${name}`) };
    return h("a.chip", link, tenantLabel(switchTenant(name)), h("code", ip, ip6 && ` ${ip6}`));
  };
  const row = ({ metadata, spec = {} }) =>
    h(
      "div.chips",
      h("b", resourceLink("LogicalRouter", metadata.name)),
      h("small", spec.node ? `gateway on ${spec.node}` : "on every node"),
      spec.ports?.map(chip),
      spec.nat?.map((one) => h("code.tag", `${one.type} ${one.externalIP} ⇄ ${one.logicalIP}`)),
    );
  return aside(every("LogicalRouter"), matches, "Logical routers", (all) =>
    h("div.card.routers", all.map(row)),
  );
}

function externalHosts(matches, underlay) {
  const host = (resource) => {
    const name = pathOf(resource);
    return tile({ resource, name, ip: resource.spec.ip, links: uplinks(underlay, name, resource) });
  };
  const tiles = (all) => h("ul.tiles.global", all.map(host));
  return aside(every("ExternalHost"), matches, "Outside the cluster", tiles);
}

function aside(resources, matches, name, draw) {
  const all = resources.filter((one) => matches(resourceText(one)));
  if (!all.length) return null;
  all.sort((one, other) => naturally(pathOf(one), pathOf(other)));
  const more = h("a", { href: href(`resources/${all[0].kind}`) }, `All ${number(all.length)}`);
  const content = [draw(all.slice(0, MOST_IN_A_CARD)), all.length > MOST_IN_A_CARD && more];
  return h("section.aside", h("h2", name), content);
}
