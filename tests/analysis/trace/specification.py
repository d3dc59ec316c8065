"""Each kind of policy as its API reference words it, on plain manifests.

It shares no code with ryushift. An end is a pod's manifest, or an outside address.
"""

from ipaddress import ip_address, ip_network


def allows(namespaces, policies, client, server, protocol, port, admins=()):
    """`namespaces` gives the labels of each. Both ends must allow a connection.

    `admins` are of v1alpha1: AdminNetworkPolicies, and baselines, which have no priority.
    """

    def action_of(tier, pod, direction, peers_field, other):
        for one in tier:
            if _is_admin_peer(namespaces, one["spec"]["subject"], pod):
                for rule in one["spec"][direction.lower()]:
                    if any(
                        _is_admin_peer(namespaces, peer, other) for peer in rule[peers_field]
                    ) and _any_or_empty(
                        rule, "ports", lambda entry: _is_admin_port(entry, server, protocol, port)
                    ):
                        return rule["action"]
        return "Pass"

    def side_allows(pod, direction, peers_field, other):
        first = [one for one in admins if "priority" in one["spec"]]
        first.sort(key=lambda one: one["spec"]["priority"])
        if (action := action_of(first, pod, direction, peers_field, other)) != "Pass":
            return action == "Allow"
        if not (isolating := [one for one in policies if _isolates(one, pod, direction)]):
            last = [one for one in admins if "priority" not in one["spec"]]
            return action_of(last, pod, direction, peers_field, other) != "Deny"
        return any(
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


def networks_allow(networks, client, server):
    """`networks` names each namespace's primary network, if it has one. Only pods are on one."""
    if isinstance(client, str) or isinstance(server, str):
        return True
    return len({networks.get(end["metadata"]["namespace"]) for end in (client, server)}) == 1


def egress_firewall_allows(rules, server, protocol, port):
    """Each rule is a type, a CIDR, and any ports, as "UDP" or "TCP 80"."""
    for kind, cidr, *ports in rules if isinstance(server, str) else ():
        if ip_address(server) in ip_network(cidr) and (
            not ports or protocol in ports or f"{protocol} {port}" in ports
        ):
            return kind == "Allow"
    return True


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


def _is_admin_peer(namespaces, peer, end):
    if "networks" in peer:
        return any(ip_address(address(end)) in ip_network(cidr) for cidr in peer["networks"])
    if isinstance(end, str):
        return False
    pods = peer.get("pods") or {"namespaceSelector": peer["namespaces"], "podSelector": {}}
    home, labels = namespaces[end["metadata"]["namespace"]], end["metadata"]["labels"]
    return _selects(pods["namespaceSelector"], home) and _selects(pods["podSelector"], labels)


def _is_admin_port(entry, server, protocol, port):
    if name := entry.get("namedPort"):
        return _is_port({"protocol": protocol, "port": name}, server, protocol, port)
    if span := entry.get("portRange"):
        return span["protocol"] == protocol and span["start"] <= port <= span["end"]
    return entry["portNumber"] == {"protocol": protocol, "port": port}
