from itertools import product

import pytest

from ryu_apps.analysis.reach import reduced_cluster
from ryu_apps.analysis.reach import report as report_module
from ryu_apps.analysis.reach.live import tried
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reach import reach
from ryu_apps.analysis.reach.report import items_by
from ryu_apps.errors import InvalidError, NotFoundError
from tests.analysis.trace.clusters import allow, deployment, external_host, firewall, host_subnet
from tests.support.manifests import (
    cluster_of,
    drafted,
    net_namespace,
    network,
    pod,
    policy,
)

WEB_TO_DB = policy("shop/db", {"app": "db"}, ingress=[allow("web", 5432)])
SHOP = deployment("shop/web", 2), deployment("shop/db", 2), WEB_TO_DB


def in_the_input(items):
    """Without the ends that files do not hold, which `tests/analysis/reach` is about."""
    ends = ((item, {item.source, item.to} - {"(outside)"}) for item in items)
    return [item for item, names in ends if not any(name[0] == "(" for name in names)]


def ranges(report, protocol="tcp", by="workload"):
    found = {}
    for item in in_the_input(items_by(report, by)):
        if item.protocol == protocol and item.allowed:
            found.setdefault((item.source, item.to), []).append(item.span)
    return found


def test_with_no_port_it_gives_the_allowed_ranges_by_workload():
    report, every = reach(cluster_of(*SHOP), Question()), [(1, 65535)]
    assert report.groups["shop/web"] == ["shop/web-0", "shop/web-1"]
    assert ranges(report) == {
        ("shop/web", "shop/db"): [(5432, 5432)],
        ("shop/web", "shop/web"): every,
        ("shop/web", "(outside)"): every,
        ("shop/db", "shop/web"): every,
        ("shop/db", "(outside)"): every,
        ("(outside)", "shop/web"): every,
    }
    assert ("shop/web", "shop/db") not in ranges(report, "udp")


def test_with_ports_it_gives_every_pair_of_endpoints_allowed_or_not():
    items = in_the_input(items_by(reach(cluster_of(*SHOP), Question(ports=(80, 5432))), "pod"))
    ends = "shop/web-0", "shop/web-1", "shop/db-0", "shop/db-1", "0.0.0.0/0"
    assert sorted((one.source, one.to, one.port, one.allowed) for one in items) == sorted(
        (a, b, port, "db" not in b or ("web" in a and port == 5432))
        for a, b, port in product(ends, ends, (80, 5432))
        if a != b
    )
    assert {(one.protocol, one.end_port) for one in items} == {("tcp", None)}


def test_a_workload_is_split_where_an_ip_block_tells_its_pods_apart():
    first = {"from": [{"ipBlock": {"cidr": "10.128.0.0/23"}}]}
    cluster = cluster_of(
        deployment("shop/web", 4), pod("shop/db"), policy("shop/all", ingress=[first])
    )
    report = reach(cluster, Question(ports=(80,), destinations=("shop/db",)))
    (near,) = (source for source, _ in ranges(report))
    assert near.startswith("shop/web[web-")
    assert len(report.groups[near]) == 2
    assert len([name for name in report.sources if name.startswith("shop/web")]) == 2


def test_many_pods_with_no_owner_are_grouped_by_their_labels():
    pods = [pod(f"shop/{app}-{n}", labels={"app": app}) for app in ("web", "db") for n in range(60)]
    report = reach(cluster_of(*pods, WEB_TO_DB), Question(destinations=("shop/db-7",)))
    assert ranges(report) == {("shop/web-0+59", "shop/db-0+59"): [(5432, 5432)]}
    assert len(ranges(report, by="pod")) == 60 * 60


def test_namesakes_of_different_kinds_stay_apart():
    report = reach(cluster_of(deployment("shop/web"), pod("shop/web")), Question("icmp"))
    assert report.sources[:2] == ["shop/web[Deployment]", "shop/web[Pod]"]
    assert {(item.port, item.allowed) for item in in_the_input(report.items)} == {(None, True)}


def test_no_nodes_address_stands_for_an_outside_range():
    nodes = {"ipBlock": {"cidr": "192.0.2.0/30"}}
    closed = policy("shop/all", ingress=[{"from": [nodes], "ports": [{"port": 22}]}])
    cluster = cluster_of(host_subnet("node-1", "192.0.2.0"), pod("shop/db"), closed)
    assert ranges(reach(cluster, Question(destinations=("shop",)))) == {
        ("192.0.2.0/30", "shop/db"): [(22, 22)]
    }


def test_tenancy_and_firewalls_count_and_idle_policies_are_said_to_be():
    cluster = cluster_of(
        network("multitenant"),
        *(pod(f"{name}/web") for name in ("red", "pink", "blue", "default")),
        *(net_namespace(name, netid=20) for name in ("red", "pink")),
        policy("red/closed"),
        firewall("blue/default", ("Allow", "203.0.113.0/24"), ("Deny", "0.0.0.0/0")),
        external_host("partner", "203.0.113.5"),
    )
    report = reach(cluster, Question(ports=(80,), sources=("red", "blue")))
    assert set(ranges(report, by="pod")) == {
        *(("red/web", to) for to in ("pink/web", "default/web", "partner", "0.0.0.0/0")),
        *(("blue/web", to) for to in ("default/web", "partner", "203.0.113.0/24")),
    }
    assert "not enforced in multitenant mode" in report.notices[0]


@pytest.mark.parametrize(
    ("name", "meant"),
    [("shpo", "shop"), ("shop/wbe", "shop/web"), ("db", "shop/db"), ("nodes", "(nodes)")],
)
@pytest.mark.parametrize("servers", [(), ("shop/db",)])
def test_an_unknown_end_is_an_error_with_the_near_miss(name, meant, servers):
    with pytest.raises(NotFoundError) as refused:
        reach(cluster_of(*SHOP), Question(sources=(name,), destinations=servers))
    assert str(refused.value) == f'nothing here is called "{name}"; did you mean "{meant}"?'


def test_the_answer_is_for_the_cluster_as_it_was_when_asked():
    cluster = cluster_of(*SHOP)
    before, changes = (
        reach(cluster, Question()),
        drafted(cluster, policy("shop/all"), pod("new/pod")),
    )
    assert reach(cluster, Question(), lambda: cluster.apply(changes)) == before
    assert reach(cluster, Question()) != before


def test_a_question_past_the_limits_is_refused_until_it_is_narrowed(monkeypatch):
    cluster = cluster_of(*SHOP, *(pod(f"other/pod-{number}") for number in range(3)))
    monkeypatch.setattr(reduced_cluster, "MAX_WORKLOADS", 4)
    with pytest.raises(InvalidError, match="5 workloads, and the limit is 4"):
        reach(cluster, Question())
    report = reach(cluster, Question(sources=("shop/web",), destinations=("shop/db",)))
    assert ranges(report) == {("shop/web", "shop/db"): [(5432, 5432)]}
    monkeypatch.setattr(report_module, "MAX_ITEMS", 3)
    with pytest.raises(InvalidError, match="ask for it by workload"):
        items_by(report, "pod")


def test_live_results_are_what_the_connections_did_and_closed_ranges_are_tried_too():
    question = Question("tcp", destinations=("shop/db",))
    traced = reach(cluster_of(*SHOP), question)
    real = tried(traced, question, lambda attempts: [one.port > 5432 for one in attempts])
    assert ranges(real) == {
        (source, "shop/db"): [(5433, 65535)] for source in ("shop/db", "shop/web")
    }
