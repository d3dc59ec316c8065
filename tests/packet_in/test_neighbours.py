"""`put_arp`, `get_arp` and `arp`, by real packets."""

import itertools
import re
from contextlib import contextmanager

import pytest
from ryu.lib.packet import arp, icmp, ipv4

from tests.support.manifests import pod, text
from tests.support.tap import Host, Tap
from tests.support.waiting import eventually

ROUTED = (pod("red/near", routes="gateway"), pod("red/far", "node-2", routes="gateway"))
_numbers = itertools.count()


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(text(*ROUTED))


@contextmanager
def mute_pod(lab):
    """A pod of unknown MAC whose kernel answers no ARP, so that the test can do it."""
    name = f"red/vm-{next(_numbers)}"
    lab.apply(text(pod(name, mac="learn")))
    lab.run(name, "ip", "link", "set", "eth0", "arp", "off")
    with Tap(lab, name) as tap:
        yield Host.of(lab, name), tap
    lab.api.delete(f"/v1/pods/{name}", wait=True)


def by_gateway(lab, sender, host):
    node = lab.api.get(f"/v1/pods/{sender}")["spec"]["nodeName"]
    return Host(host.ip, Host.mac_of(lab, node, "tun0"))


def bindings(lab, host):
    return [
        (one["mac"], one["source"]) for one in lab.api.get("/v1/mac-bindings", ip=host.ip)["items"]
    ]


def counted(lab, metric):
    lines = re.findall(
        rf"^ryushift_{metric}.* (\S+)$", lab.api.request("GET", "/metrics").decode(), re.MULTILINE
    )
    return sum(map(float, lines))


def announce(tap, host):
    tap.send(host.arp(host.ip))


@pytest.mark.parametrize("sender", ["red/near", "red/far"])
def test_the_first_ping_is_answered_and_then_no_packet_comes_in(lab, sender):
    name = f"red/vm-{next(_numbers)}"
    lab.apply(text(pod(name, mac="learn", routes="gateway")))
    vm = Host.of(lab, name)
    assert bindings(lab, vm) == []
    assert "ttl=63" in lab.run(sender, "ping", "-c1", "-W10", vm.ip).stdout
    assert bindings(lab, vm) == [(vm.mac, "learned")]

    lab.apply(text(*ROUTED))  # returns once the switch has the binding
    lab.run("node-1", "ovs-appctl", "revalidator/wait", check=True)
    before = counted(lab, "packet_ins_total")
    lab.run(name, "ip", "neighbour", "flush", "all")
    assert lab.run(sender, "ping", "-c5", "-i0.01", vm.ip).returncode == 0
    assert counted(lab, "packet_ins_total") == before


def test_sixty_four_packets_are_held_and_delivered_in_order(lab):
    with mute_pod(lab) as (vm, at_vm), Tap(lab, "red/near") as out:
        sender, before = (
            Host.of(lab, "red/near"),
            counted(lab, 'held_packets_total{outcome="dropped"'),
        )
        target = by_gateway(lab, "red/near", vm)
        out.send(*(sender.datagram(target, b"held %02d" % number) for number in range(70)))
        eventually(lambda: counted(lab, 'held_packets_total{outcome="dropped"') == before + 6)
        request, *_ = eventually(lambda: at_vm.layers(arp.arp))
        at_vm.send(vm.arp(request.src_ip, arp.ARP_REPLY))
        arrived = at_vm.awaits(b"held", 64)
    assert [int(re.search(rb"held (\d+)", frame)[1]) for frame in arrived] == list(range(64))
    assert {frame[:6].hex(":") for frame in arrived} == {vm.mac}


def test_requests_are_retried_and_then_the_sender_hears_host_unreachable(lab):
    with mute_pod(lab) as (vm, at_vm), Tap(lab, "red/near") as near, Tap(lab, "red/far") as far:
        for name, tap in (("red/near", near), ("red/far", far)):
            tap.send(Host.of(lab, name).datagram(by_gateway(lab, name, vm), b"anybody there"))
        for tap in (near, far):
            tap.awaits(b"anybody there")
            assert [(error.type, error.code) for error in tap.layers(icmp.icmp)] == [(3, 1)]
            assert tap.layers(ipv4.ipv4)[0].src == "10.128.0.1"
        assert [request.dst_ip for request in at_vm.layers(arp.arp)] == [vm.ip] * 3


def test_a_binding_follows_a_gratuitous_arp_and_stays_one(lab):
    with mute_pod(lab) as (vm, at_vm), Tap(lab, "red/near") as out:
        for mac in ("02:00:00:00:00:0a", "02:00:00:00:00:0b"):
            announce(at_vm, Host(vm.ip, mac))
            eventually(lambda mac=mac: bindings(lab, vm) == [(mac, "learned")])
        packet = Host.of(lab, "red/near").datagram(by_gateway(lab, "red/near", vm), b"moved")
        eventually(
            lambda: out.send(packet) or any(f[:6].hex(":") == mac for f in at_vm.holding(b"moved"))
        )


def test_a_pod_binds_only_its_own_address_and_never_a_static_one(lab):
    near = Host.of(lab, "red/near")
    with mute_pod(lab) as (vm, at_vm):
        for lie in (
            Host(near.ip, vm.mac),
            Host("10.128.1.200", vm.mac),
            Host(vm.ip, "01:00:5e:00:00:01"),
        ):
            announce(at_vm, lie)
        announce(at_vm, vm)
        eventually(lambda: bindings(lab, vm) == [(vm.mac, "learned")])
        assert bindings(lab, near) == [(near.mac, "static")]
        assert bindings(lab, Host("10.128.1.200", "")) == []


def test_a_binding_goes_with_its_port(lab):
    with mute_pod(lab) as (vm, at_vm):
        announce(at_vm, vm)
        eventually(lambda: bindings(lab, vm))
        [member] = [p for p in lab.api.get("/v1/pods")["items"] if p["status"]["podIP"] == vm.ip]
        lab.run("node-1", "ovs-vsctl", "del-port", member["status"]["port"])
        eventually(lambda: bindings(lab, vm) == [])


def test_one_pods_arp_flood_starves_no_other(lab):
    with mute_pod(lab) as (noisy, at_noisy), mute_pod(lab) as (quiet, at_quiet):
        flood = [
            Host(noisy.ip, f"02:00:00:00:{n >> 8:02x}:{n & 255:02x}").arp(noisy.ip)
            for n in range(3000)
        ]
        before = counted(lab, "packet_ins_total")
        at_noisy.send(*flood)
        announce(at_quiet, quiet)
        at_noisy.send(*flood)
        eventually(lambda: bindings(lab, quiet) == [(quiet.mac, "learned")])
        assert 1 < counted(lab, "packet_ins_total") - before < len(flood)


def test_the_router_reports_an_expired_ttl(lab):
    far = Host.of(lab, "red/far")
    assert "Time to live exceeded" in lab.run("red/near", "ping", "-c1", "-t1", far.ip).stdout
    assert lab.run("red/near", "ping", "-c1", "-t2", far.ip).returncode == 0


def test_an_old_binding_is_probed_and_goes_only_if_nobody_answers(start_lab):
    lab = start_lab(text(pod("red/alive", mac="learn")), env={"RYUSHIFT_BINDING_AGE": "1"})
    alive = Host.of(lab, "red/alive")
    with mute_pod(lab) as (gone, at_gone), Tap(lab, "red/alive") as at_alive:
        announce(at_alive, alive)
        announce(at_gone, gone)
        eventually(lambda: bindings(lab, gone))
        eventually(lambda: bindings(lab, gone) == [], timeout=30)
        assert [frame[:6].hex(":") for frame in at_gone.frames] == [gone.mac] * 3
        assert len(at_alive.layers(arp.arp)) >= 2
        assert bindings(lab, alive) == [(alive.mac, "learned")]
