"""NetworkPolicy as the Kubernetes API reference words it, on plain manifests.

It shares no code with ryushift. An end is a pod's manifest, or an outside address.
"""

from ipaddress import ip_address, ip_network


def allows(namespaces, policies, client, server, protocol, port):
    """`namespaces` gives the labels of each. Both ends must allow a connection."""

    def side_allows(pod, direction, peers_field, other):
        isolating = [one for one in policies if _isolates(one, pod, direction)]
        return not isolating or any(
            _any_or_empty(rule, peers_field, lambda peer: _is_peer(namespaces, one, peer, other))  # noqa: B023
            and _any_or_empty(rule, "ports", lambda entry: _is_port(entry, server, protocol, port))
            for one in isolating
            for rule in one["spec"].get(direction.lower(), [])
        )

    return side_allows(client, "Egress", "to", server) and side_allows(
        server, "Ingress", "from", client
    )


def tenancy_allows(vnids, client, server):
    """Multitenant mode: the two VNIDs are equal, or one is 0. The outside counts as 0."""
    ends = {
        0 if isinstance(end, str) else vnids[end["metadata"]["namespace"]]
        for end in (client, server)
    }
    return len(ends) == 1 or 0 in ends


def firewall_allows(firewalls, client, server):
    """The first rule of the client's namespace that holds an outside server decides."""
    if isinstance(client, str) or not isinstance(server, str):
        return True
    rules = firewalls.get(client["metadata"]["namespace"], [])
    return (
        next((kind for kind, cidr in rules if ip_address(server) in ip_network(cidr)), "Allow")
        == "Allow"
    )


def address(end):
    return end if isinstance(end, str) else end["status"]["podIP"]


def _any_or_empty(rule, field, test):
    return not rule.get(field) or any(map(test, rule[field]))


def _isolates(policy, pod, direction):
    spec = policy["spec"]
    types = spec.get("policyTypes") or ["Ingress"] + ["Egress"] * bool(spec.get("egress"))
    return (
        not isinstance(pod, str)
        and direction in types
        and pod["metadata"]["namespace"] == policy["metadata"]["namespace"]
        and _selects(spec["podSelector"], pod["metadata"]["labels"])
    )


def _selects(selector, labels):
    def holds(key, operator, values=()):
        return {
            "In": key in labels and labels[key] in values,
            "NotIn": key not in labels or labels[key] not in values,
            "Exists": key in labels,
            "DoesNotExist": key not in labels,
        }[operator]

    return all(
        labels.get(key) == value for key, value in selector.get("matchLabels", {}).items()
    ) and all(holds(**expression) for expression in selector.get("matchExpressions", []))


def _is_peer(namespaces, policy, peer, end):
    if block := peer.get("ipBlock"):
        inside = [
            ip_address(address(end)) in ip_network(cidr)
            for cidr in (block["cidr"], *block.get("except", []))
        ]
        return inside[0] and not any(inside[1:])
    if isinstance(end, str):
        return False
    home = end["metadata"]["namespace"]
    if "namespaceSelector" in peer:
        in_namespace = _selects(peer["namespaceSelector"], namespaces[home])
    else:
        in_namespace = home == policy["metadata"]["namespace"]
    return in_namespace and _selects(peer.get("podSelector", {}), end["metadata"]["labels"])


def _is_port(entry, server, protocol, port):
    if entry.get("protocol", "TCP") != protocol:
        return False
    if "port" not in entry:
        return True
    if isinstance(entry["port"], int):
        return entry["port"] <= port <= entry.get("endPort", entry["port"])
    return not isinstance(server, str) and any(
        (one.get("name"), one.get("protocol", "TCP"), one["containerPort"])
        == (entry["port"], protocol, port)
        for container in server["spec"]["containers"]
        for one in container["ports"]
    )
