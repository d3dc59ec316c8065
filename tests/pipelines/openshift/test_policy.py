"""NetworkPolicy, by real packets on one node and across two."""

import pytest

from tests.support.manifests import namespace, pod, policy, resource, selector, text
from tests.support.tap import Host, Tap, associate, exchange
from tests.support.verdicts import holds
from tests.support.waiting import eventually

HTTP = {"name": "http", "containerPort": 8080}
CLIENTS = ["shop/near", "shop/far"]
DB, WEB = {"app": "db"}, {"app": "web"}
FROM_WEB = [{"podSelector": selector(**WEB)}]
BOTH = ["Ingress", "Egress"]
BASE = (
    namespace("shop"),
    namespace("ops", team="ops"),
    pod("shop/db", "node-1", DB, [HTTP, 81, 5432]),
    pod("shop/near", "node-1", WEB, [80]),
    pod("shop/far", "node-2", WEB, [{"name": "http", "containerPort": 80}]),
    pod("ops/probe", "node-2", {"app": "probe"}, [80]),
    pod("default/plain", "node-2", ports=[80]),
    resource("ryushift.io/v1", "ExternalHost", "outside", spec={"ip": "198.51.100.7"}),
)


@pytest.fixture(scope="module")
def shared_lab(start_lab):
    return start_lab(text(*BASE))


@pytest.fixture
def lab(shared_lab):
    yield shared_lab
    shared_lab.api.apply(text(*BASE), prune=True)


def test_a_selected_pod_is_closed_from_its_first_packet(lab):
    lab.apply(text(policy("shop/closed", {"app": "late"})))
    late = Host("10.128.0.77", "0a:58:0a:80:00:4d")
    lab.run("shop/near", "ip", "neighbour", "replace", late.ip, "lladdr", late.mac, "dev", "eth0")
    with lab.popen("shop/near", "ping", "-qi0.002", "-w60", late.ip) as pinging:
        lab.apply(
            text(pod("shop/late", labels={"app": "late"}, ip=late.ip), pod("shop/open", labels=WEB))
        )
        holds(lab, [("shop/near", "shop/open", 80)], [("shop/near", "shop/late", 80)])
        counters = lab.run("shop/late", "grep", "^Icmp:", "/proc/net/snmp").stdout.splitlines()
        pinging.terminate()
    assert dict(zip(*map(str.split, counters), strict=True))["InEchos"] == "0"


def test_named_and_numbered_ports_open_only_the_selected_pod(lab):
    lab.apply(text(policy("shop/ports", DB, ingress=[{"ports": [{"port": "http"}, {"port": 81}]}])))
    holds(
        lab,
        [(c, "shop/db", port) for c in CLIENTS for port in (8080, 81)]
        + [("shop/db", "shop/far", 99)],
        [(c, "shop/db", port) for c in CLIENTS for port in (80, 5432, None)],
    )


def test_a_protocol_with_no_port_means_all_its_ports(lab):
    lab.apply(text(policy("shop/tcp", DB, ingress=[{"ports": [{"protocol": "TCP"}]}])))
    holds(
        lab,
        [(c, "shop/db", port) for c in CLIENTS for port in (1, 5432, 65535)],
        [(c, "shop/db", 5432, "udp") for c in CLIENTS],
    )


def test_a_port_range_has_exact_ends(lab):
    lab.apply(
        text(policy("shop/range", DB, ingress=[{"ports": [{"port": 1001, "endPort": 2002}]}]))
    )
    holds(
        lab,
        [("shop/far", "shop/db", p) for p in (1001, 1500, 2002)],
        [("shop/far", "shop/db", p) for p in (1000, 2003)],
    )


def test_an_egress_policy_leaves_ingress_open_until_an_ingress_policy_comes(lab):
    to_web = {"to": FROM_WEB, "ports": [{"port": "http"}]}
    lab.apply(text(policy("shop/out", DB, policyTypes=["Egress"], egress=[to_web])))
    inbound = [(c, "shop/db", 5432) for c in (*CLIENTS, "ops/probe")]
    closed = [
        ("shop/db", "shop/near", 80),
        ("shop/db", "ops/probe", 80),
        ("shop/db", "outside", 80),
    ]
    holds(lab, [*inbound, ("shop/db", "shop/far", 80)], closed)
    lab.apply(text(policy("shop/in", DB, ingress=[{"from": FROM_WEB}])))
    holds(lab, inbound[:2], inbound[2:])


def test_a_deny_all_client_gets_its_replies_and_related_icmp(lab):
    lab.apply(text(policy("ops/deny")))
    servers = ["shop/far", "shop/near", "outside"]
    holds(
        lab,
        [("ops/probe", s, port) for s in servers for port in (80, None)],
        [(s, "ops/probe", 80) for s in servers],
    )
    with Tap(lab, "ops/probe") as client:
        for name in servers[:2]:
            marker = f"nobody listens at {name}".encode()
            client.send(Host.of(lab, "ops/probe").datagram(Host.of(lab, name), marker))
            client.awaits(marker)  # quoted in the port-unreachable


def test_only_a_pods_own_node_bypasses_policy_and_nobody_passes_as_default(lab):
    default = {"namespaceSelector": selector(**{"kubernetes.io/metadata.name": "default"})}
    for peer, allowed in (
        (default, ["default/plain"]),
        ({"namespaceSelector": {}}, ["default/plain", "ops/probe"]),
    ):
        lab.apply(text(policy("shop/pods", DB, ingress=[{"from": [peer]}])))
        holds(
            lab,
            [(c, "shop/db", 81) for c in ("node-1", *allowed)],
            [(c, "shop/db", 81) for c in ("node-2", "outside")],
        )


def test_an_ip_block_matches_pods_and_outsiders_by_address(lab):
    block = {"ipBlock": {"cidr": "0.0.0.0/0", "except": ["10.129.0.0/23"]}}
    lab.apply(text(policy("shop/block", DB, ingress=[{"from": [block]}])))
    holds(
        lab,
        [("shop/near", "shop/db", 81), ("outside", "shop/db", 81)],
        [("shop/far", "shop/db", 81)],
    )


def test_labels_take_effect_live(lab):
    peer = {"namespaceSelector": selector(team="ops"), "podSelector": selector(app="probe")}
    lab.apply(text(policy("shop/ops", DB, ingress=[{"from": [peer]}])))
    probe, control = [("ops/probe", "shop/db", 81)], [("node-1", "shop/db", 81)]
    holds(lab, probe, [("shop/far", "shop/db", 81)])
    for changed, back in (
        (namespace("ops", team="dev"), BASE[1]),
        (pod("ops/probe", "node-2", ports=[80]), BASE[5]),
    ):
        lab.apply(text(changed))
        holds(lab, control, probe)
        lab.apply(text(back))
        holds(lab, probe)


@pytest.mark.parametrize("client", CLIENTS)
def test_fragments_pass_on_an_allowed_port_and_a_denied_port_stays_closed(lab, client):
    rule = {"ports": [{"protocol": "UDP", "port": 5000}]}
    lab.apply(text(policy("shop/udp", policyTypes=BOTH, ingress=[rule], egress=[rule])))
    holds(lab, [(client, "shop/db", 5000, "udp", 4000)])
    sender, db = Host.of(lab, client), Host.of(lab, "shop/db")
    with Tap(lab, client) as out, Tap(lab, "shop/db") as into:
        out.send(*sender.fragments(db, b"denied" * 700, 5001, identification=1))
        out.send(*sender.fragments(db, b"passes" * 700, 5000, identification=2))
        into.awaits(b"passes", 3)
        assert not into.holding(b"denied"), "without its first fragment, it cannot leave conntrack"


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("direction", ["ingress", "egress"])
def test_withdrawing_permission_cuts_an_open_connection_both_ways(lab, client, direction):
    def rules(port):
        """The way back is closed, so what comes back passes only as a reply."""
        rule = [{"ports": [{"protocol": "UDP", "port": p} for p in (port, 7)]}]
        if direction == "ingress":
            return text(policy("shop/rule", DB, ingress=rule), policy("shop/back", WEB))
        return text(policy("shop/rule", WEB, policyTypes=BOTH, egress=rule))

    caller, db = Host.of(lab, client), Host.of(lab, "shop/db")
    with Tap(lab, client) as at_caller, Tap(lab, "shop/db") as at_db:
        taps, ends = (at_caller, at_db), ((caller, db), (db, caller))
        markers = (b"%d" % number for number in range(1000, 9999))
        lab.apply(rules(6000))
        eventually(lambda: exchange(taps, ends, next(markers)) == [True, True])
        lab.apply(rules(6001))
        eventually(lambda: exchange(taps, ends, next(markers)) == [False, False])


@pytest.mark.parametrize("client", CLIENTS)
def test_an_sctp_association_opens_only_its_own_ports(lab, client):
    rule = {"ports": [{"protocol": "SCTP", "port": 3868}]}
    lab.apply(text(policy("shop/deny"), policy("shop/sctp", DB, ingress=[rule])))
    caller, db = Host.of(lab, client), Host.of(lab, "shop/db")

    with Tap(lab, client) as at_caller, Tap(lab, "shop/db") as at_db:
        at_caller.send(*caller.chunks(db, b"shut", 3869, 40000))
        associate((at_caller, at_db), (caller, db), 3868, 40000)
        at_db.send(*db.chunks(caller, b"shut", 22, 5555), db.chunk(caller, b"back", 40000, 3868))
        at_caller.awaits(b"back")
        assert not at_db.holding(b"shut") + at_caller.holding(b"shut")


def test_an_allow_policy_works_after_a_restart_under_deny_all(lab):
    lab.apply(text(policy("shop/deny")))
    lab.controller.restart()
    lab.sync()
    probes = [(c, "shop/db", 5432) for c in CLIENTS]
    holds(lab, [("node-1", "shop/db", 5432)], probes)
    lab.apply(text(policy("shop/allow", DB, ingress=[{"from": FROM_WEB}])))
    holds(lab, probes)
