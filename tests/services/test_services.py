"""Services in `networkpolicy` mode, by real packets."""

import sys

import pytest

from ryu_apps.lab.handle import Probe
from tests.support.calls import PATIENCE, answerers, call, cluster_ip, passing
from tests.support.held import held
from tests.support.manifests import pod, policy, resource, selector, text
from tests.support.services import endpoints, external_host, host_subnet, service, sticky
from tests.support.waiting import eventually

NODE_1, NODE_2, OUTSIDE = "192.0.2.1", "192.0.2.2", "203.0.113.1"
GATEWAYS = {NODE_1: "10.128.0.1", NODE_2: "10.129.0.1"}
WEB, ONLY = {"app": "web"}, {"app": "only"}
WEBS = {"shop/web-1", "shop/web-2", "shop/web-3"}


def backend(path, node, labels, http=8080):
    ports = [{"containerPort": http, "name": "http"}, {"containerPort": 53, "protocol": "UDP"}]
    return pod(path, node, labels, [*ports, {"containerPort": 99, "protocol": "SCTP"}])


def front(path, select, node_port=0, **spec):
    """HTTP on 80, UDP on 53 and SCTP on 99; `node_port` opens the first two."""
    ports = [{"port": 80, "targetPort": "http"}, {"port": 53, "protocol": "UDP"}]
    if node_port:
        ports, spec["type"] = [{**port, "nodePort": node_port} for port in ports], "NodePort"
    return service(path, *ports, {"port": 99, "protocol": "SCTP"}, select=select, **spec)


def outward(path, address, port, protocol="TCP", node_port=0):
    """A Service on port 80 with one listed endpoint."""
    entry = {"port": 80, "protocol": protocol, "nodePort": node_port}
    kind = "NodePort" if node_port else "ClusterIP"
    return service(path, entry, type=kind), endpoints(path, [address], port, protocol)


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(
        text(
            host_subnet("node-1", NODE_1),
            host_subnet("node-2", NODE_2),
            external_host("outside", OUTSIDE, ports=[80, 6443], dnsNames=["www.outside.test"]),
            pod("shop/client", "node-1"),
            pod("shop/far", "node-2"),
            backend("shop/web-1", "node-1", WEB),
            backend("shop/web-2", "node-2", WEB),
            backend("shop/web-3", "node-2", WEB, http=9090),
            front("shop/web", WEB),
            backend("shop/only", "node-1", ONLY),
            front("shop/only", ONLY, 30080),
            front("shop/empty", {"app": "absent"}, 30081),
            *outward("default/kubernetes", OUTSIDE, 6443, node_port=30443),
            backend("bank/vault", "node-1", ONLY),
            pod("bank/teller", "node-2"),
            front("bank/vault", ONLY, 30090),
            policy("bank/own-namespace", ingress=[{"from": [{"podSelector": {}}]}]),
            pod("jail/inmate", "node-1"),
            policy("jail/no-way-out", policyTypes=["Egress"]),
        )
    )


@pytest.mark.parametrize(("protocol", "port"), [("tcp", 80), ("udp", 53)])
def test_calls_are_spread_over_the_backends_and_their_named_ports(lab, protocol, port):
    assert answerers(lab, "shop/client", "svc/shop/web", port, protocol, times=60) == WEBS


@pytest.mark.parametrize("client", ["shop/client", "shop/far"])
@pytest.mark.parametrize(
    ("destination", "port"), [("svc/shop/only", 80), (NODE_1, 30080), (NODE_2, 30080)]
)
def test_the_backend_sees_the_pods_own_address(lab, client, destination, port):
    answer = call(lab, client, destination, port)
    assert (answer.name, answer.caller) == ("shop/only", lab.address(client))


@pytest.mark.parametrize("client", ["shop/client", "shop/far"])
def test_sctp_and_fragmented_udp_pass(lab, client):
    assert call(lab, client, "svc/shop/only", 99, "sctp").answered
    assert call(lab, client, "svc/shop/only", 53, "udp", size=4000).answered


@pytest.mark.parametrize("node", [NODE_1, NODE_2])
@pytest.mark.parametrize("protocol", ["tcp", "udp"])
def test_a_node_port_masquerades_an_outside_client_as_the_node_that_it_called(lab, node, protocol):
    answer = call(lab, "outside", node, 30080, protocol)
    assert (answer.name, answer.caller) == ("shop/only", GATEWAYS[node])


@pytest.mark.parametrize("node", ["node-1", "node-2"])
def test_a_node_can_call_services(lab, node):
    for destination, port in ("svc/shop/only", 80), (NODE_1, 30080), (NODE_2, 30080):
        assert call(lab, node, destination, port).name == "shop/only"
    assert call(lab, node, "svc/default/kubernetes").name == "outside"


def test_endpoints_outside_the_cluster_see_the_node(lab):
    answer = call(lab, "shop/far", "svc/default/kubernetes")
    assert (answer.name, answer.caller) == ("outside", NODE_2)
    assert call(lab, "outside", NODE_1, 30443).caller == NODE_1


def test_a_host_network_pod_is_a_backend(lab):
    spec = {"nodeName": "node-2", "hostNetwork": True}
    spec["containers"] = [{"name": "main", "ports": [{"containerPort": 9100}]}]
    exporter = resource("v1", "Pod", "shop/exporter", {"app": "exporter"}, spec=spec)
    lab.apply(text(exporter, service("shop/exporter", 9100, select={"app": "exporter"})))
    for client in "shop/client", "shop/far":
        assert call(lab, client, "svc/shop/exporter", 9100).answered


@pytest.mark.parametrize(
    ("source", "protocol"), [("shop/client", "tcp"), ("shop/client", "udp"), ("node-1", "tcp")]
)
def test_no_backend_or_an_unknown_port_is_refused_every_time(lab, source, protocol):
    targets = ("svc/shop/empty", 80), ("svc/shop/web", 81), (NODE_1, 30081), (NODE_2, 30081)
    probes = [Probe(source, *target, protocol) for target in targets] * 10
    assert {answer.outcome for answer in lab.probe_all(probes, PATIENCE)} == {"refused"}


def test_a_busy_client_can_have_thousands_of_flows_to_one_backend(lab):
    """As a resolver does, which asks each question from a new port."""
    script = """if True:
        import socket, sys
        for port in range(41000, 47000):
            with socket.socket(type=socket.SOCK_DGRAM) as client:
                client.bind(("", port))
                client.settimeout(10)
                client.sendto(b"?", (sys.argv[1], 53))
                client.recv(512)
    """
    lab.run(
        "shop/client",
        sys.executable,
        "-c",
        script,
        cluster_ip(lab, "shop/only"),
        timeout=120,
        check=True,
    )


@pytest.mark.parametrize("port", [40000, 20000])
def test_a_direct_and_a_service_connection_can_share_a_source_port(lab, port):
    address, direct_address = cluster_ip(lab, "shop/only"), lab.address("shop/only")
    with (
        held(lab, "shop/far", direct_address, 8080, source_port=port) as direct,
        held(lab, "shop/far", address, 80, source_port=port) as by_service,
    ):
        assert direct() == by_service() == ("shop/only", lab.address("shop/far"))


def test_an_isolated_backend_can_call_itself_and_others_stay_blocked(lab):
    ways_in = [("svc/bank/vault", 80), (NODE_1, 30090), (NODE_2, 30090)]
    for way in ways_in:
        assert call(lab, "bank/vault", *way).name == "bank/vault"
        assert call(lab, "bank/teller", *way).name == "bank/vault"
    strangers = [(who, *way) for who in ("shop/client", "shop/far") for way in ways_in]
    assert passing(lab, *strangers, ("outside", NODE_2, 30090)) == []
    # As in Kubernetes: the client is masqueraded as the pod's own node, which policy cannot stop.
    assert call(lab, "outside", NODE_1, 30090).name == "bank/vault"


def test_endpoints_are_no_way_round_an_ingress_policy(lab):
    """The policy lets in the nodes' and the outside's addresses, which a second hop would have."""
    blocks = [{"ipBlock": {"cidr": cidr}} for cidr in ("192.0.2.0/24", "203.0.113.0/24")]
    lab.apply(
        text(
            backend("dmz/edge", "node-2", ONLY),
            front("dmz/edge", ONLY, 30070, externalTrafficPolicy="Local"),
            policy("dmz/from-outside", ingress=[{"from": blocks}]),
        )
    )
    hops = {
        "pod": (lab.address("dmz/edge"), 8080),
        "own-node": (NODE_1, 30070),
        "other-node": (NODE_2, 30070),
    }
    for name, hop in hops.items():
        lab.apply(text(*outward(f"shop/via-{name}", *hop)))
    assert call(lab, "outside", NODE_2, 30070).name == "dmz/edge"
    assert passing(lab, *[("shop/client", f"svc/shop/via-{name}", 80) for name in hops]) == []


def test_services_are_no_way_round_an_egress_policy(lab):
    inside = [("svc/shop/only", 80), (NODE_1, 30080), (NODE_2, 30080)]
    outside = [("svc/default/kubernetes", 80), (NODE_1, 30443), (NODE_2, 30443)]
    assert passing(lab, *[("jail/inmate", *way) for way in inside + outside]) == []

    shop = {"namespaceSelector": selector(**{"kubernetes.io/metadata.name": "shop"})}
    lab.apply(text(policy("jail/visits", policyTypes=["Egress"], egress=[{"to": [shop]}])))
    assert call(lab, "jail/inmate", "svc/shop/only").answered
    assert passing(lab, *[("jail/inmate", *way) for way in outside]) == []

    host = {"ipBlock": {"cidr": f"{OUTSIDE}/32"}}
    lab.apply(text(policy("jail/visits", policyTypes=["Egress"], egress=[{"to": [host]}])))
    assert call(lab, "jail/inmate", "svc/default/kubernetes").answered
    lab.api.delete("/v1/networkpolicies/jail/visits", wait=True)


def test_an_outside_host_cannot_pose_as_a_pod(lab):
    def pings_arrived():
        counters = lab.run("bank/vault", "grep", "^Icmp:", "/proc/net/snmp").stdout.splitlines()
        return int(dict(zip(*map(str.split, counters), strict=True))["InEchos"])

    teller, vault, before = lab.address("bank/teller"), lab.address("bank/vault"), pings_arrived()
    lab.run("outside", "ip", "address", "add", teller, "dev", "lo", check=True)
    assert (
        "1 packets transmitted"
        in lab.run("outside", "ping", "-c1", "-W.3", "-I", teller, vault).stdout
    )
    lab.run("outside", "ip", "address", "delete", f"{teller}/32", "dev", "lo", check=True)
    assert pings_arrived() == before
    assert lab.pings("bank/teller", "bank/vault", timeout=PATIENCE)
    assert pings_arrived() > before


def test_a_removed_backend_keeps_its_tcp_connections_and_loses_its_udp_flows(lab):
    lab.apply(text(front("shop/moving", ONLY)))
    address = cluster_ip(lab, "shop/moving")
    with (
        held(lab, "shop/far", address, 80) as tcp,
        held(lab, "shop/far", address, 53, "udp") as udp,
    ):
        assert udp()[0] == "shop/only"
        lab.apply(text(front("shop/moving", WEB)))
        assert udp()[0] in WEBS
        assert tcp()[0] == "shop/only"
        lab.api.delete("/v1/services/shop/moving", wait=True)
        assert udp()[0] == "ConnectionRefusedError"


def test_a_udp_client_that_came_before_its_node_port_is_served(lab):
    with held(lab, "outside", NODE_2, 30060, "udp") as udp:
        assert udp()[0] == "ConnectionRefusedError"
        lab.apply(text(front("shop/late", ONLY, 30060)))
        assert udp() == ("shop/only", GATEWAYS[NODE_2])


def test_a_deleted_pod_leaves_no_translation_behind(lab):
    lab.apply(text(pod("shop/brief", "node-1")))
    listing = "conntrack", "--dump", "--orig-src", lab.address("shop/brief")
    assert call(lab, "shop/brief", "svc/shop/only").answered
    assert call(lab, "shop/brief", "outside", 80, "udp").answered
    assert len(lab.run("node-1", *listing).stdout.splitlines()) >= 2
    lab.api.delete("/v1/pods/shop/brief", wait=True)
    assert lab.run("node-1", *listing, check=True).stdout == ""


def sticks_to(lab, source, destination, port=80):
    first = call(lab, source, destination, port).name
    assert answerers(lab, source, destination, port, times=20) == {first}
    return first


def test_a_client_sticks_to_its_backend_until_that_goes(lab):
    lab.apply(text(front("shop/sticky", WEB, 30050, **sticky(600))))
    assert sticks_to(lab, "shop/client", "svc/shop/sticky") in WEBS
    assert sticks_to(lab, "outside", NODE_1, 30050) in WEBS
    lab.apply(text(front("shop/sticky", ONLY, 30050, **sticky(600))))
    assert sticks_to(lab, "shop/client", "svc/shop/sticky") == "shop/only"
    assert sticks_to(lab, "outside", NODE_1, 30050) == "shop/only"


def test_affinity_ends_when_it_is_turned_off(lab):
    lab.apply(text(front("shop/fickle", WEB, **sticky(700))))
    sticks_to(lab, "shop/client", "svc/shop/fickle")
    lab.apply(text(front("shop/fickle", WEB)))
    assert len(answerers(lab, "shop/client", "svc/shop/fickle")) > 1


def test_affinity_times_out(lab):
    def is_remembered():
        listing = lab.run("node-1", "nft", "list", "map", "ip", "ryushift", "affinity", check=True)
        return f"{address} . tcp" in listing.stdout

    lab.apply(text(front("shop/fleeting", WEB, **sticky(1))))
    address = cluster_ip(lab, "shop/fleeting")
    eventually(lambda: call(lab, "shop/client", address).answered and is_remembered())
    eventually(lambda: not is_remembered())


def resolved(lab, asker, name):
    return {line.split()[0] for line in lab.run(asker, "getent", "hosts", name).stdout.splitlines()}


def test_names_resolve_inside_pods(lab):
    lab.apply(
        text(
            service("shop/all", 80, select=WEB, clusterIP="None"),
            service("shop/site", type="ExternalName", externalName="www.outside.test"),
        )
    )
    web = {cluster_ip(lab, "shop/web")}
    expected = {
        "web": web,
        "web.shop": web,
        "web.shop.svc.cluster.local": web,
        "all": set(map(lab.address, WEBS)),
        "web-2": {lab.address("shop/web-2")},
        "teller.bank": {lab.address("bank/teller")},
        "site": {OUTSIDE},
        "outside": {OUTSIDE},
        "vault": set(),
    }
    assert {name: resolved(lab, "shop/far", name) for name in expected} == expected
    lab.api.delete("/v1/services/shop/all", wait=True)
    assert resolved(lab, "shop/far", "all") == set()


def test_a_flushed_table_comes_back_with_the_next_change(lab):
    lab.run("node-1", "nft", "delete", "table", "ip", "ryushift", check=True)
    lab.apply(text(front("shop/after-flush", ONLY)))
    assert call(lab, "shop/client", "svc/shop/web").answered


def test_a_restart_keeps_connections_and_affinity(lab):
    def table_handle():
        return lab.run("node-1", "nft", "--handle", "list", "table", "ip", "ryushift").stdout.split(
            "\n"
        )[0]

    names = [f"shop/loyal-{index}" for index in range(8)]
    lab.apply(text(*(front(name, WEB, **sticky(600)) for name in names)))
    probes = [Probe("shop/client", cluster_ip(lab, name), 80) for name in names]
    chosen, handle = lab.probe_all(probes, PATIENCE), table_handle()
    with held(lab, "shop/client", cluster_ip(lab, "shop/web"), 80) as connection:
        lab.controller.kill()
        assert call(lab, "shop/client", "svc/shop/only").answered
        lab.controller.start()
        eventually(lambda: all(one["revision"] for one in lab.api.get("/v1/agents")["items"]))
        assert table_handle() != handle
        assert connection()[0] in WEBS
    assert lab.probe_all(probes, PATIENCE) == chosen
