"""A gateway router between tenants and the lab's external network."""

import pytest

from ryu_apps.lab.handle import Probe
from tests.support.logical import logical, nat, port, router, switch
from tests.support.manifests import text
from tests.support.tap import Host, Tap
from tests.support.verdicts import holds

OUTSIDER, FLOATING, FORWARDED = "198.51.100.7", "198.51.100.50", "198.51.100.51"
INSIDE = "10.0.0.0/24"


def gateway(tenant, node, address, *rules):
    outside = {"switch": "outside", "ip": address}
    default = [{"prefix": "0.0.0.0/0", "nextHop": OUTSIDER}]
    return router(
        f"{tenant}-gw",
        tenant,
        outside,
        node=node,
        routes=default,
        nat=[nat("snat", address, INSIDE), *rules],
    )


RED = gateway(
    "red",
    "node-1",
    "198.51.100.2",
    nat("floating", FLOATING, "10.0.0.12"),
    nat("dnat", FORWARDED, "10.0.0.11"),
)


@pytest.fixture(scope="module")
def lab(start_lab):
    tenants = [
        one
        for name in ("red", "blue")
        for one in (
            switch(name, INSIDE),
            port(f"{name}-1", name, ip="10.0.0.11"),
            port(f"{name}-2", name, "node-2", ip="10.0.0.12"),
        )
    ]
    return start_lab(
        text(
            *tenants,
            switch("outside", "198.51.100.0/24", external=True),
            logical("ExternalHost", "outsider", ip=OUTSIDER),
            RED,
            gateway("blue", "node-2", "198.51.100.3"),
        )
    )


def heard(lab, *pairs):
    answers = lab.probe_all([Probe(*pair, 80) for pair in pairs], timeout=5)
    return [(answer.name, answer.caller) for answer in answers]


def test_snat_and_floating_addresses_with_the_next_hop_found_by_arp(lab):
    callers = ["red-1", "red-2", "blue-1", "blue-2"]
    seen = [caller for _, caller in heard(lab, *((name, OUTSIDER) for name in callers))]
    assert seen == ["198.51.100.2", FLOATING, "198.51.100.3", "198.51.100.3"]
    found = lab.api.get("/v1/mac-bindings", ip=OUTSIDER)["items"]
    assert {(one["mac"], one["source"]) for one in found} == {
        (Host.mac_of(lab, "outsider"), "learned")
    }
    lab.run("outsider", "ip", "link", "set", "eth0", "mtu", "1442", check=True)
    holds(
        lab, [(name, OUTSIDER, *rest) for name in callers for rest in ((None,), (80, "udp", 4000))]
    )


def test_dnat_and_floating_addresses_let_outsiders_in(lab):
    assert heard(lab, ("outsider", FLOATING), ("outsider", FORWARDED)) == [
        ("red-2", OUTSIDER),
        ("red-1", OUTSIDER),
    ]
    holds(
        lab,
        [("outsider", FLOATING, None), ("outsider", "198.51.100.2", None)],
        [("outsider", "198.51.100.2", 80)],
    )


def test_a_floating_address_serves_its_own_tenant_and_another(lab):
    calls = [(name, FLOATING) for name in ("red-1", "red-2", "blue-1")]
    assert heard(lab, *calls) == [
        ("red-2", caller) for caller in ("198.51.100.2", FLOATING, "198.51.100.3")
    ]


def test_hidden_addresses_cannot_be_routed_to_from_outside(lab):
    mac = lab.api.get("/v1/logicalrouters/red-gw")["spec"]["ports"][1]["mac"]
    outsider = Host.of(lab, "outsider")
    with Tap(lab, "outsider") as out, Tap(lab, "red-1") as into:
        out.send(
            outsider.datagram(Host("10.0.0.11", mac), b"direct"),
            outsider.datagram(Host(FORWARDED, mac), b"by dnat"),
        )
        into.awaits(b"by dnat")
        assert not into.holding(b"direct")


def test_no_port_reaches_a_tunnel_port_through_the_gateway(lab):
    holds(
        lab,
        [("red-1", "outsider", 6082, "udp")],
        [("red-1", "outsider", port, "udp") for port in (4789, 6081)],
    )


def test_a_gateway_moves_to_another_node(lab):
    lab.apply(text({**RED, "spec": {**RED["spec"], "node": "node-2"}}))
    holds(lab, [("red-1", OUTSIDER, 80), ("outsider", FLOATING, 80)])
    lab.apply(text(RED))
