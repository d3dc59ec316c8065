// What is plugged into the nodes: pods, logical ports and servers, in one shape.

import { every, find, naturally, pathOf, untilChanged } from "./cluster.js";
import { namespaceTenant, switchTenant } from "./tenants.js";

/** `name` is what `trace` takes; `note` says what it is, unless it is a plain pod. */
export const endpoints = untilChanged(() => {
  const all = [...every("Pod").map(fromPod), ...every("LogicalPort").map(fromPort)];
  return all.sort((one, other) => naturally(one.name, other.name));
});

const byName = untilChanged(() => new Map(endpoints().map((one) => [one.name, one])));

export function endpointNamed(name) {
  return byName().get(name);
}

function fromPod(pod) {
  const { metadata, spec = {}, status = {} } = pod;
  return {
    resource: pod,
    name: pathOf(pod),
    node: spec.nodeName,
    bridge: "br0",
    ip: status.podIP ?? "",
    owner: `Pod ${pathOf(pod)}`,
    tenant: namespaceTenant(metadata.namespace),
    note: status.port ? "" : whyNoPort(spec, status),
  };
}

function whyNoPort({ hostNetwork }, { phase, podIP }) {
  if (phase === "Succeeded" || phase === "Failed") return "finished";
  if (hostNetwork) return "host network";
  return podIP ? "no port" : "no address yet";
}

/** A server is known by its ports, the first of which has its name. */
function fromPort(port) {
  const owner = port.metadata.ownerReferences?.[0];
  const server = owner?.kind === "Server" && find("Server", owner.name);
  return {
    resource: server || port,
    port,
    name: pathOf(port),
    node: port.spec.node,
    bridge: "br-int",
    ip: port.spec.ip ?? "",
    ip6: port.spec.ip6,
    owner: `LogicalPort ${pathOf(port)}`,
    tenant: switchTenant(port.spec.switch),
    note: server ? `server · ${stepOf(server)}` : "logical port",
  };
}

const translations = untilChanged(() => {
  const rules = every("LogicalRouter").flatMap(({ spec: { nat = [], ports = [] } = {} }) =>
    nat.map((rule) => ({ ...rule, switches: ports.map((port) => port.switch) })),
  );
  return Map.groupBy(rules, (rule) => rule.logicalIP);
});

/** The floating and DNAT addresses that lead to a logical port. */
export function outerAddresses({ port, ip }) {
  const rules = (port && translations().get(ip)) || [];
  return rules
    .filter((rule) => rule.switches.includes(port.spec.switch))
    .map((rule) => rule.externalIP);
}

export function stepOf(server) {
  return server.status?.step ?? "scheduling";
}

/** The first port that a pod declares. */
export function declaredPort(name) {
  const containers = endpointNamed(name)?.resource.spec?.containers ?? [];
  return containers.flatMap((container) => container.ports ?? [])[0];
}
