"""Distributed routers, over IPv4 and IPv6."""

import pytest
from ryu.lib.packet import arp

from ryu_apps.lab.handle import Probe
from tests.support.logical import port, router, switch
from tests.support.manifests import text
from tests.support.tap import Host, Tap
from tests.support.verdicts import holds
from tests.support.waiting import eventually


def route(prefix, next_hop):
    return {"prefix": prefix, "nextHop": next_hop}


NETWORK = (
    *(switch(name, f"10.0.{n}.0/24", subnet6=f"fd00:{n}::/64") for n, name in enumerate("abc", 1)),
    switch("wide", "10.8.0.0/16"),
    router(
        "r1",
        "a",
        {"switch": "b", "ip": "10.0.2.1"},
        "wide",
        routes=[
            route("10.0.0.0/16", "10.0.2.2"),
            route("10.0.3.128/25", "10.0.2.99"),
            route("fd00:3::/64", "fd00:2::2"),
        ],
    ),
    router(
        "r2",
        {"switch": "b", "ip": "10.0.2.2", "ip6": "fd00:2::2"},
        "c",
        routes=[route("10.0.1.0/24", "10.0.2.1"), route("fd00:1::/64", "fd00:2::1")],
    ),
    port("a1", "a", ip="10.0.1.11", ip6="fd00:1::11"),
    port("a2", "a", "node-2", ip="10.0.1.12", ip6="fd00:1::12"),
    port("b1", "b", ip="10.0.2.11", ip6="fd00:2::11"),
    port("b2", "b", "node-2", ip="10.0.2.12", ip6="fd00:2::12"),
    port("c2", "c", "node-2", ip="10.0.3.12", ip6="fd00:3::12"),
    port("many", "wide", "node-2", allowedAddresses=["10.8.128.0/17"]),
)


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(text(*NETWORK))


def ping(lab, source, address, *options):
    return lab.run(source, "ping", "-nc1", "-W10", *options, address).stdout


def learned(lab, address=None):
    found = lab.api.get("/v1/mac-bindings", source="learned", ip=address)["items"]
    return {one["ip"]: one["mac"] for one in found}


def flows(lab, node, *selection):
    return lab.run(node, "ovs-ofctl", "-OOpenFlow13", "dump-flows", "br-int", *selection).stdout


def test_connected_and_static_routes(lab):
    holds(
        lab, [(a, b, port) for a in ("a1", "a2") for b in ("b1", "b2", "c2") for port in (80, None)]
    )


@pytest.mark.parametrize(
    ("address", "ttl"),
    [
        ("10.0.1.12", 64),
        ("10.0.2.12", 63),
        ("10.0.3.12", 62),
        ("fd00:1::12", 64),
        ("fd00:2::11", 63),
        ("fd00:3::12", 62),
    ],
)
def test_each_router_takes_one_from_the_ttl(lab, address, ttl):
    assert f"ttl={ttl}" in ping(lab, "a1", address)


@pytest.mark.parametrize("address", ["10.0.1.1", "10.0.2.1", "10.0.3.1", "fd00:1::1", "fd00:3::1"])
def test_a_router_answers_pings(lab, address):
    assert f"bytes from {address}" in ping(lab, "a2", address)


@pytest.mark.parametrize(
    "hops",
    [
        ["10.0.1.1", "10.0.2.2", "10.0.3.12"],
        ["fd00:1::1", "fd00:2::2", "fd00:3::12"],
        ["10.0.1.1", "10.0.3.1"],
    ],
)
def test_traceroute(lab, hops):
    one_by_one = ["traceroute", "-n", "-q", "1", "-N", "1", "-m", "5"]
    lines = lab.run("a1", *one_by_one, hops[-1]).stdout.splitlines()[1:]
    assert [line.split()[1] for line in lines] == hops


@pytest.mark.parametrize(
    ("address", "complaint"),
    [
        ("172.16.0.1", "From 10.0.1.1 icmp_seq=1 Destination Net Unreachable"),
        ("fd99::1", "From fd00:1::1 icmp_seq=1 Destination unreachable: No route"),
        ("fd00:2::99", "From fd00:1::1 icmp_seq=1 Destination unreachable: Address unreachable"),
        # The longer prefix wins, and its next hop does not exist.
        ("10.0.3.200", "From 10.0.1.1 icmp_seq=1 Destination Host Unreachable"),
    ],
)
def test_unreachable(lab, address, complaint):
    assert complaint in ping(lab, "a1", address)


def test_a_router_refuses_connections(lab):
    answers = lab.probe_all([Probe("a1", "10.0.1.1", 80, protocol) for protocol in ("tcp", "udp")])
    assert [answer.outcome for answer in answers] == ["refused"] * 2


@pytest.mark.parametrize("address", ["10.0.1.50", "fd00:1::50"])
def test_a_binding_learned_on_one_node_serves_the_other_and_goes_with_its_port(lab, address):
    lab.apply(text(port("vm", "a", "node-2", ip="10.0.1.50", ip6="fd00:1::50", mac="learn")))
    mac = Host.mac_of(lab, "vm")
    assert learned(lab, address) == {}
    assert "ttl=62" in ping(lab, "c2", address)
    assert learned(lab, address) == {address: mac}
    eventually(lambda: mac in flows(lab, "node-1", "table=66"))

    lab.controller.restart()
    eventually(lambda: learned(lab, address) == {address: mac})
    lab.api.delete("/v1/logicalports/vm", wait=True)
    assert learned(lab, address) == {}
    eventually(lambda: mac not in flows(lab, "node-1", "table=66"))


def test_held_packets_cross_the_tunnel_in_order(lab):
    sender, vm = Host.of(lab, "a1"), Host("10.8.200.1", Host.mac_of(lab, "many"))
    gateway = lab.api.get("/v1/logicalrouters/r1")["spec"]["ports"]
    with Tap(lab, "a1") as out, Tap(lab, "many") as into:
        out.send(
            *(sender.datagram(Host(vm.ip, gateway[0]["mac"]), b"held %d" % n) for n in range(10))
        )
        # A repeated request shows that all ten have been waiting.
        eventually(lambda: [one.dst_ip for one in into.layers(arp.arp)].count(vm.ip) > 1)
        into.send(vm.arp(gateway[2]["ip"], arp.ARP_REPLY))
        arrived = into.awaits(b"held", 10)
    assert [frame.partition(b"held ")[2][:1] for frame in arrived] == [b"%d" % n for n in range(10)]


def test_a_thousand_unpaced_arp_replies_are_all_learned_and_no_forbidden_one(lab):
    mac = Host.mac_of(lab, "many")
    addresses = [f"10.8.{128 + n // 250}.{n % 250 + 1}" for n in range(1000)]
    with Tap(lab, "many") as tap:
        tap.send(
            *(
                Host(address, mac).arp("10.8.0.1", arp.ARP_REPLY)
                for address in ["10.8.1.1", *addresses]
            )
        )
        eventually(lambda: learned(lab).keys() >= set(addresses))
    assert "10.8.1.1" not in learned(lab)
