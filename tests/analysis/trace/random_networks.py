"""Seeded logical networks: two routers joined by static routes, a second tenant, and ACLs."""

from tests.support.logical import group, logical, port, router, switch
from tests.support.manifests import node

PORTS = (22, 80, 443, 8000, 8100)
NODES = ("node-1", "node-2", "node-3")


def random_network(random):
    numbers = range(1, random.randint(3, 5))
    near = [number for number in numbers if number == 1 or random.random() < 0.5][:-1] or [1]
    far = [number for number in numbers if number not in near]
    subnets = {f"s{number}": number for number in numbers} | {"twin": 1}
    ports = [
        port(f"{name}p{index}", name, random.choice(NODES))
        for name in subnets
        for index in range(2 if name == "twin" else random.randint(2, 4))
    ]
    names = [one["metadata"]["name"] for one in ports]
    groups = {f"g{index}": random.sample(names, random.randint(1, 6)) for index in range(3)}
    priorities = random.sample(range(32768), random.randint(4, 9))
    return [
        *map(node, NODES),
        *(_switch(name, number) for name, number in subnets.items()),
        _switch("transit", 99),
        _router(random, "r1", near, far, 1),
        _router(random, "r2", far, near, 2),
        *ports,
        *(group(name, *members) for name, members in groups.items()),
        *(_acl(random, one, list(groups), list(subnets)) for one in priorities),
    ]


def _switch(name, number):
    return switch(name, f"10.0.{number}.0/24", subnet6=f"fd00:{number}::/64")


def _router(random, name, own, others, host):
    """Some routes are missing, and a longer prefix may lead to an address that nobody has."""
    transit = {"switch": "transit", "ip": f"10.0.99.{host}", "ip6": f"fd00:99::{host}"}
    peer, peer6 = f"10.0.99.{3 - host}", f"fd00:99::{3 - host}"
    routes = {f"10.0.{number}.0/24": peer for number in others}
    routes |= {f"fd00:{number}::/64": peer6 for number in others}
    routes = {prefix: hop for prefix, hop in routes.items() if random.random() < 0.9}
    routes[f"10.0.{random.choice(others)}.{random.randint(2, 6)}/32"] = "10.0.99.77"
    entries = [{"prefix": prefix, "nextHop": hop} for prefix, hop in routes.items()]
    return router(name, transit, *(f"s{number}" for number in own), routes=entries)


def _acl(random, priority, groups, switches):
    match = {}
    if protocol := random.choice([None, "TCP", "TCP", "UDP", "SCTP", "ICMP"]):
        match["protocol"] = protocol
    if protocol not in (None, "ICMP") and random.random() < 0.7:
        firsts = random.sample(PORTS, random.randint(1, 2))
        ranges = ({"port": first, "endPort": first + 100} for first in firsts)
        match["ports"] = [random.choice([one, {"port": one["port"]}]) for one in ranges]
    for end in ("source", "destination"):
        if random.random() < 0.4:
            number = random.randint(1, 3)
            cidrs = [f"10.0.{number}.0/{random.choice([24, 30])}", f"fd00:{number}::/64"]
            match[end] = random.choice([{"cidrs": cidrs}, {"portGroups": random.sample(groups, 2)}])
    if random.random() < 0.2:
        match["ipVersion"] = random.choice([4, 6])
    guarded = random.choice(
        [{"portGroup": random.choice(groups)}] * 2 + [{"switch": random.choice(switches)}]
    )
    return logical(
        "ACL", f"acl{priority}", priority=priority, match=match, **guarded,
        direction=random.choice(["from-lport", "to-lport"]), stateful=random.random() < 0.7,
        action=random.choice(["allow", "allow", "drop", "drop", "reject"]),
    )  # fmt: skip
