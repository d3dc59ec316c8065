"""With admin tiers, user-defined networks and EgressFirewalls, all answers still agree."""

from contextlib import closing

import pytest

from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.trace.trace import trace
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Cluster, Draft
from tests.analysis.trace import specification
from tests.analysis.trace.test_specification import (
    PORTS,
    PROTOCOLS,
    World,
    agreed_verdicts,
    assert_reach_agrees,
)
from tests.support.cluster_policies import (
    ALL,
    PRIMARY,
    admin,
    as_alpha_2,
    baseline,
    cluster_network,
    egress_firewall,
    rule,
    user_network,
    within,
)
from tests.support.manifests import namespace, pod, policy, selector
from tests.support.writing import manifests

NETWORKS = (
    {},
    {},
    {},
    {"red": "own"},
    {"red": "own", "blue": "wide"},
    {"red": "wide", "blue": "wide"},
)
CIDRS = ("0.0.0.0/0", "10.128.0.0/29", "10.129.0.0/16", "198.51.100.0/24", "8.8.8.8/32", "::/0")


class TieredWorld(World):
    def __init__(self, seed):
        super().__init__(seed)
        self.is_multitenant, self.firewalls = False, {}
        self.policies = self.policies[:2]
        self.networks = NETWORKS[seed % len(NETWORKS)]
        for name, network in self.networks.items():
            self.namespaces[name] |= {"network": network, **PRIMARY}
        priorities = self.random.sample([0, 1, 15, 16, 500, 1000], self.random.randint(1, 4))
        self.admins = [
            admin(f"at-{priority}", priority, *self.sides("Allow", "Deny", "Pass"))
            for priority in priorities
        ]
        self.admins.append(baseline(*self.sides("Allow", "Deny")))
        self.written = [self.random.choice([one, as_alpha_2(one)]) for one in self.admins]
        self.walls = {name: self.some(self.wall, 3) for name in self.namespaces}

    def manifests(self):
        own = (user_network(f"{name}/own") for name, of in self.networks.items() if of == "own")
        walls = (egress_firewall(name, *rules) for name, rules in self.walls.items())
        wide = cluster_network("wide", network="wide")
        return [*super().manifests(), *self.written, *own, wide, *walls]

    def allows(self, client, server, protocol, port):
        case = server, protocol, port
        wall = () if isinstance(client, str) else self.walls[client["metadata"]["namespace"]]
        return (
            specification.networks_allow(self.networks, client, server)
            and specification.egress_firewall_allows(wall, *case)
            and specification.allows(self.namespaces, self.policies, client, *case, self.admins)
        )

    def wall(self):
        ports = self.some(lambda: self.random.choice(["TCP", "UDP 53", "TCP 80", "SCTP 443"]))
        return *self.firewall_rule(), *ports

    def sides(self, *actions):
        rules = [self.some(lambda e=is_egress: self.rule(actions, e), 4) for is_egress in (0, 1)]
        return self.admin_pods(), *rules

    def admin_pods(self):
        pods = {"namespaceSelector": self.selector(), "podSelector": self.selector()}
        return self.random.choice([{"namespaces": self.selector()}, {"pods": pods}])

    def rule(self, actions, is_egress):
        peers = [self.admin_pods(), *self.some(self.admin_pods, 1)]
        ports = self.some(self.admin_port)
        if is_egress and self.random.random() < 0.3:
            peers[0] = {"networks": self.random.sample(CIDRS, 2)}
            ports = [one for one in ports if "namedPort" not in one]
        return {"action": self.random.choice(actions), "peers": peers, "ports": ports}

    def admin_port(self):
        first, last = sorted(self.random.sample(PORTS, 2))
        protocol = self.random.choice(PROTOCOLS)
        return self.random.choice(
            [
                {"portNumber": {"protocol": protocol, "port": first}},
                {"portRange": {"protocol": protocol, "start": first, "end": last}},
                {"namedPort": self.random.choice(["http", "admin"])},
            ]
        )


def test_traces_agree_with_the_specification_as_one_world_turns_into_the_next():
    cluster, verdicts = Cluster(), []
    with closing(ShadowBridges(cluster)) as shadows:
        for seed in range(24):
            world, draft = TieredWorld(seed), Draft(cluster)
            admit.apply(draft, manifests(*world.manifests()), prune=True)
            shadows.notice(draft.changes(), cluster.apply(draft.changes()))
            verdicts += agreed_verdicts(shadows, world, seed)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


@pytest.mark.parametrize("seed", range(100, 112))
def test_reach_agrees_with_the_specification(seed):
    assert_reach_agrees(TieredWorld(seed))


@pytest.mark.parametrize(
    ("to", "port", "verdict", "words"),
    [
        ("shop/db", 22, "dropped", ['denied by AdminNetworkPolicy guard, ingress[0] "no {ssh}"']),
        ("shop/db", 80, "delivered", ["passed on by", "allowed by NetworkPolicy shop/db"]),
        ("shop/db", 81, "dropped", ["isolated for ingress", 'ingress[1] "theirs", in the admin']),
        ("shop/web", 80, "dropped", ["default, ingress[0], in the baseline tier", "passed on by"]),
    ],
)
def test_a_trace_names_the_rule_that_decided_and_any_pass_before_it(
    shadows_of, to, port, verdict, words
):
    rules = [rule("Deny", ALL, ports=[22], name="no {ssh}"), rule("Pass", ALL, name="theirs")]
    shadows = shadows_of(
        *(pod("ops/probe"), pod("shop/web"), pod("shop/db", labels={"app": "db"})),
        admin("guard", 5, within("shop"), rules),
        policy("shop/db", {"app": "db"}, ingress=[{"ports": [{"port": 80}]}]),
        baseline(ALL, [rule("Deny", ALL)]),
    )
    result = trace(shadows, "ops/probe", to, "tcp", port)
    assert result.verdict == verdict
    assert [one for one in words if one not in result.reason] == []


def test_a_user_defined_network_reaches_the_clusters_dns_and_nothing_else_of_it(shadows_of):
    dns = pod("kube-system/dns", labels={"k8s-app": "kube-dns"})
    shadows = shadows_of(namespace("red", **PRIMARY), user_network("red/net"), pod("red/a"), dns)
    assert trace(shadows, "red/a", "kube-system/dns", "udp", 53).verdict == "delivered"
    refused = trace(shadows, "red/a", "kube-system/dns", "tcp", 9153)
    assert "denied by UserDefinedNetwork red/net, other network" in refused.reason


def test_a_baseline_keeps_a_pod_from_its_own_node_unless_a_network_policy_selects_it(shadows_of):
    to_anybody = policy("isolated/out", policyTypes=["Egress"], egress=[{}])
    shadows = shadows_of(
        *(pod("open/app"), pod("isolated/app"), to_anybody),
        baseline(ALL, egress=[rule("Deny", {"nodes": selector()})]),
    )
    assert trace(shadows, "open/app", "node-1", "tcp", 22).verdict == "dropped"
    assert trace(shadows, "isolated/app", "node-1", "tcp", 22).verdict == "delivered"


DNS = within("kube-system", **{"k8s-app": "kube-dns"})
SHUT = rule("Deny", {"networks": ["0.0.0.0/0"]})
ISOLATED = policy("red/out", policyTypes=["Egress"])


@pytest.mark.parametrize(
    ("documents", "verdict"),
    [
        ([admin("a", 1, ALL, egress=[SHUT])], "dropped"),
        ([admin("a", 1, ALL, egress=[rule("Allow", DNS), SHUT]), ISOLATED], "delivered"),
        ([admin("a", 1, ALL, egress=[rule("Pass", DNS), SHUT]), ISOLATED], "dropped"),
        ([admin("a", 1, ALL, egress=[rule("Deny", {"nodes": {}})])], "delivered"),
        ([baseline(ALL, egress=[rule("Deny", DNS)])], "dropped"),
        ([baseline(ALL, egress=[SHUT]), policy("red/out", egress=[{}])], "delivered"),
    ],
)
def test_every_tier_judges_the_nodes_name_server_as_the_dns_pods(shadows_of, documents, verdict):
    shadows = shadows_of(pod("red/a"), *documents)
    assert trace(shadows, "red/a", "10.128.0.1", "udp", 53).verdict == verdict
