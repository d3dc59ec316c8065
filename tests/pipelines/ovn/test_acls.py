"""ACLs and load balancers, by real packets across two nodes."""

import itertools

import pytest

from ryu_apps.lab.handle import Probe
from tests.support.logical import acl, balancer, group, logical, port, router, switch
from tests.support.manifests import text
from tests.support.tap import Host, Tap, associate, exchange
from tests.support.verdicts import holds
from tests.support.waiting import eventually

CLIENTS = ["near", "far", "routed"]
DB, SPARE, ROUTED = "10.0.1.10", "10.0.1.13", "10.0.2.10"
BASE = (
    switch("a", "10.0.1.0/24", subnet6="fd00:1::/64"),
    switch("b", "10.0.2.0/24", subnet6="fd00:2::/64"),
    router("r", "a", "b"),
    port("db", "a", ip=DB, ip6="fd00:1::10"),
    port("near", "a"),
    port("far", "a", "node-2"),
    port("spare", "a", "node-2", ip=SPARE),
    port("routed", "b", "node-2", ip=ROUTED),
    group("dbs", "db"),
    group("clients", *CLIENTS),
    switch("other", "10.0.1.0/24"),
    port("other-1", "other"),
    port("other-db", "other", ip=DB),
    group("others", "other-1", "other-db"),
)
CLOSED = acl("closed", "dbs", "to-lport", "drop", 100)
FROM_CLIENTS = {"source": {"portGroups": ["clients"]}}


def to_ports(*numbers, protocol="TCP"):
    return {"protocol": protocol, "ports": [{"port": number} for number in numbers]}


@pytest.fixture(scope="module")
def shared_lab(start_lab):
    return start_lab(text(*BASE))


@pytest.fixture
def lab(shared_lab):
    yield shared_lab
    shared_lab.api.apply(text(*BASE), prune=True)


def as_seen(lab, sender, name):
    """A host as a sender addresses it: by the router's MAC if it is on the other switch."""
    host = Host.of(lab, name)
    if (sender == "routed") == (name == "routed"):
        return host
    return Host(
        host.ip, lab.api.get("/v1/logicalrouters/r")["spec"]["ports"][sender == "routed"]["mac"]
    )


def test_the_highest_priority_decides(lab):
    ranged = {"protocol": "TCP", "ports": [{"port": 80}, {"port": 1000, "endPort": 2000}]}
    lab.apply(text(
        CLOSED,
        acl("open", "dbs", "to-lport", "allow", 200, **FROM_CLIENTS, **ranged),
        acl("but", "dbs", "to-lport", "drop", 300, **to_ports(1500)),
    ))  # fmt: skip
    holds(
        lab,
        [(c, "db", p) for c in CLIENTS for p in (80, 1000, 2000)] + [("other-1", "other-db", 81)],
        [(c, "db", p) for c in CLIENTS for p in (81, 1500, 2001, None)] + [("spare", "db", 80)],
    )


def test_a_closed_port_gets_its_replies_and_related_icmp(lab):
    lab.apply(text(CLOSED))
    holds(
        lab, [("db", c, p) for c in CLIENTS for p in (80, None)], [(c, "db", 80) for c in CLIENTS]
    )
    assert "Time to live exceeded" in lab.run("db", "ping", "-c1", "-t1", ROUTED).stdout


def test_from_lport_guards_the_way_out(lab):
    lab.apply(
        text(acl("stay", "dbs", "from-lport", "drop", destination={"cidrs": ["10.0.2.0/24"]}))
    )
    holds(lab, [("db", "far", 80), ("routed", "db", 80)], [("db", "routed", 80)])


def test_a_stateless_acl_needs_a_rule_for_the_way_back(lab):
    rules = [
        acl("in", "dbs", "to-lport", "allow", 200, False),
        acl("mute", "dbs", "from-lport", "drop", 100),
    ]
    lab.apply(text(*rules))
    holds(lab, [("far", "near", 80)], [("far", "db", 80), ("far", "db", None)])
    lab.apply(
        text(
            acl(
                "out",
                "dbs",
                "from-lport",
                "allow",
                200,
                False,
                destination={"portGroups": ["clients"]},
            )
        )
    )
    holds(lab, [("far", "db", 80), ("far", "db", None)], [("spare", "db", 80)])


def test_an_acl_on_a_switch_guards_all_its_ports_and_no_other(lab):
    lab.apply(
        text(
            logical(
                "ACL",
                "quiet",
                switch="a",
                direction="to-lport",
                action="drop",
                match={"protocol": "ICMP"},
            )
        )
    )
    holds(
        lab,
        [("near", "routed", None), ("routed", "db", 80)],
        [("routed", "db", None), ("near", "far", None)],
    )


@pytest.mark.parametrize(("guarded", "direction"), [("dbs", "to-lport"), ("clients", "from-lport")])
def test_reject_refuses_at_once(lab, guarded, direction):
    lab.apply(text(acl("no", guarded, direction, "reject", destination={"portGroups": ["dbs"]})))
    probes = [
        Probe(client, "db", 80, protocol) for client in CLIENTS for protocol in ("tcp", "udp")
    ]
    eventually(lambda: {answer.outcome for answer in lab.probe_all(probes)} == {"refused"})
    for client in CLIENTS:
        assert "Port unreachable" in lab.run(client, "ping", "-c1", "fd00:1::10").stdout


def test_ipv6_is_judged_too(lab):
    def gets(client, port):
        fetch = [
            "curl",
            "-sm1" if port == 81 or client == "spare" else "-sm10",
            f"http://[fd00:1::10]:{port}/",
        ]
        return lab.run(client, *fetch).returncode

    lab.apply(
        text(
            CLOSED,
            acl("web", "dbs", "to-lport", "allow", ipVersion=6, **FROM_CLIENTS, **to_ports(80)),
        )
    )
    timed_out = 28
    assert [gets("far", 80), gets("routed", 80), gets("far", 81), gets("spare", 80)] == [
        0,
        0,
        timed_out,
        timed_out,
    ]
    holds(lab, [("db", "far", 80)], [("far", "db", 80)])


def test_membership_takes_effect_live(lab):
    lab.apply(text(CLOSED, acl("open", "dbs", "to-lport", "allow", **FROM_CLIENTS)))
    holds(lab, [("far", "db", 80)], [("spare", "db", 80)])
    lab.apply(text(group("clients", "spare")))
    holds(lab, [("spare", "db", 80)], [("far", "db", 80)])


@pytest.mark.parametrize("client", ["near", "routed"])
@pytest.mark.parametrize(("guarded", "direction"), [("dbs", "to-lport"), ("clients", "from-lport")])
def test_withdrawing_permission_cuts_an_open_connection_both_ways(lab, client, guarded, direction):
    def rules(port):
        shut = [acl(f"shut-{way}", guarded, way, "drop", 100) for way in ("to-lport", "from-lport")]
        return text(
            *shut, acl("open", guarded, direction, "allow", **to_ports(port, 7, protocol="UDP"))
        )

    ends = (
        (Host.of(lab, client), as_seen(lab, client, "db")),
        (Host.of(lab, "db"), as_seen(lab, "db", client)),
    )
    with Tap(lab, client) as at_client, Tap(lab, "db") as at_db:
        markers = (b"%d" % number for number in itertools.count(1000))
        lab.apply(rules(6000))
        eventually(lambda: exchange((at_client, at_db), ends, next(markers)) == [True, True])
        lab.apply(rules(6001))
        eventually(lambda: exchange((at_client, at_db), ends, next(markers)) == [False, False])


def test_an_sctp_association_opens_only_its_own_ports(lab):
    lab.apply(text(acl("shut", "clients", "to-lport", "drop")))
    client, db = Host.of(lab, "far"), Host.of(lab, "db")
    with Tap(lab, "far") as at_client, Tap(lab, "db") as at_db:
        associate((at_client, at_db), (client, db), 3868, 40000)
        at_db.send(*db.chunks(client, b"shut", 22, 3868), db.chunk(client, b"back", 40000, 3868))
        at_client.awaits(b"back")
        assert not at_client.holding(b"shut")


def test_fragments_pass_and_none_strays_to_another_tenant(lab):
    udp = to_ports(5000, protocol="UDP")
    lab.apply(
        text(
            CLOSED,
            acl("udp", "dbs", "to-lport", "allow", **udp),
            acl("all", "others", "to-lport", "allow"),
        )
    )
    holds(lab, [(c, "db", 5000, "udp", 4000) for c in CLIENTS], [("near", "db", 5001, "udp", 4000)])

    near, db, other, other_db = (
        Host.of(lab, name) for name in ("near", "db", "other-1", "other-db")
    )
    assert (near.ip, db.mac) == (other.ip, other_db.mac), "the tenants must be alike to the letter"
    with Tap(lab, "near") as out, Tap(lab, "other-1") as chatter, Tap(lab, "other-db") as victim:
        for number in range(4):
            out.send(*near.fragments(db, b"secret" * 10_000, 5000, identification=number))
            chatter.send(
                *(
                    other.datagram(other_db, b"chatter", source_port=1024 + 50 * number + n)
                    for n in range(50)
                )
            )
            victim.awaits(b"chatter", 50 * number + 40)
        assert not victim.holding(b"secret")


@pytest.mark.parametrize("vip", ["10.0.1.100", "172.16.0.1"], ids=["on the subnet", "routed"])
@pytest.mark.parametrize("protocol", ["TCP", "UDP"])
def test_a_load_balancer_spreads_calls_and_serves_its_own_backends(lab, vip, protocol):
    lab.apply(text(balancer("lb", ["a"], vip, DB, SPARE, ROUTED, protocol=protocol)))
    for caller in ("near", "far", "db"):
        answers = lab.probe_all([Probe(caller, vip, 8000, protocol.lower())] * 45)
        seen = {(answer.name, answer.caller) for answer in answers}
        own = lab.address(caller)
        assert seen == {
            (name, vip if name == caller else own) for name in ("db", "spare", "routed")
        }
    holds(
        lab,
        [("near", vip, 8000, protocol.lower(), 4000)],
        [("other-1", vip, 8000, protocol.lower())],
    )


def test_a_load_balancer_is_no_way_round_a_backends_acl_and_refuses_with_none(lab):
    lab.apply(
        text(
            CLOSED,
            acl("open", "dbs", "to-lport", "allow", **FROM_CLIENTS),
            balancer("lb", ["a"], "172.16.0.1", DB),
        )
    )
    holds(lab, [("far", "172.16.0.1", 8000)], [("spare", "172.16.0.1", 8000)])
    lab.apply(text(balancer("lb", ["a"], "172.16.0.1")))
    eventually(lambda: lab.probe("far", "172.16.0.1", port=8000).outcome == "refused")


def test_icmp_types_are_told_apart_and_a_reply_is_judged_as_its_request(lab):
    def pings(version, *types):
        wanted = {"protocol": "ICMP", "ipVersion": version, "icmpTypes": types}
        return acl(f"ping{version}", "dbs", "to-lport", "allow", **wanted)

    def probes(*versions):
        ways = [(size, version == 6) for size in (16, 4000) for version in versions]
        return [(client, "db", None, "tcp", *way) for client in CLIENTS for way in ways]

    lab.apply(text(CLOSED, pings(4, {"type": 8, "code": 0}), pings(6, {"type": 129})))
    holds(lab, probes(4), probes(6))
    lab.apply(text(pings(4, {"type": 0}, {"type": 8, "code": 1}), pings(6, {"type": 128})))
    holds(lab, probes(6), probes(4))


def test_source_ports_are_told_apart_and_replies_pass(lab):
    wanted = {"sourcePorts": [{"port": 53}, {"port": 600, "endPort": 700}]}
    lab.apply(
        text(
            CLOSED, acl("low", "dbs", "to-lport", "allow", **wanted, **to_ports(9, protocol="UDP"))
        )
    )
    far, db = Host.of(lab, "far"), Host.of(lab, "db")
    holds(lab, [("far", "near", 80)], [("far", "db", 9, "udp")])
    with Tap(lab, "far") as out, Tap(lab, "db") as into:
        shut = ((9, 54), (9, 701), (53, 9), (10, 53))
        out.send(*(far.datagram(db, b"shut", *ports) for ports in shut))
        out.send(*(far.datagram(db, b"open", 9, source) for source in (53, 600, 700)))
        into.awaits(b"open", 3)
        assert not into.holding(b"shut")
        into.send(db.datagram(far, b"back", 53, 9))
        out.awaits(b"back")
