"""The way out stays shut while an egress IP or a DNS name is not in place."""

import subprocess
import sys

import pytest

from tests.support.calls import call
from tests.support.manifests import net_namespace, network, pod, text
from tests.support.services import external_host, firewall, host_subnet
from tests.support.waiting import eventually

EGRESS_IP = "192.0.2.100"
LISTENER = """
import select, socket, sys
wire, seen = socket.socket(type=socket.SOCK_DGRAM), set()
wire.bind(("", 7777))
print("ready", flush=True)
while wire in select.select([wire, sys.stdin], [], [])[0]:
    seen.add(wire.recvfrom(9)[1][0])
print(*seen)
"""
SENDER = """
import select, socket, sys
while not select.select([sys.stdin], [], [], 0.0005)[0]:
    with socket.socket(type=socket.SOCK_DGRAM) as wire:
        wire.sendto(b".", ("203.0.113.10", 7777))
"""


def held_by(holder):
    return [
        host_subnet(f"node-{n}", f"192.0.2.{n}", egressIPs=[EGRESS_IP] * (n == holder))
        for n in (1, 2)
    ]


@pytest.fixture(scope="module")
def lab(start_lab):
    pods = (
        pod("shop/a"),
        pod("red/a"),
        pod("default/a"),
        net_namespace("shop", egressIPs=[EGRESS_IP]),
    )
    hosts = external_host("bank", "203.0.113.10"), external_host("news", "203.0.113.11")
    return start_lab(text(network("multitenant"), *held_by(2), *pods, *hosts))


def test_a_pod_never_leaves_with_its_nodes_address_while_its_egress_ip_moves(lab):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with lab.popen("bank", sys.executable, "-ISc", LISTENER, **pipes) as listener:
        assert listener.stdout.readline() == "ready\n"
        with lab.popen("shop/a", sys.executable, "-ISc", SENDER, **pipes):
            for turn in range(10):
                lab.api.apply(text(*held_by(1 + turn % 2)))
                eventually(lambda: call(lab, "shop/a", "bank").caller == EGRESS_IP)
        assert listener.communicate()[0].split() == [EGRESS_IP]


@pytest.mark.parametrize("holder", [1, 2])
def test_a_firewall_holds_for_a_global_namespace_and_for_no_other(lab, holder):
    rules = "Allow 203.0.113.11/32", "Deny 0.0.0.0/0"
    lab.api.apply(text(firewall("shop", *rules), *held_by(holder)))
    lab.api.make_global("shop")
    assert not lab.connects("shop/a", "bank", 80)
    eventually(lambda: lab.connects("shop/a", "news", 80))
    assert lab.connects("default/a", "bank", 80)
    lab.api.isolate("shop")
    lab.api.delete("/v1/egressnetworkpolicies/shop/default", wait=True)


def test_the_rules_after_an_unanswered_deny_allow_nothing(lab):
    rules = "Allow 203.0.113.11/32", "Deny silent.test", "Allow 0.0.0.0/0"
    written = lab.api.apply(text(firewall("red", *rules)), timeout=2)
    assert "a Deny matches everything: silent.test" in written["notices"][-1]
    assert lab.connects("red/a", "news", 80)
    assert not lab.connects("red/a", "bank", 80)
