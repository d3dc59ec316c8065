"""Short ways to write logical networks in tests."""

from tests.support.manifests import resource


def logical(kind, name, **spec):
    return resource("ryushift.io/v1", kind, name, spec=spec)


def switch(name, subnet, **spec):
    return logical("LogicalSwitch", name, subnet=subnet, **spec)


def port(name, switch, node="node-1", **spec):
    return logical("LogicalPort", name, switch=switch, node=node, **spec)


def router(name, *ports, **spec):
    """A port is a switch's name, or an entry of `spec.ports`."""
    entries = [one if isinstance(one, dict) else {"switch": one} for one in ports]
    return logical("LogicalRouter", name, ports=entries, **spec)


def group(name, *ports):
    return logical("PortGroup", name, ports=ports)


def acl(name, group, direction, action, priority=1000, stateful=True, **match):
    spec = {"direction": direction, "action": action, "priority": priority, "stateful": stateful}
    return logical("ACL", name, portGroup=group, match=match, **spec)


def balancer(name, switches, vip, *backends, protocol="TCP", port=8000):
    entries = [{"ip": address, "port": 80} for address in backends]
    spec = {"switches": switches, "vip": vip, "port": port, "protocol": protocol}
    return logical("LoadBalancer", name, backends=entries, **spec)


def nat(kind, external, inside):
    return {"type": kind, "externalIP": external, "logicalIP": inside}


EVERYTHING = (
    switch("a", "10.0.1.0/24", subnet6="fd00:1::/64", dhcp={"dnsServers": ["9.9.9.9", "1.1.1.1"]}),
    switch("b", "10.0.2.0/24", subnet6="fd00:2::/64"),
    switch("join", "100.64.0.0/30"),
    switch("outside", "198.51.100.0/24", external=True),
    router("r", "a", "b", "join", routes=[{"prefix": "0.0.0.0/0", "nextHop": "100.64.0.2"}]),
    router(
        "gw",
        {"switch": "join", "ip": "100.64.0.2"},
        {"switch": "outside", "ip": "198.51.100.2"},
        node="node-1",
        routes=[{"prefix": "10.0.0.0/16", "nextHop": "100.64.0.1"}],
        nat=[
            nat("snat", "198.51.100.2", "10.0.0.0/16"),
            nat("floating", "198.51.100.3", "10.0.1.10"),
        ],
    ),
    port("a1", "a", ip="10.0.1.10"),
    port("a2", "a", "node-2", ip="10.0.1.11"),
    port("a3", "a", mac="learn", allowedAddresses=["10.0.1.128/25"]),
    port("b1", "b", portSecurity=False),
    port("b2", "b", "node-2", mac="learn"),
    port("child", "b", parent="a1", vlan=7),
    group("web", "a1", "a2", "a3"),
    acl(
        "ssh",
        "web",
        "to-lport",
        "allow",
        2000,
        protocol="UDP",
        source={"portGroups": ["web"]},
        ports=[{"port": 22}, {"port": 100, "endPort": 200}],
    ),
    acl("rest", "web", "to-lport", "reject"),
    acl("out", "web", "from-lport", "drop", destination={"cidrs": ["10.9.0.0/16", "fd09::/64"]}),
    balancer("lb", ["a"], "10.0.1.100", "10.0.1.10", "10.0.1.11"),
)
"""One of each feature."""
