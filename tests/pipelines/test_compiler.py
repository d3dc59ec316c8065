"""A change costs what it touches, and gives what a compile from nothing would."""

import random

import pytest

from ryu_apps.errors import RyushiftError
from ryu_apps.openflow.replies import Port
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.pipelines.openshift.br0 import BR0
from ryu_apps.pipelines.openshift.tables import Table
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.net_namespaces import MULTICAST_ANNOTATION
from ryu_apps.sources.admission import admit, vnids
from ryu_apps.state.cluster import Cluster, Draft
from ryu_apps.state.resource import every
from tests.support.manifests import (
    cluster_of,
    drafted,
    namespace,
    net_namespace,
    network,
    node,
    pod,
    policy,
    resource,
    selector,
)

NAMESPACES, NODES, APPS = ["default", "red", "blue"], ["node-1", "node-2", "node-3"], "abc"


def some_selector(dice):
    operator = dice.choice(["In", "NotIn"])
    expression = {"key": "app", "operator": operator, "values": dice.sample(APPS, 2)}
    return dice.choice([{}, selector(app=dice.choice(APPS)), {"matchExpressions": [expression]}])


def some_rule(dice, peers):
    kinds = [
        {"podSelector": some_selector(dice)},
        {"namespaceSelector": some_selector(dice)},
        {"podSelector": some_selector(dice), "namespaceSelector": some_selector(dice)},
        {"ipBlock": {"cidr": "10.0.0.0/8", "except": ["10.129.0.0/16"]}},
    ]
    ports = [{"port": 80}, {"port": "http"}, {"protocol": "UDP"}, {"port": 81, "endPort": 99}]
    return {
        peers: dice.sample(kinds, dice.randrange(3)),
        "ports": dice.sample(ports, dice.randrange(3)),
    }


def some_resource(dice):
    name, app = dice.choice(NAMESPACES), dice.choice(APPS)
    number = dice.randrange(4)
    path = f"{name}/x{number}"
    http = {"name": "http", "containerPort": dice.choice([80, 8080])}
    firewall = [{"type": dice.choice(["Allow", "Deny"]), "to": {"cidrSelector": "198.51.100.0/24"}}]
    outside = [
        {"addresses": [{"ip": f"198.51.100.{dice.randrange(1, 3)}"}], "ports": [{"port": 80}]}
    ]
    rules = {"ingress": [some_rule(dice, "from")], "egress": [some_rule(dice, "to")][: number % 2]}
    return dice.choice(
        [
            *[pod(path, NODES[number % 3], {"app": app}, [http], mac="learn")] * 2,
            *[pod(path, NODES[number % 3], {"app": app}, [http])] * 4,
            *[policy(path, podSelector=some_selector(dice), **rules)] * 4,
            namespace(name, app=app),
            net_namespace(name, {MULTICAST_ANNOTATION: dice.choice(["true", "false"])}),
            net_namespace(name, egressIPs=["198.51.100.99"][: number % 2]),
            node(dice.choice(NODES)),
            resource("v1", "Service", path, spec={"ports": [{"port": 80}]}),
            resource("v1", "Endpoints", path, subsets=outside),
            resource(
                "network.openshift.io/v1", "EgressNetworkPolicy", path, spec={"egress": firewall}
            ),
        ]
    )


def some_change(dice, cluster):
    draft, verb = Draft(cluster), dice.random()
    try:
        if verb < 0.2:
            admit.delete(draft, dice.choice(sorted(cluster.resources)))
        elif verb < 0.25:
            vnids.join(draft, ["red"], "blue")
        elif verb < 0.3:
            vnids.isolate(draft, ["red"])
        else:
            return drafted(cluster, some_resource(dice))
    except RyushiftError:
        return []
    return draft.changes()


def some_ports(dice, cluster):
    names = ["vxlan0", "tun0", *(one.status.port for one in cluster.find(every(Pod)))]
    mac = f"02:00:00:00:00:0{dice.randrange(2)}"
    return {name: Port(n, mac) for n, name in enumerate(names, 1) if dice.random() < 0.9}


def fresh(cluster, ports=None, node="node-1"):
    compiler = Compiler(BR0.root, cluster, node, ports)
    compiler.settle()
    return compiler


@pytest.mark.parametrize("mode", ["multitenant", "networkpolicy"])
@pytest.mark.parametrize("seed", range(6))
def test_after_any_changes_the_flows_equal_a_fresh_compile(mode, seed):
    dice = random.Random(seed)
    cluster, ports = cluster_of(network(mode), *map(node, NODES)), {}
    compiler, switch, changed = Compiler(BR0.root, cluster, "node-1", ports), {}, 0
    for _ in range(80):
        for _ in range(dice.randint(1, 3)):
            compiler.notice(cluster.apply(some_change(dice, cluster)))
        if dice.random() < 0.3:
            compiler.set_ports(ports := some_ports(dice, cluster))
        updates = compiler.settle()
        changed += bool(updates)
        switch = {slot: owned for slot, owned in (switch | updates).items() if owned}
        assert switch == compiler.output == fresh(cluster, ports).output
    assert changed > 15


def test_changes_made_during_a_compile_are_taken_in():
    dice = random.Random(1)
    crowd = [pod(f"red/p{n}", labels={"app": "a"}) for n in range(300)]
    cluster = cluster_of(*map(node, NODES), *crowd)
    compiler, pauses = Compiler(BR0.root, cluster, "node-1"), []

    def meddle():
        pauses.append(1)
        for _ in range(10 if len(pauses) < 20 else 0):
            compiler.notice(cluster.apply(some_change(dice, cluster)))

    compiler.settle(meddle)
    assert pauses
    assert compiler.output == fresh(cluster).output


def test_deleting_everything_leaves_nothing_behind():
    dice, cluster = random.Random(2), Cluster()
    compiler = Compiler(BR0.root, cluster, "node-1")
    cluster.apply(drafted(cluster, *map(node, NODES)))
    for _ in range(100):
        compiler.notice(cluster.apply(some_change(dice, cluster)))
        compiler.settle()
    draft = Draft(cluster)
    for key in cluster.resources:
        draft.delete(key)
    compiler.notice(cluster.apply(draft.changes()))
    compiler.settle()
    assert (compiler.output, compiler._claims, compiler._parts) == ({}, {}, {})
    assert len(compiler._readers) == 1


class TestTwoHundredTargetsAndPeers:
    @pytest.fixture
    def pods(self):
        targets = [pod(f"shop/db-{n}", "node-1", {"app": "db"}) for n in range(200)]
        return targets + [pod(f"shop/web-{n}", "node-2", {"app": "web"}) for n in range(200)]

    rule = {"from": [{"podSelector": selector(app="web")}], "ports": [{"port": 5432}]}
    allow = policy("shop/allow", {"app": "db"}, ingress=[rule])

    def test_flows_add_up_and_do_not_multiply(self, pods):
        cluster = cluster_of(*pods)
        compiler = fresh(cluster)
        compiler.notice(cluster.apply(drafted(cluster, self.allow)))
        added = [owned.item for owned in compiler.settle().values()]
        assert sum(flow.priority == 150 for flow in added) == 200 + 200 + 2 + 1
        assert sum(flow.priority == 100 for flow in added) == 200
        assert {flow.table for flow in added} == {Table.POLICY}

    def test_a_node_without_a_target_gets_nothing(self, pods):
        cluster = cluster_of(*pods)
        compiler = fresh(cluster, node="node-2")
        compiler.notice(cluster.apply(drafted(cluster, self.allow)))
        assert compiler.settle() == {}

    def test_one_more_peer_is_one_more_flow(self, pods):
        cluster = cluster_of(*pods, self.allow)
        compiler = fresh(cluster)
        compiler.notice(cluster.apply(drafted(cluster, pod("shop/new", "node-2", {"app": "web"}))))
        assert len(compiler.settle()) == 1
