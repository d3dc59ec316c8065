"""What a node gets, and that it is what the logical flows say."""

import random

import pytest

from ryu_apps.errors import RyushiftError
from ryu_apps.openflow.flow import cookie
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.pipelines.ovn.br_int import BR_INT
from ryu_apps.pipelines.ovn.listing import logical_flows
from ryu_apps.pipelines.ovn.tables import DATAPATH
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Draft
from ryu_apps.state.resource import every
from tests.support.logical import EVERYTHING, acl, balancer, group, port, router, switch
from tests.support.manifests import cluster_of, drafted


def fresh(cluster, node="node-1"):
    compiler = Compiler(BR_INT.root, cluster, node)
    compiler.settle()
    return compiler


def test_every_translated_flow_has_its_logical_flows_id_as_its_cookie():
    cluster = cluster_of(*EVERYTHING)
    datapaths = [*cluster.find(every(LogicalSwitch)), *cluster.find(every(LogicalRouter))]
    listed = {
        one.id: str(one.flow) for datapath in datapaths for one in logical_flows(cluster, datapath)
    }
    translated = [
        owned
        for node in ("node-1", "node-2")
        for owned in fresh(cluster, node).flows()
        if owned.item.logical
    ]
    assert {cookie(owned): owned.item.logical for owned in translated} == listed


def test_flows_stay_in_ovns_tables():
    tables = {owned.item.table for owned in fresh(cluster_of(*EVERYTHING)).flows()}
    assert tables <= {0, *range(16, 35), *range(48, 67)}


def test_a_node_gets_only_the_datapaths_that_its_ports_can_reach():
    cluster = cluster_of(
        *EVERYTHING, switch("island", "10.7.0.0/24"), port("alone", "island", "node-3")
    )
    named = {
        one.status.key: one.name
        for kind in (LogicalSwitch, LogicalRouter)
        for one in cluster.find(every(kind))
    }

    def datapaths(node):
        terms = (term for owned in fresh(cluster, node).flows() for term in owned.item.match)
        return {named[term.value] for term in terms if term.field is DATAPATH.field}

    assert datapaths("node-1") == {"a", "b", "join", "outside", "r", "gw"}
    assert datapaths("node-2") == {"a", "b", "join", "r"}
    assert datapaths("node-3") == {"island"}


def test_an_acls_flows_add_up():
    targets, peers = [f"t{n}" for n in range(100)], [f"p{n}" for n in range(100)]
    ports = [port(name, "s") for name in targets] + [port(name, "s", "node-2") for name in peers]
    cluster = cluster_of(
        switch("s", "10.0.0.0/24"), *ports, group("targets", *targets), group("peers", *peers)
    )
    here, there = fresh(cluster), fresh(cluster, "node-2")
    rule = acl(
        "a",
        "targets",
        "to-lport",
        "allow",
        source={"portGroups": ["peers"]},
        protocol="TCP",
        ports=[{"port": 80}],
    )
    delta = cluster.apply(drafted(cluster, rule))
    for compiler in (here, there):
        compiler.notice(delta)
    assert 200 < len(here.settle()) < 215
    assert there.settle() == {}


def test_a_remote_port_behind_a_router_costs_one_flow():
    switches = switch("here", "10.0.0.0/24"), switch("there", "10.0.1.0/24")
    ports = port("own", "here"), port("first", "there", "node-2")
    cluster = cluster_of(*switches, router("r", "here", "there"), *ports)
    compiler = fresh(cluster)
    compiler.notice(cluster.apply(drafted(cluster, port("second", "there", "node-2"))))
    assert [owned.item.table.title for owned in compiler.settle().values()] == ["lr_in_arp_resolve"]


def test_routers_that_share_a_switch_cost_the_same_each():
    def size(routers):
        tenants = (
            (
                switch(f"s{n}", f"10.0.{n}.0/24"),
                port(f"p{n}", f"s{n}"),
                router(f"r{n}", f"s{n}", "t"),
            )
            for n in range(routers)
        )
        compiler = fresh(cluster_of(switch("t", "100.64.0.0/16"), *sum(tenants, ())))
        return len(compiler.output), sum(map(len, compiler._readers.values()))

    few, more, most = map(size, (10, 20, 30))
    assert [b - a for a, b in zip(few, more, strict=True)] == [
        b - a for a, b in zip(more, most, strict=True)
    ]


def some_change(dice, cluster):
    switches, nodes = ["a", "b", "c"], ["node-1", "node-2"]
    name, ports = dice.choice(switches), [f"p{n}" for n in range(6)]
    wanted = dice.choice(
        [
            *EVERYTHING,
            switch("c", "10.0.3.0/24"),
            *[
                port(
                    dice.choice(ports),
                    name,
                    dice.choice(nodes),
                    **dice.choice([{}, {"mac": "learn"}]),
                )
            ]
            * 12,
            *[router("r2", *dice.sample(switches, 2), node=dice.choice(["", *nodes]))] * 4,
            *[group("web", *dice.sample(ports, 2), "a1")] * 4,
            *[balancer("lb", [name], "172.16.0.1", f"10.0.1.{dice.randrange(2, 12)}")] * 2,
        ]
    )
    try:
        if dice.random() < 0.75:
            return drafted(cluster, wanted)
        admit.delete(draft := Draft(cluster), dice.choice(sorted(cluster.resources)))
    except RyushiftError:
        return []
    return draft.changes()


@pytest.mark.parametrize("seed", range(4))
def test_after_any_changes_the_flows_equal_a_fresh_compile(seed):
    dice, cluster = random.Random(seed), cluster_of(*EVERYTHING)
    compiler, changed = fresh(cluster), 0
    for _ in range(40):
        for _ in range(dice.randint(1, 4)):
            compiler.notice(cluster.apply(some_change(dice, cluster)))
        changed += bool(compiler.settle())
        assert compiler.output == fresh(cluster).output
    assert changed > 10
