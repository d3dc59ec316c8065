"""The columns of `ryushift get`, for each thing that it lists."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Cell = Callable[[Any], object]
Columns = dict[str, Cell]


def _at(path: str, show: Cell = lambda value: value, default: object = None) -> Cell:
    """The field at a dotted path. Replies leave out fields that hold their default."""

    def cell(value: Any) -> object:
        for name in path.split("."):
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


def _firewall_rule(rule: dict[str, Any]) -> str:
    return f"{rule['type']}:{''.join(rule['to'].values())}"


def _rules(direction: str) -> Cell:
    """How many rules allow traffic one way, or nothing if the policy leaves that way open."""

    def cell(policy: dict[str, Any]) -> object:
        spec = policy["spec"]
        types = spec.get("policyTypes") or ["Ingress", *["Egress"] * ("egress" in spec)]
        return (len(spec.get(direction.lower(), ())) or "deny") if direction in types else None

    return cell


_NAME = {"name": _at("metadata.name")}
_NAMESPACED = {"namespace": _at("metadata.namespace"), **_NAME}
_LABELS = {"labels": _at("metadata.labels", _labels)}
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
    },
    "services": {
        **_NAMESPACED,
        "type": _at("spec.type", default="ClusterIP"),
        "cluster-ip": _at("spec.clusterIP"),
        "ports": _at("spec.ports", _each(_service_port)),
        "selector": _at("spec.selector", _labels),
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
    "externalhosts": {
        **_NAME,
        "ip": _at("spec.ip"),
        "ports": _at("spec.ports", default=80),
        "dns-names": _at("spec.dnsNames"),
    },
    "deployments": _REPLICATED,
    "deploymentconfigs": _REPLICATED,
    "statefulsets": _REPLICATED,
    "replicasets": _REPLICATED,
    "replicationcontrollers": _REPLICATED,
    "switches": _fields("node", "bridge", "connected", "revision", "flows", "error"),
    "agents": _fields("node", "connected", "revision", "elements", "error"),
    "mac-bindings": _fields("ip", "mac", "node", "source", "owner"),
}


def columns_of(plural: str) -> Columns:
    return _COLUMNS.get(plural, {**_NAMESPACED, **_LABELS})
