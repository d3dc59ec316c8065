"""The columns of `ryushift get`, for each thing that it lists."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

Cell = Callable[[Any], object]
Columns = dict[str, Cell]


def _at(path: str, show: Cell = lambda value: value, default: object = None) -> Cell:
    """The field at a dotted path. Replies leave out fields that hold their default."""

    names = path.split(".")

    def cell(value: Any) -> object:
        for name in names:
            if (value := value.get(name)) is None:
                return default
        return show(value)

    return cell


def _fields(*names: str) -> Columns:
    return {name: _at(name) for name in names}


def _each(show: Cell) -> Cell:
    return lambda values: [show(value) for value in values]


def _labels(labels: dict[str, str]) -> list[str]:
    return [f"{label}={value}" for label, value in labels.items()]


def _selector(selector: dict[str, Any]) -> list[str]:
    expressions = [
        f"{one['key']}:{one['operator']}({'|'.join(one.get('values', ()))})"
        for one in selector.get("matchExpressions", ())
    ]
    return _labels(selector.get("matchLabels", {})) + expressions or ["all"]


def _service_port(port: dict[str, Any]) -> str:
    node_port = f":{port['nodePort']}" if "nodePort" in port else ""
    return f"{port['port']}{node_port}/{port.get('protocol', 'TCP')}"


def _endpoints(subsets: list[dict[str, Any]]) -> list[str]:
    return [
        f"{address['ip']}:{port['port']}"
        for subset in subsets
        for address in subset.get("addresses", ())
        for port in subset.get("ports", ())
    ]


def _pod_state(pod: dict[str, Any]) -> str:
    """What decides whether Services send it new connections."""
    status = pod.get("status", {})
    if "deletionTimestamp" in pod["metadata"]:
        return "terminating"
    if status.get("phase", "Running") != "Running":
        return str(status["phase"]).lower()
    passes = all(one["status"] == "True" for one in status.get("conditions", ()))
    return "ready" if passes else "unready"


def _slice_endpoints(listing: dict[str, Any]) -> list[str]:
    return [
        one["addresses"][0] + ("" if one.get("conditions", {}).get("ready", True) else "(unready)")
        for one in listing.get("endpoints", ())
    ]


def _external_addresses(service: dict[str, Any]) -> list[str]:
    points = _at("status.loadBalancer.ingress", default=())(service)
    balanced = [one.get("ip") or one.get("hostname", "") for one in cast(Any, points)]
    return [*balanced, *service.get("spec", {}).get("externalIPs", ())]


def _firewall_rule(rule: dict[str, Any]) -> str:
    [to] = rule["to"].values()
    where = to if isinstance(to, str) else f"nodes({','.join(_selector(to))})"
    ports = (f":{one.get('port', 'all')}/{one['protocol']}" for one in rule.get("ports", ()))
    return f"{rule['type']}:{where}{''.join(ports)}"


def _network(path: str) -> Columns:
    return {
        "topology": _at(f"{path}.topology"),
        "role": _at(path, lambda network: network[network["topology"].lower()]["role"]),
        "enforced": _at("status.enforced"),
    }


def _rules(direction: str) -> Cell:
    """How many rules allow traffic one way, or nothing if the policy leaves that way open."""

    def cell(policy: dict[str, Any]) -> object:
        spec = policy["spec"]
        types = spec.get("policyTypes") or ["Ingress", *["Egress"] * ("egress" in spec)]
        return (len(spec.get(direction.lower(), ())) or "deny") if direction in types else None

    return cell


def _either(*cells: Cell) -> Cell:
    return lambda item: next(filter(None, (cell(item) for cell in cells)), None)


def _acl_match(match: dict[str, Any]) -> list[str]:
    words = [f"IPv{match['ipVersion']}"] if "ipVersion" in match else []
    for word, field in (("from", "source"), ("to", "destination")):
        if end := match.get(field):
            groups = (f"@{group}" for group in end.get("portGroups", ()))
            words.append(f"{word}={'|'.join([*end.get('cidrs', ()), *groups])}")
    ports, sources, types = (
        "|".join(between.join(map(str, one.values())) for one in match.get(field, ()))
        for field, between in (("ports", "-"), ("sourcePorts", "-"), ("icmpTypes", "/"))
    )
    protocol = match.get("protocol", "") + (ports and f":{ports}")
    words += filter(None, (protocol, sources and f"sport={sources}", types and f"type={types}"))
    return words or ["all"]


def _balanced(spec: dict[str, Any]) -> list[str]:
    form = "[{}]:{}" if ":" in spec["vip"] else "{}:{}"
    return [form.format(b["ip"], b.get("port", spec["port"])) for b in spec.get("backends", ())]


def _counts(**paths: str) -> Columns:
    return {name.replace("_", "-"): _at(path, default=0) for name, path in paths.items()}


_NAME = {"name": _at("metadata.name")}
_NAMESPACED = {"namespace": _at("metadata.namespace"), **_NAME}
_LABELS = {"labels": _at("metadata.labels", _labels)}
_ADMIN = {
    "namespaces": _either(
        _at("spec.subject.namespaces", _selector),
        _at("spec.subject.pods.namespaceSelector", _selector, default="all"),
    ),
    "pods": _at("spec.subject.pods.podSelector", _selector, default="all"),
    **{side: _at(f"spec.{side}", len, 0) for side in ("ingress", "egress")},
    "enforced": _at("status.enforced"),
}
_REPLICATED = {
    **_NAMESPACED,
    "replicas": _at("spec.replicas", default=1),
    "pod-labels": _at("spec.template.metadata.labels", _labels),
}

_COLUMNS: dict[str, Columns] = {
    "clusternetworks": {
        **_NAME,
        "pods": _at("clusterNetworks", _each(_at("CIDR"))),
        "services": _at("serviceNetwork"),
        "mode": _at("pluginName", lambda plugin: plugin.rpartition("-")[2]),
        "vxlan-port": _at("vxlanPort"),
    },
    "nodes": {
        **_NAME,
        "address": _at("hostSubnet.hostIP"),
        "subnet": _at("hostSubnet.subnet"),
        **_LABELS,
    },
    "hostsubnets": {
        **_NAME,
        "host-ip": _at("hostIP"),
        "subnet": _at("subnet"),
        "egress-cidrs": _at("egressCIDRs"),
        "egress-ips": _at("egressIPs"),
    },
    "namespaces": {**_NAME, **_LABELS},
    "netnamespaces": {**_NAME, "vnid": _at("netid"), "egress-ips": _at("egressIPs")},
    "pods": {
        **_NAMESPACED,
        "node": _at("spec.nodeName"),
        "ip": _at("status.podIP"),
        "mac": _at("status.mac"),
        "port": _at("status.port"),
        **_LABELS,
        "state": _pod_state,
    },
    "services": {
        **_NAMESPACED,
        "type": _at("spec.type", default="ClusterIP"),
        "cluster-ip": _at("spec.clusterIP"),
        "ports": _at("spec.ports", _each(_service_port)),
        "selector": _at("spec.selector", _labels),
        "external-ip": _external_addresses,
    },
    "endpointslices": {
        **_NAMESPACED,
        "service": _at("metadata.labels", lambda labels: labels.get("kubernetes.io/service-name")),
        "ports": _at("ports", _each(_at("port"))),
        "endpoints": _slice_endpoints,
    },
    "endpoints": {**_NAMESPACED, "endpoints": _at("subsets", _endpoints)},
    "networkpolicies": {
        **_NAMESPACED,
        "pods": _at("spec.podSelector", _selector, default="all"),
        "ingress": _rules("Ingress"),
        "egress": _rules("Egress"),
        "enforced": _at("status.enforced"),
    },
    "egressnetworkpolicies": {**_NAMESPACED, "rules": _at("spec.egress", _each(_firewall_rule))},
    "egressfirewalls": {**_NAMESPACED, "rules": _at("spec.egress", _each(_firewall_rule))},
    "egressips": {
        **_NAME,
        "egress-ips": _at("spec.egressIPs"),
        "assigned": _at("status.items", _each("{egressIP}={node}".format_map)),
        "namespaces": _at("spec.namespaceSelector", _selector),
        "pods": _at("spec.podSelector", _selector, default="all"),
    },
    "adminnetworkpolicies": {**_NAME, "priority": _at("spec.priority"), **_ADMIN},
    "baselineadminnetworkpolicies": {**_NAME, **_ADMIN},
    "clusternetworkpolicies": {
        **_NAME,
        "tier": _at("spec.tier"),
        "priority": _at("spec.priority"),
        **_ADMIN,
    },
    "userdefinednetworks": {**_NAMESPACED, **_network("spec")},
    "clusteruserdefinednetworks": {
        **_NAME,
        "namespaces": _at("spec.namespaceSelector", _selector),
        **_network("spec.network"),
    },
    "externalhosts": {
        **_NAME,
        "ip": _at("spec.ip"),
        "ports": _at("spec.ports", default=80),
        "dns-names": _at("spec.dnsNames"),
    },
    "logicalswitches": {
        **_NAME,
        "key": _at("status.key"),
        "subnet": _at("spec.subnet"),
        "subnet6": _at("spec.subnet6"),
        "external": _at("spec.external", default=False),
    },
    "logicalports": {
        **_NAME,
        **{name: _at(f"spec.{name}") for name in ("switch", "node", "ip", "ip6", "mac", "port")},
        "parent": _at("spec.parent"),
        "vlan": _at("spec.vlan"),
        "key": _at("status.key"),
    },
    "logicalrouters": {
        **_NAME,
        "key": _at("status.key"),
        "gateway-on": _at("spec.node"),
        "ports": _at("spec.ports", _each("{switch}={ip}".format_map)),
        "routes": _at("spec.routes", _each("{prefix}>{nextHop}".format_map)),
        "nat": _at("spec.nat", _each("{type}:{externalIP}={logicalIP}".format_map)),
    },
    "portgroups": {**_NAME, "size": _at("spec.ports", len, 0), "ports": _at("spec.ports")},
    "acls": {
        **_NAME,
        "guards": _either(_at("spec.portGroup", "@{}".format), _at("spec.switch")),
        "direction": _at("spec.direction"),
        "priority": _at("spec.priority", default=1000),
        "action": _at("spec.action"),
        "stateful": _at("spec.stateful", default=True),
        "match": _at("spec.match", _acl_match, default="all"),
    },
    "loadbalancers": {
        **_NAME,
        "vip": _at("spec.vip"),
        "port": _at("spec", _service_port),
        "switches": _at("spec.switches"),
        "backends": _at("spec", _balanced),
    },
    "servers": {
        **_NAME,
        "step": _at("status.step", default="scheduling"),
        "node": _at("status.node"),
        "flavor": _at("spec.flavor", default="m1.tiny"),
        "image": _at("spec.image"),
        "id": _at("spec.id"),
    },
    "computenodes": {
        **_NAME,
        "up": _at("status.session", bool, default=False),
        **_counts(
            servers="status.used.servers",
            free_vcpus="status.free.vcpus",
            free_dedicated="status.free.dedicatedCpus",
            free_mib="status.free.ram",
            free_gib="status.free.disk",
        ),
    },
    "flavors": {**_NAME, **_counts(vcpus="spec.vcpus", ram_mib="spec.ram", disk_gib="spec.disk")},
    "images": {**_NAME, "driver": _at("spec.driver", default="namespace")},
    "volumes": {**_NAME, "gib": _at("spec.size"), "node": _at("status.node"), "id": _at("spec.id")},
    "servergroups": {**_NAME, "policy": _at("spec.policy")},
    "keypairs": {**_NAME, "type": _at("spec.publicKey", lambda key: key.split()[0])},
    "deployments": _REPLICATED,
    "deploymentconfigs": _REPLICATED,
    "statefulsets": _REPLICATED,
    "replicasets": _REPLICATED,
    "replicationcontrollers": _REPLICATED,
    "switches": _fields("node", "bridge", "connected", "revision", "flows", "error"),
    "controllers": _fields("name", "leads", "switches"),
    "agents": _fields("node", "connected", "revision", "elements", "error"),
    "mac-bindings": _fields("ip", "mac", "node", "source", "bridge", "datapath", "owner"),
    "datapath-bindings": _fields("name", "type", "key", "node", "ports"),
    "port-bindings": {
        **_fields("name", "type", "datapath"),
        "datapath-key": _at("datapathKey"),
        **_fields("key", "node", "mac", "addresses"),
    },
}


def columns_of(plural: str) -> Columns:
    return _COLUMNS.get(plural, {**_NAMESPACED, **_LABELS})
