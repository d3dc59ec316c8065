"""Tenants, and what a pod cannot pretend to be."""

import pytest
from ryu.lib.packet import udp, vxlan

from ryu_apps.lab.handle import Probe
from tests.support.manifests import network, pod, resource, text
from tests.support.tap import Host, Tap
from tests.support.waiting import eventually

PODS = {
    "red/near": "node-1",
    "red/also": "node-1",
    "red/far": "node-2",
    "blue/near": "node-1",
    "blue/far": "node-2",
    "default/router": "node-2",
}
PAIRS = {(a, b) for a in PODS for b in PODS if a != b}


def tenants(mode):
    outsider = resource("ryushift.io/v1", "ExternalHost", "outsider", spec={"ip": "198.51.100.7"})
    return text(
        network(mode), outsider, *(pod(name, node, ports=[80]) for name, node in PODS.items())
    )


def between(*groups):
    """The pairs whose namespaces are in one group."""
    return {
        (a, b)
        for a, b in PAIRS
        for group in groups
        if {a.split("/")[0], b.split("/")[0]} <= set(group.split())
    }


def reaches(lab, expected):
    probes = [Probe(*pair, port=port) for pair in sorted(PAIRS) for port in (None, 80)]
    got = {
        probe
        for probe, answer in zip(probes, lab.probe_all(probes), strict=True)
        if answer.answered
    }
    return got == {probe for probe in probes if probe[:2] in expected}


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(tenants("multitenant"))


@pytest.mark.parametrize("mode", ["subnet", "networkpolicy"])
def test_without_tenancy_or_policy_every_pod_reaches_every_other(start_lab, mode):
    assert reaches(start_lab(tenants(mode)), PAIRS)


def test_tenants_are_apart_until_joined_or_made_global(lab):
    apart = between("red default", "blue default")
    assert reaches(lab, apart)
    lab.api.join("blue", to="red")
    eventually(lambda: reaches(lab, PAIRS))
    lab.api.isolate("blue")
    eventually(lambda: reaches(lab, apart))
    lab.api.make_global("blue")
    eventually(lambda: reaches(lab, PAIRS))
    lab.api.isolate("blue")
    eventually(lambda: reaches(lab, apart))


def test_every_node_reaches_every_pod(lab):
    assert all(
        answer.answered for answer in lab.probe_all([Probe("node-1", name, 80) for name in PODS])
    )


def test_a_pod_cannot_send_from_anothers_address_or_mac(lab):
    liar, victim, listener = (Host.of(lab, name) for name in ("red/near", "red/also", "red/far"))
    with Tap(lab, "red/near") as out, Tap(lab, "red/far") as into:
        for mask in (Host(victim.ip, liar.mac), Host(liar.ip, victim.mac), victim):
            out.send(mask.datagram(listener, b"forged"), mask.arp(listener.ip) + b"forged")
        out.send(liar.datagram(listener, b"honest"), liar.arp(listener.ip) + b"honest")
        into.awaits(b"honest", 2)
        assert not into.holding(b"forged")


def test_a_tunnel_packet_from_an_unknown_peer_is_dropped(lab):
    def underlay(name, address):
        return Host(address, Host.mac_of(lab, name))

    one, two = (
        underlay(n, lab.api.get(f"/v1/hostsubnets/{n}")["hostIP"]) for n in ("node-1", "node-2")
    )
    sender, listener = Host.of(lab, "red/near"), Host.of(lab, "red/far")

    def tunnelled(peer, marker):
        inner = sender.datagram(listener, marker)
        return peer.ip_frame(two, udp.udp(5000, 4789), vxlan.vxlan(0), inner, proto=17)

    with Tap(lab, "outsider") as stranger, Tap(lab, "node-1") as peer, Tap(lab, "red/far") as into:
        with Tap(lab, "node-2") as wire:
            stranger.send(tunnelled(underlay("outsider", "198.51.100.7"), b"stranger"))
            wire.awaits(b"stranger")
        peer.send(tunnelled(one, b"known peer"))
        into.awaits(b"known peer")
        assert not into.holding(b"stranger")


@pytest.mark.parametrize("target", ["node-1", "node-2"])
def test_tunnel_ports_are_closed_to_pods(lab, target):
    sender, subnet = Host.of(lab, "red/near"), lab.api.get(f"/v1/hostsubnets/{target}")
    gateway = subnet["subnet"].replace("0/23", "1")
    with (
        Tap(lab, "red/near") as out,
        Tap(lab, "node-1", "tun0") as one,
        Tap(lab, "node-2", "tun0") as two,
    ):
        for address, exit_ in (
            (subnet["hostIP"], one),
            (gateway, one if target == "node-1" else two),
        ):
            node, marker = Host(address, "02:00:00:00:00:01"), address.encode()
            out.send(*(sender.datagram(node, b"closed", port) for port in (4789, 6081)))
            out.send(sender.datagram(node, marker, 4790))
            exit_.awaits(marker)
        assert not one.holding(b"closed") + two.holding(b"closed")


def test_a_nodes_other_address_ends_no_tunnel(lab):
    """A pod's packet to it is masqueraded, and so comes from a known peer."""
    other = Host("198.51.100.99", Host.mac_of(lab, "node-1", "tun0"))
    lab.run("node-2", "ip", "address", "replace", other.ip, "dev", "eth0", check=True)
    sender, friend, victim = (Host.of(lab, name) for name in ("blue/near", "red/near", "red/far"))
    inner = friend.datagram(victim, b"forged")
    with Tap(lab, "blue/near") as out, Tap(lab, "node-2") as wire, Tap(lab, "red/far") as into:
        out.send(sender.ip_frame(other, udp.udp(5000, 4789), vxlan.vxlan(0), inner, proto=17))
        wire.awaits(b"forged")
        with Tap(lab, "red/near") as honest:
            honest.send(friend.datagram(victim, b"honest"))
            into.awaits(b"honest")
        assert not into.holding(b"forged")


def test_a_reused_address_answers_at_once_under_its_new_tenant(lab):
    address, callers = (
        "10.129.0.99",
        ["red/near", "red/far", "blue/near", "blue/far", "default/router"],
    )

    def answered():
        answers = lab.probe_all([Probe(caller, address, 80) for caller in callers])
        return {
            caller: answer.name
            for caller, answer in zip(callers, answers, strict=True)
            if answer.answered
        }

    def connections():
        dumps = (
            lab.run(node, "ovs-appctl", "dpctl/dump-conntrack").stdout
            for node in ("node-1", "node-2")
        )
        return [address in dump for dump in dumps]

    lab.apply(text(pod("red/old", "node-2", ports=[80], ip=address, mac="learn")))
    assert answered() == dict.fromkeys(["red/near", "red/far", "default/router"], "red/old")
    assert connections() == [True, True]

    lab.api.delete("/v1/pods/red/old", wait=True)
    assert connections() == [False, False]
    assert lab.api.get("/v1/mac-bindings", ip=address)["items"] == []

    # The callers still hold the old MAC in their ARP caches.
    lab.apply(text(pod("blue/new", "node-2", ports=[80], ip=address, mac="learn")))
    assert answered() == dict.fromkeys(["blue/near", "blue/far", "default/router"], "blue/new")
