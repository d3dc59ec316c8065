"""For random clusters and policies, Open vSwitch decides as the Kubernetes specification does."""

from contextlib import closing
from ipaddress import ip_address, ip_network
from itertools import permutations
from random import Random

import pytest

from ryu_apps.analysis.reach.names import is_cidr
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reach import reach
from ryu_apps.analysis.reach.report import items_by
from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.trace.trace import trace
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Cluster, Draft
from ryu_apps.state.resource import Key
from tests.analysis.trace.clusters import firewall
from tests.analysis.trace.specification import address, allows, firewall_allows, tenancy_allows
from tests.support.manifests import (
    cluster_of,
    drafted,
    namespace,
    net_namespace,
    network,
    pod,
    resource,
)

NAMESPACES = ("default", "red", "blue")
SUBNETS = {"node-1": "10.128.0", "node-2": "10.129.0"}
OUTSIDE = ("8.8.8.8", "10.1.2.3", "198.51.100.9", "198.51.100.200")
PROTOCOLS = ("TCP", "TCP", "UDP", "SCTP")
PORTS = (1, 53, 79, 80, 81, 90, 91, 443, 8080, 65535)
LABELS = {"app": ["web", "db", "api"], "tier": ["front", "back"]}
BLOCKS = (
    {"cidr": "0.0.0.0/0"},
    {"cidr": "0.0.0.0/0", "except": ["10.128.0.0/14", "198.51.100.128/25"]},
    {"cidr": "10.0.0.0/8", "except": ["10.129.0.0/16"]},
    {"cidr": "10.128.0.0/29"},
    {"cidr": "198.51.100.0/24"},
    {"cidr": "::/0"},
)


class World:
    def __init__(self, seed):
        self.random = Random(seed)
        self.namespaces = {name: self.labels() for name in NAMESPACES}
        self.pods = [self.pod(number) for number in range(7)]
        self.policies = [self.policy(number) for number in range(self.random.randint(1, 5))]
        self.is_multitenant = seed % 4 == 3
        self.vnids = {"default": 0} | {
            name: self.random.choice([0, 11, 11, 12]) for name in NAMESPACES[1:]
        }
        self.firewalls = {name: self.some(self.firewall_rule, 3) for name in NAMESPACES[1:]}
        if self.is_multitenant and len(set(self.vnids.values())) < len(self.vnids):
            self.firewalls = {}  # admission refuses one in a namespace that shares its VNID

    def manifests(self):
        namespaces = (namespace(name, **labels) for name, labels in self.namespaces.items())
        nodes = (
            resource("v1", "Node", name, spec={"podCIDR": f"{subnet}.0/23"})
            for name, subnet in SUBNETS.items()
        )
        firewalls = (firewall(f"{name}/out", *rules) for name, rules in self.firewalls.items())
        tenants = [
            network("multitenant"),
            *(net_namespace(name, netid=vnid) for name, vnid in self.vnids.items()),
        ]
        return [
            *(tenants if self.is_multitenant else [network("networkpolicy")]),
            *nodes,
            *namespaces,
            *self.pods,
            *self.policies,
            *firewalls,
        ]

    def allows(self, client, server, protocol, port):
        if not firewall_allows(self.firewalls, client, server):
            return False
        if self.is_multitenant:
            return tenancy_allows(self.vnids, client, server)
        return allows(self.namespaces, self.policies, client, server, protocol, port)

    def firewall_rule(self):
        cidrs = "0.0.0.0/0", "8.8.8.8/32", "198.51.100.0/24", "198.51.100.128/25"
        return self.random.choice(["Allow", "Deny"]), self.random.choice(cidrs)

    def pairs(self):
        pairs = permutations([*self.pods, *OUTSIDE], 2)
        return [pair for pair in pairs if not all(isinstance(end, str) for end in pair)]

    def some(self, make, most=2):
        return [make() for _ in range(self.random.randint(0, most))]

    def labels(self):
        chosen = (key for key in LABELS if self.random.random() < 0.7)
        return {key: self.random.choice(LABELS[key]) for key in chosen}

    def pod(self, number):
        choose, host = self.random.choice, list(SUBNETS)[number % 2]
        ports = [
            {"name": name, "containerPort": port, "protocol": choose(PROTOCOLS)}
            for name, port in zip(("http", "admin"), self.random.sample(PORTS, 2), strict=True)
            if self.random.random() < 0.7
        ]
        path, ip = f"{NAMESPACES[number % 3]}/pod-{number}", f"{SUBNETS[host]}.{2 * number + 2}"
        return pod(path, host, self.labels(), ports, ip)

    def selector(self):
        key = self.random.choice(list(LABELS))
        values = self.random.sample(LABELS[key], self.random.randint(1, 2))
        expressions = [
            {"key": key, "operator": "In", "values": values},
            {"key": key, "operator": "NotIn", "values": values},
            {"key": key, "operator": "Exists"},
            {"key": key, "operator": "DoesNotExist"},
        ]
        by_label = {"matchLabels": {key: values[0]}}
        by_expression = {"matchExpressions": [self.random.choice(expressions)]}
        both = {"matchLabels": self.labels(), **by_expression}
        return self.random.choice([{}, {}, by_label, by_expression, both])

    def peer(self):
        pods, namespaces = {"podSelector": self.selector()}, {"namespaceSelector": self.selector()}
        block = {"ipBlock": self.random.choice(BLOCKS)}
        return self.random.choice([pods, namespaces, pods | namespaces, block])

    def port(self):
        first, last = sorted(self.random.sample(PORTS, 2))
        name = self.random.choice(["http", "admin"])
        port = self.random.choice(
            [{}, {"port": first}, {"port": first, "endPort": last}, {"port": name}]
        )
        return {"protocol": self.random.choice(PROTOCOLS), **port}

    def policy(self, number):
        def rules(peers):
            return self.some(lambda: {peers: self.some(self.peer), "ports": self.some(self.port)})

        types = self.random.choice([[], [], ["Ingress"], ["Egress"], ["Ingress", "Egress"]])
        spec = {"podSelector": self.selector(), "policyTypes": types}
        spec |= {"ingress": rules("from"), "egress": rules("to")}
        path = f"{NAMESPACES[number % 3]}/policy-{number}"
        return resource("networking.k8s.io/v1", "NetworkPolicy", path, spec=spec)


def policy_keys(world):
    policies = (one for one in world.manifests() if one["kind"].endswith("Policy"))
    return {
        Key(one["kind"], one["metadata"]["namespace"], one["metadata"]["name"]) for one in policies
    }


def agreed_verdicts(shadows, world, seed):
    """Traces each of a world's pairs, and fails unless the specification says the same."""
    for client, server in world.pairs():
        protocol, port = world.random.choice(PROTOCOLS), world.random.choice(PORTS)
        result = trace(shadows, address(client), address(server), protocol, port)
        is_allowed = world.allows(client, server, protocol, port)
        assert (result.verdict == "delivered") == is_allowed, (seed, result)
        yield is_allowed


def test_traces_agree_with_the_specification_as_one_world_turns_into_the_next():
    cluster, former, verdicts = Cluster(), set(), []
    with closing(ShadowBridges(cluster)) as shadows:
        for seed in range(40):
            world, draft = World(seed), Draft(cluster)
            for key in former:
                admit.delete(draft, key)
            shadows.notice(draft.changes(), cluster.apply(draft.changes()))
            changes, former = drafted(cluster, *world.manifests()), policy_keys(world)
            shadows.notice(changes, cluster.apply(changes))
            verdicts += agreed_verdicts(shadows, world, seed)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


def is_end(name, end):
    if isinstance(end, str):
        return is_cidr(name) and ip_address(end) in ip_network(name)
    return name == "{namespace}/{name}".format(**end["metadata"])


def assert_reach_agrees(world):
    items = list(items_by(reach(cluster_of(*world.manifests()), Question()), "pod"))
    for client, server in world.pairs():
        between = [one for one in items if is_end(one.source, client) and is_end(one.to, server)]
        for protocol in set(PROTOCOLS):
            spans = [one.span for one in between if one.protocol == protocol.lower()]
            for port in PORTS:
                found = any(first <= port <= last for first, last in spans)
                case = client, server, protocol, port
                assert found == world.allows(*case), case


@pytest.mark.parametrize("seed", range(100, 112))
def test_reach_agrees_with_the_specification(seed):
    assert_reach_agrees(World(seed))
