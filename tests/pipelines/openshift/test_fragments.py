"""Userspace conntrack releases held fragments among other people's packets."""

import itertools

import pytest

from ryu_apps.lab.machine import on_kernel_datapath
from tests.support.manifests import network, pod, text
from tests.support.tap import Host, Tap
from tests.support.waiting import eventually

in_userspace = pytest.mark.skipif(on_kernel_datapath(), reason="the kernel has no such pool")


@pytest.fixture(scope="module")
def lab(start_lab):
    names = ["red/a", "red/b", "blue/a", "blue/b"]
    return start_lab(text(network("multitenant"), *map(pod, names), pod("red/far", "node-2")))


@pytest.fixture
def hosts(lab):
    return [Host.of(lab, name) for name in ("red/a", "red/b", "blue/a", "blue/b")]


def held(lab):
    status = lab.run("node-1", "ovs-appctl", "dpctl/ipf-get-status").stdout
    return int(status.partition("num frag:")[2].split()[0])


def chatter_until_none_is_held(lab, tap, sender, listener):
    """New connections of another tenant, which pass both the look-up and the commit."""
    ports = itertools.count(1024)

    def drained():
        tap.send(
            *(sender.datagram(listener, b"chatter", source_port=next(ports)) for _ in range(20))
        )
        return held(lab) == 0

    eventually(drained, timeout=60)
    tap.send(sender.datagram(listener, b"the end"))


@pytest.mark.parametrize("destination", ["red/b", "red/far"])
def test_a_large_datagram_arrives_whole(lab, destination):
    assert lab.probe("red/a", destination, port=5000, protocol="udp", size=4000).answered


@in_userspace
def test_no_expired_fragment_reaches_another_tenant(lab, hosts):
    red_a, red_b, blue_a, blue_b = hosts
    with Tap(lab, "red/a") as red, Tap(lab, "blue/a") as blue, Tap(lab, "blue/b") as victim:
        for number in range(12):
            aim = (red_b, blue_b)[number % 2]
            red.send(*red_a.fragments(aim, b"secret" * 700, identification=number)[:2])
        eventually(lambda: held(lab) == 24)
        chatter_until_none_is_held(lab, blue, blue_a, blue_b)
        victim.awaits(b"the end")
        assert not victim.holding(b"secret") + blue.holding(b"secret")


@in_userspace
def test_nor_does_the_tail_of_a_datagram_that_overflows_a_batch(lab, hosts):
    red_a, _, blue_a, blue_b = hosts
    with Tap(lab, "red/a") as red, Tap(lab, "blue/a") as blue, Tap(lab, "blue/b") as victim:
        for number in range(100, 106):
            red.send(*red_a.fragments(blue_b, b"secret" * 10_000, identification=number))
            chatter_until_none_is_held(lab, blue, blue_a, blue_b)
        victim.awaits(b"the end", 6)
        assert not victim.holding(b"secret")
