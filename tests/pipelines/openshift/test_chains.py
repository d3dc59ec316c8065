"""Admin policies, user-defined networks, EgressFirewall and EgressIP, by real packets."""

import pytest
from click.testing import CliRunner

from ryu_apps.cli import main
from ryu_apps.errors import SwitchError
from tests.control.test_isolation import BLOCKS, limited
from tests.support.calls import call
from tests.support.cluster_policies import (
    ALL,
    PRIMARY,
    admin,
    as_alpha_2,
    baseline,
    cluster_network,
    egress_firewall,
    egress_ip,
    rule,
    user_network,
    within,
)
from tests.support.dns_server import DnsServer
from tests.support.manifests import namespace, pod, policy, resource, selector, text
from tests.support.probes import probing
from tests.support.services import endpoints, external_host, service
from tests.support.tap import Host, Tap, exchange
from tests.support.verdicts import holds
from tests.support.waiting import eventually

DB, WEB, EDGE = {"app": "db"}, {"app": "web"}, {"k8s.ovn.org/egress-assignable": ""}
CLIENTS = ["shop/near", "shop/far"]
PARTNER, RIVAL = "203.0.113.1", "203.0.113.2"
INTERNET = {"networks": ["203.0.113.0/24"]}
BASE = (
    resource("v1", "Node", "node-1"),
    resource("v1", "Node", "node-2", {"role": "edge", **EDGE}),
    *map(namespace, ("shop", "ops", "dev")),
    pod("shop/db", "node-1", DB, [{"name": "sql", "containerPort": 5432}, 80]),
    pod("shop/near", "node-1", WEB),
    pod("shop/far", "node-2", WEB),
    pod("ops/probe", "node-2"),
    pod("dev/app", "node-1"),
    service("shop/db", {"port": 80, "nodePort": 30080}, select=DB, type="NodePort"),
    service("dev/rival", {"port": 80, "nodePort": 30081}, type="NodePort"),
    endpoints("dev/rival", [RIVAL], 80),
    external_host("partner", PARTNER, dnsNames=["api.partner.test"], ports=[80, 443]),
    external_host("rival", RIVAL),
)
ROUND_ABOUT_TO_DB = [("svc/shop/db", 80), ("node-1", 30080), ("node-2", 30080)]
ROUND_ABOUT_TO_RIVAL = [("svc/dev/rival", 80), ("node-1", 30081), ("node-2", 30081)]


@pytest.fixture(scope="module")
def dns_server():
    with DnsServer() as running:
        yield running


@pytest.fixture(scope="module")
def shared_lab(start_lab, dns_server):
    return start_lab(text(*BASE), env=dns_server.env)


@pytest.fixture
def lab(shared_lab):
    yield shared_lab
    shared_lab.api.apply(text(*BASE), prune=True)


def test_each_tier_decides_in_its_turn(lab):
    rules = [
        rule("Allow", within("ops"), ports=["sql"]),
        rule("Pass", within("shop")),
        rule("Deny", ALL),
    ]
    lab.apply(
        text(
            admin("guard", 10, within("shop"), rules),
            admin("outranked", 20, within("shop"), [rule("Allow", ALL)]),
            policy("shop/db", DB, ingress=[{"ports": [{"port": 80}]}]),
            baseline(ALL, [rule("Deny", ALL, ports=[80])]),
        )
    )
    holds(
        lab,
        [("ops/probe", "shop/db", 5432), ("shop/near", "shop/far", 81), ("node-1", "shop/db", 81)]
        + [("shop/far", *way) for way in [("shop/db", 80), *ROUND_ABOUT_TO_DB]],
        [("shop/far", "shop/db", 5432), ("shop/near", "shop/far", 80), ("dev/app", "shop/db")]
        + [("ops/probe", *way) for way in [("shop/db", 80), *ROUND_ABOUT_TO_DB]],
    )


def test_egress_rules_know_nodes_networks_and_names_and_no_service_gets_round_them(lab):
    rules = [
        rule("Allow", {"domainNames": ["*.Partner.test."]}, ports=[443]),
        rule("Deny", INTERNET, within("shop", **DB)),
        rule("Deny", {"nodes": selector(role="edge")}, ports=[80]),
    ]
    lab.apply(text(admin("out", 1, within("shop", **WEB), egress=rules)))
    closed = [("rival", 80), ("node-2", 80), *ROUND_ABOUT_TO_DB, *ROUND_ABOUT_TO_RIVAL]
    holds(
        lab,
        [(one, *way) for one in CLIENTS for way in [("partner", 443), ("node-1", 80)]]
        + [("ops/probe", *way) for way in closed],
        [(one, *way) for one in CLIENTS for way in [("partner", 80), *closed]],
    )


def test_a_rule_follows_its_dns_name(lab, dns_server):
    dns_server.zone["moving.test"] = [RIVAL]
    rules = [rule("Allow", {"domainNames": ["moving.test"]}), rule("Deny", INTERNET)]
    wall = egress_firewall("dev", ("Deny", "moving.test"))
    lab.apply(text(admin("out", 1, within("ops"), egress=rules), wall))
    first = [("ops/probe", "rival", 80), ("dev/app", "partner", 80)]
    then = [("ops/probe", "partner", 80), ("dev/app", "rival", 80)]
    holds(lab, first, then)
    dns_server.zone["moving.test"] = [PARTNER]
    eventually(lambda: all(lab.connects(*probe) for probe in then))
    holds(lab, then, first)


def test_fragments_are_judged_by_the_port_of_the_first(lab):
    rules = [
        rule("Deny", ALL, ports=[5001], protocol="UDP"),
        rule("Pass", ALL, ports=[5000], protocol="UDP"),
        rule("Deny", ALL),
    ]
    wall = egress_firewall("dev", ("Allow", "0.0.0.0/0", "UDP 80"), ("Deny", "0.0.0.0/0"))
    lab.apply(text(admin("udp", 1, within("shop"), rules, rules), wall))
    holds(
        lab,
        [(one, "shop/db", 5000, "udp", 4000) for one in CLIENTS]
        + [("dev/app", "partner", 80, "udp", 4000)],
        [(one, "shop/db", port, "udp", 4000) for one in CLIENTS for port in (5001, 5002)]
        + [("dev/app", "partner", 443, "udp", 4000)],
    )


DENY = [rule("Deny", within("shop"), ports=[6000], protocol="UDP")]


@pytest.mark.parametrize(
    "closing",
    [
        [admin("in", 1, within("shop", **DB), DENY)],
        [baseline(within("shop", **WEB), egress=DENY)],
    ],
    ids=["admin ingress", "baseline egress"],
)
def test_a_new_deny_cuts_an_open_connection_both_ways(lab, closing):
    caller, db = Host.of(lab, "shop/far"), Host.of(lab, "shop/db")
    with Tap(lab, "shop/far") as at_caller, Tap(lab, "shop/db") as at_db:
        taps, ends = (at_caller, at_db), ((caller, db), (db, caller))
        markers = (b"%d" % number for number in range(1000, 9999))
        lab.apply(text(policy("shop/no-way-back", WEB)))
        eventually(lambda: exchange(taps, ends, next(markers)) == [True, True])
        lab.apply(text(*closing))
        eventually(lambda: exchange(taps, ends, next(markers)) == [False, False])


def test_a_deny_that_moves_between_nodes_lets_nothing_through(lab):
    labelled = [namespace(name, **PRIMARY) for name in ("ops", "dev")]
    states = [
        [admin("moving", 1, within("ops"), egress=[rule("Deny", within("dev"))])],
        [admin("moving", 1, within("dev"), [rule("Deny", within("ops"))])],
        [*labelled, user_network("ops/own")],
    ]
    others = [one for one in BASE if one["metadata"]["name"] not in ("ops", "dev")]
    lab.apply(text(*states[0]))
    with probing(lab, [("shop/near", "dev/app")], [("ops/probe", "dev/app")]):
        for turn in range(1, 16):
            lab.api.apply(text(*others, *states[turn % 3]), prune=True)


def test_a_refused_admin_policy_closes_its_subjects_alone(lab):
    rules = [rule("Deny", {"networks": BLOCKS})]
    with limited(lab, 77, 50):
        with pytest.raises(SwitchError, match="AdminNetworkPolicy large: the table is full"):
            lab.api.apply(text(admin("large", 1, within("shop", **DB), egress=rules)))
        holds(lab, [("ops/probe", "shop/near", 80)], [("shop/db", "ops/probe", 80)])
        assert lab.api.get("/v1/adminnetworkpolicies/large")["status"]["enforced"] is False


def test_a_primary_network_is_a_tenant_with_policy_inside_it(lab):
    members = [namespace(name, team="a", **PRIMARY) for name in ("shop", "ops")]
    from_shop = [{"from": [{"namespaceSelector": within("shop")["namespaces"]}]}]
    lab.apply(
        text(
            *members,
            cluster_network("team-a", team="a"),
            policy("shop/web", WEB, ingress=from_shop),
            admin("outranked", 0, ALL, [rule("Allow", within("dev"))], [rule("Allow", ALL)]),
        )
    )
    ways = [("shop/db", 80), *ROUND_ABOUT_TO_DB]
    holds(
        lab,
        [("ops/probe", *way) for way in [*ways, ("partner", 80)]] + [("shop/db", "shop/far", 80)],
        [("dev/app", *way) for way in ways]
        + [("ops/probe", "dev/app", 80), ("ops/probe", "shop/far", 80)],
    )
    [tenant] = lab.api.get("/v1/vnids", namespace="ops")["items"]
    assert tenant["namespaces"] == ["ops", "shop"]
    assert tenant["network"] == "ClusterUserDefinedNetwork team-a"


def test_an_egress_firewall_knows_ports_and_nodes_and_no_service_gets_round_it(lab):
    rules = [
        ("Allow", "api.partner.test", "TCP 443", "UDP"),
        ("Allow", {"role": "edge"}),
        ("Deny", "0.0.0.0/0"),
    ]
    lab.apply(text(egress_firewall("dev", *rules)))
    closed = [("partner", 80), ("node-1", 80), *ROUND_ABOUT_TO_RIVAL]
    holds(
        lab,
        [("dev/app", *way) for way in [("partner", 443), ("partner", 80, "udp"), ("node-2", 80)]]
        + [("shop/near", *way) for way in closed],
        [("dev/app", *way) for way in closed],
    )


def test_an_egress_ip_is_for_the_selected_pods_and_moves_with_the_label(lab):
    address = "192.0.2.77"
    members = [namespace(name, team="a", **PRIMARY) for name in ("shop", "ops")]
    shared_vnid = *members, cluster_network("team-a", team="a")
    wall = egress_firewall("shop", ("Deny", f"{RIVAL}/32"))
    lab.apply(text(*shared_vnid, egress_ip("web", [address], "shop", **WEB), wall))
    assert [call(lab, one, "partner").caller for one in CLIENTS] == [address] * 2
    assert call(lab, "shop/db", "partner").caller == lab.address("node-1")
    holds(lab, [("ops/probe", "rival", 80)], [(one, "rival", 80) for one in CLIENTS])
    traced = lab.api.get("/v1/trace", **{"from": "shop/near", "to": "partner", "port": 80})
    assert f"leaves node-2 from the egress IP {address}" in traced["reason"]

    lab.apply(text(resource("v1", "Node", "node-1", EDGE), resource("v1", "Node", "node-2")))
    status = lab.api.get("/v1/egressips/web")["status"]
    assert status["items"] == [{"node": "node-1", "egressIP": address}]
    eventually(lambda: [call(lab, one, "partner").caller for one in CLIENTS] == [address] * 2)


@pytest.mark.parametrize(
    ("kind", "row"),
    [
        ("anp", "guard 7 kubernetes.io/metadata.name=shop app=db 1 0 yes"),
        ("banp", "default all all 0 1 yes"),
        ("cnp", "guard Admin 7 kubernetes.io/metadata.name=shop app=db 1 0 yes"),
        ("udn", "ops second Layer2 Secondary no"),
        ("cudn", "team team=a Layer2 Primary yes"),
        ("egressfirewalls", "dev default Allow:nodes(role=edge):80/TCP"),
        ("eip", "web 192.0.2.77 192.0.2.77=node-2 kubernetes.io/metadata.name=shop all"),
    ],
)
def test_get_has_columns_for_each_kind(lab, kind, row):
    guard = admin("guard", 7, within("shop", **DB), DENY)
    lab.api.apply(
        text(
            *(guard, as_alpha_2(guard), baseline(ALL, egress=DENY)),
            *(user_network("ops/second", "Secondary"), cluster_network("team", team="a")),
            egress_firewall("dev", ("Allow", {"role": "edge"}, "TCP 80")),
            egress_ip("web", ["192.0.2.77"], "shop"),
        )
    )
    result = CliRunner(env=lab.env).invoke(main, ["get", kind])
    assert result.stdout.splitlines()[1].split() == row.split()
