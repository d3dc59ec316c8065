"""Services in `multitenant` and `subnet` modes, by real packets."""

import pytest

from tests.support.calls import call, passing
from tests.support.manifests import network, pod, text
from tests.support.services import balanced_at, endpoints, external_host, host_subnet, service

NODE_1, NODE_2, OUTSIDE = "192.0.2.1", "192.0.2.2", "203.0.113.1"
DB = {"app": "db"}
BALANCER, EXTERNAL = "198.18.0.1", "198.18.0.2"
WAYS_IN = [("svc/red/db", 80), (NODE_1, 30080), (NODE_2, 30080), (NODE_1, 30090), (NODE_1, 8080)]
WAYS_IN += [(BALANCER, 80), (EXTERNAL, 80)]
LOCAL = {"type": "NodePort", "externalTrafficPolicy": "Local", "externalIPs": [EXTERNAL]}


@pytest.fixture(scope="module")
def lab(start_lab):
    ports = [{"containerPort": 80, "hostPort": 8080, "protocol": one} for one in ("TCP", "UDP")]
    fronts = [{"port": 80, "nodePort": 30080, "protocol": protocol} for protocol in ("TCP", "UDP")]
    return start_lab(
        text(
            network("multitenant"),
            host_subnet("node-1", NODE_1),
            host_subnet("node-2", NODE_2),
            external_host("outside", OUTSIDE),
            pod("red/db", "node-1", DB, ports),
            balanced_at(BALANCER, service("red/db", *fronts, select=DB)),
            service(
                "red/local", *(one | {"nodePort": 30090} for one in fronts), select=DB, **LOCAL
            ),
            *(pod(f"{name}/near", "node-1") for name in ("red", "blue")),
            *(pod(f"{name}/far", "node-2") for name in ("red", "blue", "default")),
        )
    )


def test_a_service_serves_its_tenant_and_the_global_one_alone(lab):
    for client in "red/near", "red/far", "red/db", "default/far":
        assert [call(lab, client, *way).name for way in WAYS_IN] == ["red/db"] * len(WAYS_IN)
    assert call(lab, "outside", NODE_2, 30080).name == "red/db"
    assert (
        passing(lab, *[(who, *way) for who in ("blue/near", "blue/far") for way in WAYS_IN]) == []
    )


def test_a_large_datagram_arrives_whole_but_not_from_another_tenant(lab):
    for client in "red/near", "red/far":
        assert call(lab, client, "svc/red/db", 80, "udp", size=4000).name == "red/db"
    strangers = [(who, *way, "udp", 4000) for who in ("blue/near", "blue/far") for way in WAYS_IN]
    assert passing(lab, *strangers) == []


def test_a_tenants_own_endpoints_do_not_reach_another_tenant(lab):
    hops = {f"hop-{n}": way for n, way in enumerate([(lab.address("red/db"), 80), *WAYS_IN[1:]])}
    for name, (address, port) in {**hops, "outside": (OUTSIDE, 80)}.items():
        lab.apply(text(service(f"blue/{name}", 80), endpoints(f"blue/{name}", [address], port)))
    assert call(lab, "blue/far", "svc/blue/outside").answered
    probes = [(who, f"svc/blue/{name}", 80) for who in ("blue/near", "blue/far") for name in hops]
    assert passing(lab, *probes) == []


def test_the_node_keeps_translated_packets_from_tunnel_ports(lab):
    """No manifest can name such a backend, so the element is changed by hand."""
    udp = {"port": 80, "protocol": "UDP"}
    relay = service("blue/relay", udp, clusterIP="172.30.9.9")
    lab.apply(text(relay, endpoints("blue/relay", [NODE_2], 4790, "UDP")))

    def outcome(address, port):
        element = "element ip ryushift backends { 172.30.9.9 . udp . 80 . 0"
        script = f"delete {element} }}\nadd {element} : {address} . {port} }}\n"
        lab.run("node-1", "nft", "-f", "-", input=script, check=True)
        timeout = 8 if port == 4790 else 0.4
        return lab.probe(
            "blue/near", "172.30.9.9", port=80, protocol="udp", timeout=timeout
        ).outcome

    for address in NODE_1, NODE_2:
        assert [outcome(address, port) for port in (4790, 6081)] == ["refused", "silent"]


def test_joining_opens_a_service(lab):
    lab.api.join("blue", to="red")
    assert [call(lab, "blue/far", *way).name for way in WAYS_IN] == ["red/db"] * len(WAYS_IN)
    lab.api.isolate("blue")
    assert passing(lab, *[("blue/far", *way) for way in WAYS_IN]) == []


def test_in_subnet_mode_everyone_is_served_under_their_own_address(lab):
    lab.apply(text(network("subnet")))
    for way in WAYS_IN:
        assert call(lab, "blue/far", *way).caller == lab.address("blue/far")
    assert call(lab, "blue/far", "outside").caller == NODE_2
    lab.apply(text(network("multitenant")))
