"""Masquerade, EgressNetworkPolicy and egress IPs, by real packets."""

import pytest

from tests.support.calls import PATIENCE, call, passing
from tests.support.dns_server import DnsServer
from tests.support.held import held
from tests.support.manifests import net_namespace, pod, policy, text
from tests.support.services import endpoints, external_host, firewall, host_subnet, service
from tests.support.waiting import eventually

NODE_1, NODE_2, NODE_3 = "192.0.2.1", "192.0.2.2", "192.0.2.3"
PARTNER, RIVAL = "203.0.113.1", "203.0.113.2"
PINNED, ROAMING, SPARE = "192.0.2.50", "192.0.2.130", "192.0.2.51"
WEB = {"app": "web"}


@pytest.fixture(scope="module")
def dns_server():
    with DnsServer() as running:
        yield running


@pytest.fixture(scope="module")
def lab(start_lab, dns_server):
    return start_lab(
        text(
            host_subnet("node-1", NODE_1, egressIPs=[PINNED, SPARE]),
            host_subnet("node-2", NODE_2, egressCIDRs=["192.0.2.128/25"]),
            host_subnet("node-3", NODE_3, egressCIDRs=["192.0.2.128/25"]),
            external_host("partner", PARTNER, dnsNames=["api.partner.test"]),
            external_host("rival", RIVAL),
            pod("plain/app", "node-1"),
            pod("walled/app", "node-1"),
            service("default/rival", {"port": 80, "nodePort": 30080}, type="NodePort"),
            endpoints("default/rival", [RIVAL], 80),
            net_namespace("pinned", egressIPs=[PINNED]),
            pod("pinned/near", "node-1"),
            pod("pinned/far", "node-2"),
            policy("pinned/deny-all"),
            net_namespace("roaming", egressIPs=[ROAMING]),
            pod("roaming/app", "node-1", WEB, [{"containerPort": 80, "hostPort": 8080}]),
            service("roaming/app", {"port": 80, "nodePort": 30081}, select=WEB, type="NodePort"),
        ),
        env=dns_server.env,
    )


def test_what_leaves_the_cluster_has_its_nodes_address(lab):
    assert call(lab, "plain/app", "partner").caller == NODE_1
    assert call(lab, "plain/app", "partner", 80, "udp", size=4000).caller == NODE_1
    assert lab.pings("plain/app", "partner", timeout=PATIENCE)


def test_the_first_matching_rule_decides_for_its_namespace_alone(lab):
    lab.apply(text(firewall("walled", f"Allow {PARTNER}/32", "Deny 203.0.113.0/24")))
    assert call(lab, "walled/app", "partner").answered
    assert call(lab, "walled/app", "node-2").answered
    assert call(lab, "plain/app", "rival").answered
    assert passing(lab, ("walled/app", "rival", 80), ("walled/app", "rival")) == []


def test_a_rule_can_name_an_external_host(lab):
    lab.apply(text(firewall("walled", "Allow api.partner.test", "Deny 0.0.0.0/0")))
    assert call(lab, "walled/app", "partner").answered
    assert passing(lab, ("walled/app", "rival", 80), ("walled/app", "node-2", 80)) == []


def test_a_rule_follows_its_dns_name(lab, dns_server):
    def denied(address):
        dns_server.zone["moving.test"] = [address]
        path = "/v1/egressnetworkpolicies/walled/default"
        eventually(lambda: address in str(lab.api.get(path).get("status")))
        lab.apply(manifest)  # to wait for the switches

    manifest = text(firewall("walled", "Deny moving.test"))
    dns_server.zone["moving.test"] = [RIVAL]
    lab.apply(manifest)
    for closed, opened in (RIVAL, PARTNER), (PARTNER, RIVAL):
        denied(closed)
        assert call(lab, "walled/app", opened).answered
        assert passing(lab, ("walled/app", closed, 80)) == []


def test_a_service_is_no_way_round_the_firewall(lab):
    ways = [("svc/default/rival", 80), (NODE_1, 30080), (NODE_2, 30080)]
    lab.apply(text(firewall("walled", f"Deny {PARTNER}/32")))
    assert [call(lab, "walled/app", *way).name for way in ways] == ["rival"] * 3
    lab.apply(text(firewall("walled", f"Deny {RIVAL}/32")))
    assert passing(lab, *[("walled/app", *way) for way in ways]) == []


@pytest.mark.parametrize("client", ["pinned/near", "pinned/far"])
def test_a_deny_all_namespace_leaves_by_its_egress_ip(lab, client):
    assert call(lab, client, "partner").caller == PINNED
    assert call(lab, client, "partner", 80, "udp", size=4000).caller == PINNED
    assert lab.pings(client, "partner", timeout=PATIENCE)


def test_a_new_pod_has_the_egress_ip_from_its_first_call(lab):
    lab.apply(text(pod("pinned/new", "node-3")))
    assert call(lab, "pinned/new", "partner").caller == PINNED


def test_nodes_and_services_are_not_called_from_the_egress_ip(lab):
    assert call(lab, "pinned/near", "node-3").caller == NODE_1
    assert call(lab, "pinned/far", "node-3").caller == NODE_2
    assert call(lab, "pinned/far", "svc/default/rival").caller == NODE_2


def test_the_firewall_applies_before_a_remote_egress_ip(lab):
    lab.apply(text(firewall("pinned", f"Deny {RIVAL}/32")))
    assert call(lab, "pinned/far", "partner").caller == PINNED
    assert passing(lab, ("pinned/far", "rival", 80), ("pinned/near", "rival", 80)) == []


def test_an_egress_ip_refuses_inbound_connections(lab):
    exporter = pod("plain/exporter", "node-1", ports=[9100])
    exporter["spec"]["hostNetwork"] = True
    lab.apply(text(exporter))
    for port in 9100, 30081:
        assert call(lab, "partner", NODE_1, port).answered
        assert call(lab, "partner", PINNED, port).outcome == "refused"


def test_replies_to_an_outside_client_go_back_the_way_it_came(lab):
    assert call(lab, "partner", "roaming/app").caller == PARTNER
    for node in NODE_1, NODE_2, NODE_3:
        assert call(lab, "partner", node, 30081).name == "roaming/app"
    # A host port keeps the client's address, also when another node takes the call in.
    detour = "route", "replace", NODE_1, "via", NODE_3, "dev", "eth0", "onlink"
    lab.run("partner", "ip", *detour, check=True)
    assert call(lab, "partner", NODE_1, 8080).caller == PARTNER
    lab.run("partner", "ip", "route", "delete", NODE_1, check=True)


def test_a_udp_flow_follows_its_namespaces_egress_ip(lab):
    with held(lab, "plain/app", PARTNER, 80, "udp") as flow:
        assert flow() == ("partner", NODE_1)
        lab.apply(text(net_namespace("plain", egressIPs=[SPARE])))
        assert flow() == ("partner", SPARE)
        lab.apply(text(net_namespace("plain", egressIPs=[])))
        assert flow() == ("partner", NODE_1)
    assert SPARE not in lab.run("node-1", "ip", "address").stdout


def test_an_egress_ip_on_no_node_closes_the_way_out(lab):
    lab.apply(text(net_namespace("plain", egressIPs=["192.0.2.60"])))
    assert passing(lab, ("plain/app", "partner", 80)) == []
    lab.apply(text(net_namespace("plain", egressIPs=["192.0.2.60", SPARE])))
    assert call(lab, "plain/app", "partner").caller == SPARE
    lab.apply(text(net_namespace("plain", egressIPs=[])))


def holders(lab):
    nodes = "node-2", "node-3"
    return [node for node in nodes if ROAMING in lab.run(node, "ip", "address").stdout]


def test_an_egress_ip_moves_when_its_node_is_lost(lab):
    assert call(lab, "roaming/app", "partner").caller == ROAMING
    assert holders(lab) == ["node-2"]
    lab.stop_switch("node-2")
    eventually(lambda: holders(lab) == ["node-3"])
    # Within one probe, so the partner has heard the announcement and not asked again by itself.
    assert lab.probe("roaming/app", "partner", port=80, timeout=4).caller == ROAMING
    lab.start_switch("node-2")
    eventually(lambda: not lab.api.get("/v1/hostsubnets/node-2").get("status", {}).get("lost"))
    assert holders(lab) == ["node-3"]


def test_a_restart_of_the_controller_moves_nothing(lab):
    revision, before = lab.api.get("/healthz")["revision"], holders(lab)
    with held(lab, "roaming/app", PARTNER, 80) as connection:
        lab.controller.restart()
        for path in "/v1/agents", "/v1/switches":
            eventually(lambda p=path: all(one.get("revision") for one in lab.api.get(p)["items"]))
        assert connection() == ("partner", ROAMING)
    assert (lab.api.get("/healthz")["revision"], holders(lab)) == (revision, before)
