"""If a change to a policy alters what any possible pod or address may do, `--against` shows it."""

from copy import deepcopy
from itertools import product
from random import Random

import pytest

from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reach import changes
from tests.analysis.trace.specification import allows
from tests.support.manifests import cluster_of, namespace, network, pod, resource

NAME = "kubernetes.io/metadata.name"
NAMESPACES = {
    "a": {NAME: "a", "team": "red"},
    "b": {NAME: "b"},
    "absent": {NAME: "absent"},
    "absent-red": {NAME: "absent-red", "team": "red"},
}
LABELS = [
    {key: value for key, value in (("app", app), ("tier", tier)) if value}
    for app, tier in product((None, "web", "db", "unnamed"), (None, "x"))
]
POD_SELECTORS = [
    {},
    {"matchLabels": {"app": "web"}},
    {"matchLabels": {"app": "db"}},
    {"matchLabels": {"tier": "x"}},
    {"matchLabels": {"app": "web", "tier": "x"}},
    {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["db"]}]},
    {"matchExpressions": [{"key": "app", "operator": "In", "values": ["db", "web"]}]},
    {"matchExpressions": [{"key": "app", "operator": "Exists"}]},
    {"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]},
]
NAMESPACE_SELECTORS = [
    {},
    {"matchLabels": {"team": "red"}},
    {"matchLabels": {NAME: "b"}},
    {"matchExpressions": [{"key": NAME, "operator": "NotIn", "values": ["a"]}]},
]
BLOCKS = [
    {"cidr": "10.128.0.0/15"},
    {"cidr": "203.0.113.0/24"},
    {"cidr": "0.0.0.0/0", "except": ["10.128.0.0/14"]},
    {"cidr": "2001:db8::/32"},
]
PORTS = (80, 81)
PRESENT = [
    pod("a/web", labels={"app": "web", "tier": "x"}, ip="10.128.0.5"),
    pod("b/db", labels={"app": "db"}, ip="10.128.0.6"),
]
POSSIBLE = [
    pod(f"{home}/any", labels=labels, ip=address)
    for home, labels, address in product(NAMESPACES, LABELS, ("10.129.0.9", "10.131.0.9"))
]
ADDRESSES = ["203.0.113.9", "198.51.100.9", "2001:db8::9"]


def peer(random):
    pods, namespaces = random.choice(POD_SELECTORS), random.choice(NAMESPACE_SELECTORS)
    return random.choice(
        [
            {"podSelector": pods},
            {"namespaceSelector": namespaces},
            {"podSelector": pods, "namespaceSelector": namespaces},
            {"ipBlock": random.choice(BLOCKS)},
        ]
    )


def rule(random, peers):
    ports = [{"port": 80}] * random.randrange(2)
    return {peers: [peer(random) for _ in range(random.choice((1, 1, 2, 3)))], "ports": ports}


def random_policy(random, number):
    direction, peers = random.choice([("Ingress", "from"), ("Egress", "to")])
    spec = {
        "podSelector": random.choice(POD_SELECTORS),
        "policyTypes": [direction],
        direction.lower(): [rule(random, peers) for _ in range(random.randint(1, 2))],
    }
    path = f"{random.choice('ab')}/p{number}"
    return resource("networking.k8s.io/v1", "NetworkPolicy", path, spec=spec)


def edited(random, policies):
    """A small edit, which often concerns no pod in the input."""
    policies = deepcopy(policies)
    spec = random.choice(policies)["spec"]
    one = random.choice(spec.get("ingress") or spec["egress"])
    peers = one.get("from") or one["to"]
    match random.randrange(5):
        case 0:
            spec["podSelector"] = random.choice(POD_SELECTORS)
        case 1:
            peers[0] = peer(random)
        case 2:
            peers.append(peer(random))
        case 3:
            one["ports"] = [] if one["ports"] else [{"port": 80}]
        case 4:
            policies.append(random_policy(random, 9))
    return policies


def altered(before, after):
    """The pairs that the specification treats differently."""
    for client, server in product([*PRESENT, *POSSIBLE, *ADDRESSES], repeat=2):
        if (client is not server or client in POSSIBLE) and any(
            allows(NAMESPACES, before, client, server, "TCP", port)
            != allows(NAMESPACES, after, client, server, "TCP", port)
            for port in PORTS
        ):
            yield client, server


@pytest.mark.parametrize("seed", range(30))
def test_against_shows_a_change_exactly_when_some_pod_or_address_fares_otherwise(seed):
    random = Random(seed)
    before = [random_policy(random, number) for number in range(3)]
    after = edited(random, before)
    rest = network("networkpolicy"), namespace("a", team="red"), namespace("b"), *PRESENT
    states = (cluster_of(*rest, *policies) for policies in (before, after))
    items = changes(*states, Question("tcp", from_files=True)).items
    pairs = list(altered(before, after))
    assert bool(items) == bool(pairs)
    shown = {(item.source, item.to) for item in items}
    for one, other in product(PRESENT, repeat=2):
        names = ("{namespace}/{name}".format(**end["metadata"]) for end in (one, other))
        assert (tuple(names) in shown) == ((one, other) in pairs)
