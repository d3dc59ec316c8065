"""Seeded networks with gateways, NAT, load balancers and ACLs, in both families.

The hosts stay the same from seed to seed, so one lab can change from each network to the next.
"""

from tests.support.logical import group, logical, nat, port, router, switch

NEAR, NEAR6, FAR = "198.51.100.7", "2001:db8::7", "203.0.113.9"
GATEWAY, GATEWAY6 = "198.51.100.2", "2001:db8::2"
HOSTS = {"a1": (1, 11), "a2": (1, 12), "a3": (1, 13), "b1": (2, 11), "b2": (2, 12)}
SWITCHES = {"a": 1, "b": 2}
NODES = ("node-1", "node-2")
VIP_PORT = 8000


def random_cloud(random, *, like_ovn):
    """With `like_ovn`, it avoids what we do otherwise than OVN by design: see docs/br-int.md."""
    groups = {f"g{n}": random.sample(list(HOSTS), random.randint(1, 3)) for n in range(2)}
    priorities = random.sample(range(1, 32768), random.randint(2, 5))
    return [
        logical("ExternalHost", "near", ip=NEAR),
        logical("ExternalHost", "far", ip=FAR),
        switch("public", "198.51.100.0/24", subnet6="2001:db8::/64", external=True),
        *(_switch(name, number) for name, number in {**SWITCHES, "join": 99}.items()),
        *(
            port(name, name[0], NODES[last % 2], ip=_address(name, 4), ip6=_address(name, 6))
            for name, (_, last) in HOSTS.items()
        ),
        *_routers(random, like_ovn),
        *(group(name, *members) for name, members in groups.items()),
        *(_acl(random, priority, list(groups), like_ovn) for priority in priorities),
        *(_balancer(random, number, like_ovn) for number in range(3)),
    ]


def _address(name, version):
    return ("10.0.{}.{}" if version == 4 else "fd00:{}::{}").format(*HOSTS[name])


def _switch(name, number):
    return switch(name, f"10.0.{number}.0/24", subnet6=f"fd00:{number}::/64")


def _attached(name, number, last):
    return {"switch": name, "ip": f"10.0.{number}.{last}", "ip6": f"fd00:{number}::{last}"}


def _routes(hops):
    return [{"prefix": prefix, "nextHop": hop} for prefix, hop in hops.items()]


def _routers(random, like_ovn):
    """A gateway behind a distributed router, or one that holds the switches itself."""
    inside = [_attached(name, number, 1) for name, number in SWITCHES.items()]
    public = {"switch": "public", "ip": GATEWAY, "ip6": GATEWAY6}
    routes = {"0.0.0.0/0": NEAR} if random.random() < 0.6 else {}
    spec = {
        "node": random.choice(NODES),
        "nat": [*_nat(random, 4, like_ovn), *_nat(random, 6, like_ovn)],
    }
    if not like_ovn and random.random() < 0.6:
        return [router("gw", *inside, public, routes=_routes(routes), **spec)]
    routes |= {"10.0.0.0/16": "10.0.99.1", "fd00::/16": "fd00:99::1"}
    outward = _routes({"0.0.0.0/0": "10.0.99.2", "::/0": "fd00:99::2"})
    return [
        router("r", *inside, _attached("join", 99, 1), routes=outward),
        router("gw", _attached("join", 99, 2), public, routes=_routes(routes), **spec),
    ]


def _nat(random, version, like_ovn):
    external = ("198.51.100.{}" if version == 4 else "2001:db8::{}").format
    wide = ["10.0.0.0/16", "10.0.1.0/24", "0.0.0.0/0"]
    wide = wide if version == 4 else ["fd00::/16", "fd00:1::/64", "::/0"]
    hidden = [*wide[: 2 if like_ovn else 3], _address(random.choice(list(HOSTS)), version)]
    for one in random.sample(hidden, random.randint(0, 2)):
        yield nat("snat", external(random.choice([2, 40])), one)
    for number, name in enumerate(random.sample(list(HOSTS), 2)):
        kind = random.choice(["dnat", "floating"])
        yield nat(kind, external(50 + number), _address(name, version))


def _balancer(random, number, like_ovn):
    version = random.choice([4, 4, 6])
    subnet = 9 if like_ovn else random.choice([1, 9])
    vip = ("10.0.{}.{}" if version == 4 else "fd00:{}::{}").format(subnet, 100 + number)
    backend = {"ip": _address(random.choice(list(HOSTS)), version), "port": 80}
    return logical(
        "LoadBalancer", f"lb{number}", vip=vip, port=VIP_PORT, backends=[backend],
        switches=random.choice([["a"], ["b"], ["a", "b"]]), protocol=random.choice(["TCP", "UDP"]),
    )  # fmt: skip


def _acl(random, priority, groups, like_ovn):
    match, direction = {}, random.choice(["from-lport", "to-lport"])
    if protocol := random.choice([None, "TCP", "UDP", "ICMP"]):
        match["protocol"] = protocol
    if protocol == "ICMP" and random.random() < 0.7:
        version, kind = random.choice([(4, 8), (4, 0), (6, 128), (6, 129)])
        match |= {"ipVersion": version, "icmpTypes": [{"type": kind}]}
    elif protocol in ("TCP", "UDP") and random.random() < 0.7:
        ranges = [
            {"port": 80},
            {"port": 81, "endPort": VIP_PORT},
            {"port": 32768, "endPort": 65535},
        ]
        match[random.choice(["ports", "sourcePorts"])] = [random.choice(ranges)]
    if random.random() < 0.5:
        cidrs = random.choice(
            [["10.0.1.0/24", "fd00:1::/64"], ["198.51.100.0/24", "2001:db8::/64"]]
        )
        peers = random.choice([{"cidrs": cidrs}, {"portGroups": [random.choice(groups)]}])
        match["source" if direction == "to-lport" else "destination"] = peers
    return logical(
        "ACL", f"acl{priority}", priority=priority, match=match, direction=direction,
        portGroup=random.choice(groups), stateful=like_ovn or random.random() < 0.6,
        action=random.choice(["allow", "drop", "drop", "reject"]),
    )  # fmt: skip
