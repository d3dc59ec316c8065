from contextlib import closing
from itertools import permutations
from random import Random

import pytest
import yaml

from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reach import reach
from ryu_apps.analysis.reach.report import items_by
from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.trace.trace import trace
from ryu_apps.analysis.trace.tracer import Tracer
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.state.resource import every
from tests.analysis.trace.random_networks import random_network
from tests.analysis.trace.test_logical import CLOUD
from tests.support.lab import TOPOLOGIES
from tests.support.logical import acl, balancer, group, logical, port, switch
from tests.support.manifests import cluster_of


def allowed(report):
    return {(item.source, item.to) for item in items_by(report, "pod") if item.allowed}


@pytest.mark.parametrize(("seed", "ipv6"), [(1, False), (2, True), (3, False)])
def test_representatives_give_what_a_trace_of_each_pair_gives(seed, ipv6):
    cluster = cluster_of(*random_network(Random(seed)))
    names = [one.name for one in cluster.find(every(LogicalPort))]
    with closing(ShadowBridges(cluster)) as shadows:
        results = (trace(shadows, *pair, port=80, ipv6=ipv6) for pair in permutations(names, 2))
        traced = {(r.source, r.to) for r in results if r.verdict == "delivered" and not r.notices}
    assert 0 < len(traced) < len(names) * (len(names) - 1)
    assert allowed(reach(cluster, Question(ports=(80,), ipv6=ipv6))) == traced


def test_the_cost_follows_the_classes_and_not_the_ports(monkeypatch):
    names = [f"vm{number}" for number in range(400)]
    cluster = cluster_of(
        switch("big", "10.0.0.0/22"),
        *(port(name, "big") for name in names),
        *(group("db", *names[:100]), group("app", *names[100:200])),
        acl("closed", "db", "to-lport", "drop", 0),
        acl(
            "sql", "db", "to-lport", "allow",
            protocol="TCP", source={"portGroups": ["app"]}, ports=[{"port": 5432, "endPort": 5440}],
        ),
    )  # fmt: skip
    followed, follow = [], Tracer.follow
    monkeypatch.setattr(Tracer, "follow", lambda *own: followed.append(1) or follow(*own))
    report = reach(cluster, Question(destinations=("db",)))
    assert [(one.source, one.to, one.protocol, one.span) for one in report.items] == [
        ("vm100+99", "vm0+99", "tcp", (5432, 5440))
    ]
    assert len(followed) <= 15
    narrow = reach(cluster, Question(sources=("vm150",), destinations=("vm7",)))
    assert allowed(narrow) == {("vm150", "vm7")}


@pytest.mark.parametrize(
    ("tracker", "answered"),
    [
        (acl("other", "others", "to-lport", "allow"), {"beside"}),
        (balancer("lb", ["s"], "10.9.0.1", "10.0.0.9"), {"beside", "apart"}),
    ],
)
def test_a_stateless_drop_spares_replies_where_something_else_tracks(tracker, answered):
    cluster = cluster_of(
        switch("s", "10.0.0.0/24"),
        *(port("apart", "s", "node-2"), port("beside", "s"), port("other", "s")),
        *(
            port("server", "s", "node-3"),
            group("shut", "apart", "beside"),
            group("others", "other"),
        ),
        acl("shut", "shut", "to-lport", "drop", stateful=False),
        tracker,
    )
    report = reach(cluster, Question(ports=(80,), sources=("shut",), destinations=("server",)))
    assert {source for source, _ in allowed(report)} == answered


def test_a_caller_that_the_gateway_has_no_route_to_reaches_nothing():
    documents = yaml.safe_load_all((TOPOLOGIES / "ovn-gateway.yaml").read_text())
    cluster = cluster_of(*documents, logical("ExternalHost", "far", ip="198.51.100.7"))
    pairs = allowed(reach(cluster, Question(ports=(80,), sources=("far", "outside"))))
    assert {pair for pair in pairs if "." not in pair[0]} == {("outside", "web"), ("outside", "db")}
    with closing(ShadowBridges(cluster)) as shadows:
        assert not trace(shadows, "outside", "203.0.113.100").notices
        assert "no route to 198.51.100.7" in trace(shadows, "far", "203.0.113.100").notices[0]


def test_the_assumed_source_port_is_said():
    low = acl("low", "g", "to-lport", "drop", protocol="TCP", sourcePorts=[{"port": 20}])
    hosts = port("a", "s"), port("b", "s", ip6="fd00::b"), group("g", "b")
    six = (
        switch("s", "10.0.0.0/24", subnet6="fd00::/64"),
        balancer("lb", ["s"], "fd00::99", "fd00::b"),
    )
    cluster = cluster_of(*six, *hosts, low)
    [notice] = reach(cluster, Question(ports=(80,))).notices
    assert notice == "calls are taken to come from port 40000, and ACLs match source ports: low"
    with closing(ShadowBridges(cluster)) as shadows:
        reason = trace(shadows, "a", "lb", port=8000).reason
    assert reason == "delivered to b on node-1 (from source port 40000)"


def test_tenants_meet_only_at_floating_addresses_and_pods_are_apart():
    report = reach(cluster_of(*CLOUD), Question(ports=(80,)))
    pairs = allowed(report)

    def reached_from(source):
        return {to for one, to in pairs if one == source and "." not in to and to[0] != "("}

    assert reached_from("red-client") == {"red-web", "red-only", "blue-web", "far"}
    assert reached_from("friend") == {"castaway"}
    assert reached_from("far") == {"red-web", "blue-web", "shop/api"}
    assert not report.covers("shop/api", "red-web")
    assert report.networks["red-web"] == report.networks["red-only"] != report.networks["friend"]


@pytest.mark.usefixtures("lab_machine")
@pytest.mark.parametrize("name", ["ovn-tenants", "ovn-gateway"])
def test_real_connections_agree(ryushift, name):
    done = ryushift("reach", "-f", TOPOLOGIES / f"{name}.yaml", "--live", "-p", 22, "-p", 80)
    assert "real connections were tried" in done.stderr
