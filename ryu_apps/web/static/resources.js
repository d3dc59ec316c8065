// Every resource by kind, and each one in full. The owners of flows lead here.

import { href } from "./address.js";
import { cluster, find, labelsOf, pathOf, pathsOf, untilChanged } from "./cluster.js";
import { h } from "./dom.js";
import { endpoints } from "./endpoints.js";
import { following, objectNotices } from "./kubernetes.js";
import { resourceLink } from "./links.js";
import { namespaceTenant, switchTenant, tenantLabel } from "./tenants.js";
import { empty, filters, heading, pagedTable, searchField, sidebar } from "./widgets.js";
import { matcher, number } from "./words.js";
import { yaml } from "./yaml.js";

export const title = "Resources";

const sorted = untilChanged((kind) => pathsOf(kind).map((path) => find(kind, path)));

export async function render({ parts: [kind = "Pod", ...parts], query }) {
  const path = parts.join("/");
  const said = path && objectNotices(await following(), kind, path);
  const content = path ? detail(kind, path) : list(kind, matcher(query.q));
  return [content.heading, said, h("div.split", kinds(kind), h("div.stack", content.body))];
}

function kinds(chosen) {
  const inUse = [...cluster.kinds.keys()].filter((kind) => cluster.kinds.get(kind).size);
  const entry = (kind) => ({
    href: href(`resources/${kind}`),
    current: kind === chosen,
    label: [h("span.name", kind), " ", h("small", number(cluster.kinds.get(kind).size))],
  });
  return sidebar("Kinds", inUse.sort().map(entry));
}

function list(kind, matches) {
  const found = sorted(kind).filter((one) => matches([pathOf(one), ...labelsOf(one)].join(" ")));
  const row = (one) => [
    resourceLink(kind, pathOf(one)),
    h(
      "span.several",
      labelsOf(one).map((label) => h("code.tag", label)),
    ),
  ];
  return {
    heading: heading(
      title,
      "As the controller holds them, with all that it allocated.",
      filters(searchField("name or label")),
    ),
    body: pagedTable([kind, "Labels"], found, row),
  };
}

function detail(kind, path) {
  const resource = find(kind, path);
  if (!resource)
    return { heading: heading(path, kind), body: empty(`There is no ${kind} ${path}.`) };
  const buttons = [...onward(resource)].map(([words, to]) => h("a.button", { href: to }, words));
  const tenant = tenantOf(resource);
  const chip =
    tenant && h("a.chip", { href: href("nodes", { tenant: tenant.id }) }, tenantLabel(tenant));
  return {
    heading: heading(path, kind, h("div.chips", chip, buttons)),
    body: h("pre.card.manifest", yaml(resource)),
  };
}

function endpointOf(resource) {
  return endpoints().find((one) => one.resource === resource || one.port === resource);
}

function tenantOf(resource) {
  const { name, namespace } = resource.metadata;
  if (resource.kind === "LogicalSwitch") return switchTenant(name);
  if (["Namespace", "NetNamespace"].includes(resource.kind)) return namespaceTenant(name);
  return endpointOf(resource)?.tenant ?? (namespace && namespaceTenant(namespace));
}

/** A Service's IPv4 load balancer addresses and external IPs. */
function externalAddresses({ spec, status }) {
  const balanced = (status?.loadBalancer?.ingress ?? []).map((one) => one.ip ?? "");
  return [...new Set([...balanced, ...(spec.externalIPs ?? [])])].filter((ip) => ip.includes("."));
}

/** The other views that know of a resource, as words and an address. */
function* onward(resource) {
  const [{ kind }, path, endpoint] = [resource, pathOf(resource), endpointOf(resource)];
  const isNode = kind === "Node" || kind === "HostSubnet";
  if (endpoint || isNode || kind === "ExternalHost") {
    yield ["Trace from here", href("trace", { from: endpoint?.name ?? path })];
    yield ["Trace to here", href("trace", { to: endpoint?.name ?? path })];
  }
  if (kind === "Service") {
    yield ["Trace to here", href("trace", { to: `svc/${path}` })];
    const port = resource.spec.ports?.[0];
    for (const to of port ? externalAddresses(resource) : []) {
      const protocol = (port.protocol ?? "TCP").toLowerCase();
      yield [`Trace to ${to}`, href("trace", { to, protocol, port: port.port })];
    }
  }
  if (kind === "EndpointSlice") {
    const { namespace, labels } = resource.metadata;
    const service = `${namespace}/${labels?.["kubernetes.io/service-name"]}`;
    if (find("Service", service)) yield ["Its Service", href(`resources/Service/${service}`)];
  }
  if (isNode) {
    yield ["Its pods", href("nodes", { node: path })];
    yield ["Its flows", href("flows", { node: path })];
  } else if (endpoint) {
    const { node, bridge } = endpoint;
    const owner = kind === "Server" ? "LogicalPort" : kind;
    yield ["Its flows", href("flows", { node, bridge, q: `${owner} ${path}` })];
  }
}
